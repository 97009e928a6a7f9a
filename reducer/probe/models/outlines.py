"""What a repair has to know of a model."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from ..shared import graphs, values
from . import onnx_graph, onnx_running

_MOST = 40  # operators; a repro has few
# What ONNX's schemas call the inputs that say how an operator works, and are no data.
_SIZES = frozenset(
    "axes axis shape size sizes starts ends steps pads repeats K split start limit delta depth scales dft_length "  # noqa: SIM905
    "frame_step frame_length image_shape block_shape output_shape num_mel_bins sample_rate".split()
)


def of_program(program: Any) -> graphs.Outline:
    nodes = [node for node in program.graph.nodes if hasattr(node.target, "_schema")]
    return graphs.Outline("from_exported_program", tuple(dict.fromkeys(map(_of_torch, nodes[-_MOST:]))))


def result_dtypes(program: Any) -> tuple[str, ...]:
    """Return the dtypes of the tensors that the module returns, without those that it writes to."""
    results = zip(list(program.graph.nodes)[-1].args[0], program.graph_signature.output_specs)
    return _dtypes([node for node, spec in results if spec.kind.name == "USER_OUTPUT"])


def _dtypes(held: Any) -> tuple[str, ...]:
    leaves = sys.modules["torch"].utils._pytree.tree_leaves
    found = leaves([each.meta.get("val") for each in leaves(held) if hasattr(each, "meta")])
    return tuple(str(each.dtype).removeprefix("torch.") for each in found if hasattr(each, "dtype"))


def _of_torch(node: Any) -> graphs.Operation:
    parameters = node.target._schema.arguments
    given = {**{each.name: value for each, value in zip(parameters, node.args)}, **node.kwargs}
    defaults = {each.name: each.default_value for each in parameters if each.has_default_value()}
    attributes = tuple(name for name, default in defaults.items() if given.get(name, default) != default)
    has_definition = node.target in importlib.import_module("torch._decomp").decomposition_table
    return graphs.Operation(str(node.target), _dtypes(node.args), _dtypes(node), attributes, has_definition)


def of_onnx(proto: Any, types: dict[str, values.Value]) -> graphs.Outline:
    definitions = sys.modules["onnx"].defs
    opsets = {"" if each.domain == "ai.onnx" else each.domain: each.version for each in proto.opset_import}
    nodes = [node for node in onnx_graph.all_nodes(proto.graph) if definitions.has(node.op_type, node.domain)]
    roles: dict[str, set[str]] = {}
    for node in nodes:
        formal = definitions.get_schema(node.op_type, opsets[node.domain], node.domain).inputs
        for index, name in enumerate(node.input):
            roles.setdefault(name, set()).add(formal[min(index, len(formal) - 1)].name)
    inputs = {name: types.get(name, values.Value()) for name in onnx_running.input_names(proto)}
    sizes = tuple(name for name in inputs if name in roles and roles[name] <= _SIZES)
    operations = (
        _of_node(proto, types, node, opsets[node.domain]) for node in nodes[-_MOST:] if node.op_type != "Constant"
    )
    return graphs.Outline("from_onnx", tuple(dict.fromkeys(operations)), inputs, sizes)


def _of_node(proto: Any, types: dict[str, values.Value], node: Any, opset: int) -> graphs.Operation:
    definitions = sys.modules["onnx"].defs
    schema, every = definitions.get_schema(node.op_type, opset, node.domain), definitions.get_all_schemas_with_history()
    versions = sorted(each.since_version for each in every if (each.name, each.domain) == (node.op_type, node.domain))
    later = [each for each in versions if each > opset][:1]
    earlier = [schema.since_version - 1] if versions[0] < schema.since_version else []
    stored = {
        each.name: sys.modules["onnx"].helper.tensor_dtype_to_np_dtype(each.data_type).name
        for each in proto.graph.initializer
    }

    def dtypes(names: Any) -> tuple[str, ...]:
        return tuple(stored.get(name) or types.get(name, values.Value()).dtype for name in names if name)

    return graphs.Operation(
        node.op_type,
        dtypes(node.input),
        dtypes(node.output),
        tuple(each.name for each in node.attribute),
        schema.has_function or schema.has_context_dependent_function,
        () if node.domain else (*later, *earlier),
    )
