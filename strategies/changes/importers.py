"""Wrap a script's call of an importer: in a block of mends, or in a build and a run. All else stays as it is."""

from __future__ import annotations

import ast
from collections.abc import Collection

from strategies.changes.source import SourceText, Splice
from strategies.core.syntax import callee, find, unused_name

TORCH, ONNX = "from_exported_program", "from_onnx"
_HOMES = {TORCH: "tvm.relax.frontend.torch", ONNX: "tvm.relax.frontend.onnx"}
_BLOCK = "mended"
_NAME = "imported_built_and_run"
_IMPORTS = {TORCH: "import torch, tvm", ONNX: "import numpy, onnx.reference, tvm"}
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
    {imports}
    imported = importer(model, *more, **options)
    module, parameters = tvm.relax.frontend.detach_params(imported)
    executable = tvm.compile(module, "llvm")
{arguments}\
    make = tvm.runtime.tensor if hasattr(tvm.runtime, "tensor") else tvm.nd.array
    tvm.relax.VirtualMachine(executable, tvm.cpu())["main"](*map(make, arrays), *parameters.get("main", []))
    return imported
"""


def importer_calls(tree: ast.AST, importer: str) -> dict[ast.Call, ast.expr]:
    """Return each call with the importer in it. A helper may be handed the importer, and then the model."""
    names = {importer, *(each.asname for each in find(tree, ast.alias) if each.name == importer)}
    found = {}
    for call in find(tree, ast.Call):
        if _is_among(call.func, names):
            found[call] = call.func
        elif call.args[1:] and _is_among(call.args[0], names):
            found[call] = call.args[0]
    return found


def _is_among(function: ast.expr, names: set[str | None]) -> bool:
    if isinstance(function, ast.Call):
        return callee(function).startswith(_BLOCK) and any(_is_among(each, names) for each in function.args)
    return getattr(function, "attr", getattr(function, "id", "")) in names


def calls_on(text: str, importer: str, lines: Collection[int]) -> list[int]:
    """Return which of the script's calls of the importer stand on these lines."""
    calls = importer_calls(ast.parse(text), importer)
    spans = (range(call.lineno, (call.end_lineno or 0) + 1) for call in calls)
    return [index for index, span in enumerate(spans) if any(line in span for line in lines)]


def _before(source: SourceText, node: ast.AST, definitions: str) -> Splice:
    """Just ahead of the statement of the module that holds the node."""
    body = source.tree.body
    index = next(index for index, each in enumerate(body) if node in ast.walk(each))
    offset = source.end_of_line(body[index - 1]) if index else 0
    return offset, offset, f"{chr(10) * 2 if index else ''}{definitions}\n\n"


def with_block(text: str, importer: str, block: str, chosen: Collection[int]) -> str:
    """Where the script leaves the call to another module, the block replaces the importer in TVM's own."""
    source, name = SourceText(text), unused_name(text, _BLOCK)
    block = block.replace(f"def {_BLOCK}(", f"def {name}(", 1)
    calls = [each for index, each in enumerate(importer_calls(source.tree, importer).items()) if index in chosen]
    if not calls:
        home = _HOMES[importer]
        first = next(each for each in source.tree.body if not _has_to_be_first(each))
        patch = f"{block}\n\nimport {home}\n\n{home}.{importer} = {name}({home}.{importer})\n"
        return source.spliced([_before(source, first, patch)])
    splices = [_before(source, calls[0][0], block)]
    for start, end in (source.span(function) for _, function in calls):
        splices += [(start, start, f"{name}("), (end, end, ")")]
    return source.spliced(splices)


def _has_to_be_first(statement: ast.stmt) -> bool:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_docstring or getattr(statement, "module", "") == "__future__"


def going_on(text: str, importer: str) -> str:
    """Add a build and a run on the CPU after each call of the importer. Only we run such a script."""
    source = SourceText(text)
    calls = [call for call, function in importer_calls(source.tree, importer).items() if function is call.func]
    if not calls:
        return text
    helper = _GOING_ON.format(name=_NAME, imports=_IMPORTS[importer], arguments=_ARGUMENTS[importer])
    splices = [_before(source, calls[0], helper)]
    for call in calls:
        splices.append((source.span(call)[0], source.after_opening(call), f"{_NAME}({ast.unparse(call.func)}, "))
    return source.spliced(splices)
