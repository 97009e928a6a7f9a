"""The steps that are meant to keep values. After any other, the module that it made is the new reference.

A name that is missing here costs the check of that one step. A name that is here by mistake accuses TVM falsely.
"""

from __future__ import annotations

from typing import Any

from .. import state, versions
from ..chains import Link
from ..models.relax_model import RelaxModel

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
    BindSymbolicVars MetaScheduleApplyDatabase
"""
_TIR_PASSES = """
    AnnotateEntryFunc AnnotateIrregularLoop BindTarget CanonicalizeLoop CommonSubexprElim CommonSubexprElimTIR
    CompactBufferAllocation ConvertBlocksToOpaque ConvertForLoopsToSerial ConvertSSA DefaultGPUSchedule FlattenBuffer
    HoistExpression HoistIfThenElse InjectDoubleBuffer InjectSoftwarePipeline InjectVirtualThread LiftThreadBinding
    LoopPartition LowerCrossThreadReduction LowerInitBlock LowerIntrin LowerMatchBuffer LowerOpaqueBlock
    ManifestSharedMemoryLocalStage MergeSharedMemoryAllocations NarrowDataType PlanAndUpdateBufferAllocationLocation
    ReduceBranchingThroughOvercompute RemoveAssume RemoveNoOp RemoveStoreUndef RenormalizeSplitPattern
    RewriteUnsafeSelect Simplify StmtSimplify StorageRewrite UnifyThreadBinding UnrollLoop UseAssumeToReduceBranches
    VectorizeLoop
"""
_PASSES = frozenset((_RELAX_PASSES + _TIR_PASSES).split())
# These fix a batch norm for inference, as an imported model already has.
_FOR_MODELS = frozenset({"DecomposeOps", "FoldBatchnormToConv2D"})
_PRIMITIVES = frozenset(
    """
    add_unit_loop annotate bind blockize cache_index cache_inplace cache_read cache_write compute_at compute_inline
    decompose_padding decompose_reduction enter_postproc fuse fuse_reduction_epilogue loop_partition merge pad_einsum
    parallel read_at reindex reindex_cache_read reindex_cache_write reorder reorder_block_iter_var reverse_compute_at
    reverse_compute_inline rfactor rolling_buffer set_scope split storage_align transform_block_layout unannotate
    unroll vectorize work_on write_at
    """.split()  # noqa: SIM905
)


def is_known_pass(info: Any, link: Link) -> bool:
    """Not where it is the script's own under one of TVM's names, or was handed code of the script's."""
    name, known = str(info.name).rpartition(".")[2], state.current()
    if name not in _PASSES and (name not in _FOR_MODELS or link.origin.is_module):
        return False
    if any(info.same_as(own) for own in list(known.own_passes)):
        return False
    calls = ([*args, *kwargs.values()] for made, _, args, kwargs in list(known.passes) if made.same_as(info))
    return not _holds_foreign_code(next(calls, []))


def _holds_foreign_code(value: Any) -> bool:
    if isinstance(value, (list, tuple, dict)):
        return any(map(_holds_foreign_code, value.values() if isinstance(value, dict) else value))
    return callable(value) and not is_tvms(value)


def is_tvms(code: Any) -> bool:
    return str(getattr(code, "__module__", "")).partition(".")[0] in ("tvm_ffi", versions.member().root, "tvm")


def interface(module: Any) -> tuple[Any, ...]:
    """The buffers that a caller hands to a module's PrimFuncs."""
    functions = (each for each in versions.functions_of(module) if type(each).__name__ == "PrimFunc")
    buffers = (versions.parameter_buffer(function, each) for function in functions for each in function.params)
    return tuple(each for each in buffers if each is not None)


def is_known_primitive(name: str) -> bool:
    return name in _PRIMITIVES


def restart(link: Link, module: Any) -> None:
    link.origin, link.doubt = RelaxModel(module), ""
