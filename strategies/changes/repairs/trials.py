"""Scripts that only we run: one that goes on to build and run the model, and one that shows what it is run on."""

from __future__ import annotations

import ast
import re

from strategies.changes.repairs import mending
from strategies.changes.repairs.repair import ONNX, TORCH, Repair
from strategies.changes.source import SourceText
from strategies.core.syntax import callee

_NAME = "imported_built_and_run"
_ARGUMENTS = {
    TORCH: """\
    arrays = [
        each.detach().float().numpy().astype("bfloat16") if each.dtype == torch.bfloat16 else each.numpy(force=True)
        for each in filter(torch.is_tensor, torch.utils._pytree.tree_leaves(model.example_inputs))
    ]
""",
    # The evaluator refuses made-up inputs that the model is not meant for, before TVM could be blamed.
    ONNX: """\
    weights, feeds = {each.name for each in model.graph.initializer}, {}
    for each in (each for each in model.graph.input if each.name not in weights):
        dtype = onnx.helper.tensor_dtype_to_np_dtype(each.type.tensor_type.elem_type)
        sizes = [size.dim_value if size.HasField("dim_value") else -1 for size in each.type.tensor_type.shape.dim]
        shape = (options.get("shape_dict") or {}).get(each.name, [2 if size < 0 else size for size in sizes])
        values = numpy.random.default_rng(len(feeds)).uniform(0.1, 0.9, shape)
        feeds[each.name] = numpy.array(values if "float" in dtype.name else numpy.ceil(values), dtype)
    arrays = list(feeds.values())
    if not all("float" in each.dtype.name for each in arrays):
        onnx.reference.ReferenceEvaluator(model).run(None, feeds)
""",
}
_GOING_ON = """\
def {name}(importer, model, *more, **options):
    imported = importer(model, *more, **options)
    module, parameters = tvm.relax.frontend.detach_params(imported)
    executable = tvm.compile(module, "llvm")
{arguments}\
    make = tvm.runtime.tensor if hasattr(tvm.runtime, "tensor") else tvm.nd.array
    tvm.relax.VirtualMachine(executable, tvm.cpu())["main"](*map(make, arrays), *parameters.get("main", []))
    return imported
"""
_HOLLOW = """\
def hollow(model):
    first = model.graph.input[0]
    result = onnx.helper.make_value_info("result", first.type)
    nodes = [onnx.helper.make_node("Identity", [first.name], [result.name])]
    graph = onnx.helper.make_graph(nodes, "hollow", model.graph.input, [result], model.graph.initializer)
    return onnx.helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)"""

# With no operators a model gets past any failure, and the script goes on to hand it its inputs.
HOLLOWING = Repair(ONNX, "Take out every operator.", ("model = hollow(model)",), definitions=(_HOLLOW,))


def going_on(text: str, importer: str) -> str | None:
    """With a build and a run on the CPU after each import. None where the script does not itself call the importer."""
    source = SourceText(text)
    calls = [call for call in mending.importer_calls(source.tree, importer) if call.args and callee(call) != _NAME]
    if _NAME in text:
        return text
    if not calls or importer not in _ARGUMENTS:
        return None
    splices = [mending.before(source, calls, _GOING_ON.format(name=_NAME, arguments=_ARGUMENTS[importer]))]
    for call in calls:
        splices.append((source.span(call)[0], source.after_opening(call), f"{_NAME}({ast.unparse(call.func)}, "))
    return source.spliced(splices)


def undone(text: str) -> str:
    """A script that `going_on` may have made, as the user has it."""
    text = re.sub(rf"(?m)\n*^def {_NAME}\(.*\n(    .*\n)*\n*", "\n", text)
    return re.sub(rf"{_NAME}\(([\w.()]+), ", r"\1(", text)
