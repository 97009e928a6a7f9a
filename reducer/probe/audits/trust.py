"""The steps that are meant to keep values. After any other, the module that it made is the new reference.

`boundaries.py` checks the module on the other side of such a step.

A name that is missing here costs the check of that one step. A name that is here by mistake accuses TVM falsely.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping
from typing import Any

from .. import state, versions
from ..chains import Boundary, Link
from ..models.literals import as_array
from ..models.relax_model import RelaxModel, bindings

_RELAX_PASSES = """
    AdjustMatmulOrder AllocateWorkspace AnnotateTIROpPattern ApplyDefaultSchedule AttachAttrLayoutFreeBuffers
    AttachGlobalSymbol CallTIRRewrite CanonicalizeBindings CombineParallelMatmul ComputePrimValue ConvertLayout
    ConvertToDataflow DataflowInsertInPlaceCalls DeadCodeElimination DispatchSampling DispatchSortScan
    EliminateCommonSubexpr ExpandMatmulOfSum ExpandTupleArguments FoldConstant FuseOps FuseOpsByPattern FuseTIR
    FuseTransposeMatmul InlinePrivateFunctions KillAfterLastUse LambdaLift LegalizeOps LowerAllocTensor
    LowerRuntimeBuiltin MergeCompositeFunctions Normalize NormalizeGlobalVar OptimizeLayoutTransform RealizeVDevice
    RemovePurityChecking RemoveRedundantReshape RemoveUnusedOutputs RemoveUnusedParameters
    ReorderPermuteDimsAfterConcat ReorderTakeAfterMatmul RewriteCUDAGraph RewriteDataflowReshape
    SpecializePrimFuncBasedOnCallSite StaticPlanBlockMemory ToNonDataflow TopologicalSort VMShapeLower
    BindSymbolicVars MetaScheduleApplyDatabase UpdateVDevice
"""
_TIR_PASSES = """
    AnnotateEntryFunc AnnotateIrregularLoop BindTarget CanonicalizeLoop CommonSubexprElim CommonSubexprElimTIR
    CompactBufferAllocation ConvertBlocksToOpaque ConvertForLoopsToSerial ConvertSSA DefaultGPUSchedule FlattenBuffer
    HoistExpression HoistIfThenElse InjectDoubleBuffer InjectSoftwarePipeline InjectVirtualThread LiftThreadBinding
    LoopPartition LowerCrossThreadReduction LowerInitBlock LowerIntrin LowerMatchBuffer LowerOpaqueBlock
    ManifestSharedMemoryLocalStage MergeSharedMemoryAllocations NarrowDataType PlanAndUpdateBufferAllocationLocation
    ReduceBranchingThroughOvercompute RemoveAssume RemoveNoOp RemoveStoreUndef RenormalizeSplitPattern
    RewriteUnsafeSelect Simplify StmtSimplify StorageRewrite UnifyThreadBinding UnrollLoop UseAssumeToReduceBranches
    VectorizeLoop BF16ComputeLegalize FP8ComputeLegalize DecorateDeviceScope InferFragment InjectPTXAsyncCopy
    InjectPTXLDG32 InstrumentBoundCheckers LowerAutoCopy LowerThreadAllreduce LowerWarpMemory ThreadSync
"""
_PASSES = frozenset((_RELAX_PASSES + _TIR_PASSES).split())
# These keep values, but the function may take its arguments in another form afterwards.
_OF_THE_INTERFACE = frozenset(
    {"BindParams", "BundleModelParams", "LiftTransformParams", "BF16StorageLegalize", "FP8StorageLegalize"}
)
# These fix a batch norm for inference, as an imported model already has unless it is in training mode.
_FOR_MODELS = frozenset({"DecomposeOps", "FoldBatchnormToConv2D"})
_PRIMITIVES = frozenset(
    """
    add_unit_loop annotate bind blockize cache_index cache_inplace cache_read cache_write compute_at compute_inline
    decompose_padding decompose_reduction enter_postproc fuse loop_partition merge pad_einsum
    parallel read_at reindex reindex_cache_read reindex_cache_write reorder reorder_block_iter_var reverse_compute_at
    reverse_compute_inline rfactor rolling_buffer set_scope split storage_align transform_block_layout unannotate
    unroll vectorize work_on write_at
    """.split()  # noqa: SIM905
)


def is_known_pass(info: Any, link: Link, module: Any) -> bool:
    """Return whether a pass is meant to keep values, given its arguments and the module that it gets."""
    name = _name_if_tvms(info)
    if name not in _FOR_MODELS:
        return name in _PASSES
    return not link.origin.is_module and "Training" not in _call_of(info)[0] and not _is_in_training(module)


def only_changes_interface(info: Any) -> bool:
    return _name_if_tvms(info) in _OF_THE_INTERFACE


def values_given_to(info: Any) -> dict[str, Any]:
    """Return a copy of each value that a pass was handed for a parameter, by the parameter's name."""
    found = {}
    for key, value in (pair for each in _call_of(info)[1] if isinstance(each, dict) for pair in each.items()):
        held = versions.constant_array(value)
        found[key if isinstance(key, str) else versions.name_of(key)] = as_array(value if held is None else held).copy()
    return found


def _name_if_tvms(info: Any) -> str:
    """Return "" for the script's own pass under one of TVM's names, and for one that was handed the script's code."""
    is_own = any(info.same_as(own) for own in list(state.current().own_passes))
    return "" if is_own or _holds_foreign_code(_call_of(info)[1]) else str(info.name).rpartition(".")[2]


def _call_of(info: Any) -> tuple[str, list[Any]]:
    """Return the function that made a pass, and its arguments."""
    made = list(state.current().passes)
    calls = ((path, [*args, *kwargs.values()]) for known, path, args, kwargs in made if known.same_as(info))
    return next(calls, ("", []))


def _is_in_training(module: Any) -> bool:
    calls = (binding.value for function in versions.functions_of(module) for binding in bindings(function))
    return any(getattr(getattr(call, "attrs", None), "training", False) for call in calls)


def _holds_foreign_code(value: Any) -> bool:
    if isinstance(value, (list, tuple, dict)):
        return any(map(_holds_foreign_code, value.values() if isinstance(value, dict) else value))
    return callable(value) and not is_tvms(value)


def is_tvms(code: Any) -> bool:
    return str(getattr(code, "__module__", "")).partition(".")[0] in ("tvm_ffi", versions.member().root, "tvm")


def has_same_interface(before: Any, after: Any) -> bool:
    """Return whether a caller hands the same buffers to the PrimFuncs of two modules."""

    def buffers_of(module: Any) -> tuple[Any, ...]:
        functions = (each for each in versions.functions_of(module) if type(each).__name__ == "PrimFunc")
        buffers = (versions.parameter_buffer(function, each) for function in functions for each in function.params)
        return tuple(each for each in buffers if each is not None)

    return versions.are_same(buffers_of(before), buffers_of(after))


def is_known_primitive(name: str, schedule: Any, arguments: Mapping[str, Any]) -> bool:
    """Return whether a primitive is meant to keep values. TVM's documentation names the two uses that are not."""
    if name == "fuse_reduction_epilogue":  # it applies a clip or a ReLU to each partial sum
        with contextlib.suppress(Exception):  # the primitive will refuse this argument in its own words
            return not re.search(r"\b(min|max)\(", str(_block(schedule, arguments["epilogue_block"]).body))
    return name in _PRIMITIVES and not arguments.get("disable_predication")


def _block(schedule: Any, block: Any) -> Any:
    if not isinstance(block, str):
        return schedule.get(block)
    copy = schedule.copy()  # a query adds to the schedule's trace
    return copy.get(getattr(copy, versions.block_getter())(block))


def mark_boundary(link: Link, only_changes_interface: bool = False) -> None:
    """Note that a part of this step has changed the module, and is not known to keep values."""
    if link.boundary is None:
        link.boundary = Boundary(link.origin, only_changes_interface)
    link.boundary.only_changes_interface &= only_changes_interface


def restart(link: Link, module: Any) -> None:
    link.origin, link.doubt = RelaxModel(module), ""
