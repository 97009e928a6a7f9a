"""Make a script of a printed module, repairing what TVM's printer gets wrong."""

from __future__ import annotations

import ast
import itertools
import math
import re
from typing import Any

from strategies.core import spellings
from strategies.core.script import patched
from strategies.core.syntax import (
    assignment,
    callee,
    changed,
    dotted,
    elements,
    expression,
    find,
    is_prim_func,
    is_relax_function,
    reads,
    statement,
    string,
    walk,
    writes,
)
from strategies.flatten.names import with_python_names
from strategies.flatten.origin import CannotFlattenError, Origin, Usage
from strategies.flatten.symbols import matched_buffers, without_type_parameters
from strategies.graph.relax_form import annotation
from strategies.graph.tensors import nested, tensor_source
from strategies.shared.graphs import PrintedModule
from strategies.shared.values import Value

_SMALL = 8  # elements of a constant that stays a literal
_PRIMITIVE = re.compile(r"T\.(u?int\d+|b?float\d+|bool)")


def origin(module: PrintedModule, usage: Usage) -> Origin:
    text = without_type_parameters(module.text)
    try:
        tree = ast.parse(with_python_names(text))
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise CannotFlattenError("the printed module is not Python") from error
    arguments = list(usage.arguments)
    tree = patched(tree, {each: None for each in tree.body if isinstance(each, ast.ImportFrom)})  # `_imports` has it
    tree = _without_metadata(tree, module.constants, usage, arguments)
    tree = patched(tree, _blocks_with_shapes(tree))
    functions = list(filter(is_relax_function, find(tree, ast.FunctionDef)))
    returns_tuple = any(f.name == usage.function and callee(f.returns) == "Tuple" for f in functions)
    tree = patched(tree, {old: new for function in functions for old, new in _repairs(tree, function, usage).items()})
    kernels = filter(is_prim_func, find(tree, ast.FunctionDef))
    tree = patched(tree, {old: new for kernel in kernels for old, new in matched_buffers(kernel).items()})
    tree = patched(tree, _choices_of_pointers(tree))
    for function in find(tree, ast.FunctionDef):
        if function.name == usage.function and usage.output is not None and returns_tuple:
            tree = patched(tree, _one_output(function, usage.output))
    if not module.well_formed:
        decorators = (each for node in find(tree, ast.ClassDef) for each in node.decorator_list)
        tree = patched(tree, {each: expression(f"{dotted(each)}(check_well_formed=False)") for each in decorators})
    symbols = [each for each in tree.body if isinstance(each, ast.Assign) and not _used_by_tir(tree, writes(each))]
    tree = patched(tree, dict.fromkeys(symbols))
    used = {name.id for name in reads(tree)}
    lines = [ast.unparse(tree)]
    if usage.function:
        given = (
            tensor_source(value, [int(size) for size in value.shape or ()], "np", "real", True) for value in arguments
        )
        lines.append(f"args = [{', '.join(given)}]")
    imports = _imports(text, used, _has_symbolic_signature(tree))
    return Origin(imports, lines, find(tree, ast.ClassDef)[0].name)


def _blocks_with_shapes(tree: ast.Module) -> dict[Any, Any]:
    """The parser rejects a dataflow block in which one variable is the shape of another. So a block ends after each."""
    patch: dict[Any, Any] = {}
    for block in (each for each in find(tree, ast.With) if dotted(each.items[0].context_expr) == "R.dataflow"):
        shapes = {dotted(call.args[0]) for call in find(block, ast.Call) if dotted(call) == "R.Tensor" and call.args}
        ends = [index + 1 for index, each in enumerate(block.body) if shapes & set(writes(each))]
        if ends and ast.unparse(block.body[-1]).startswith("R.output("):
            bounds = itertools.pairwise(dict.fromkeys([0, *ends, len(block.body) - 1]))
            patch[block] = [_part_of(block, start, end) for start, end in bounds]
    return patch


def _part_of(block: ast.With, start: int, end: int) -> ast.With:
    later = {name.id for each in block.body[end:] for name in reads(each)}
    outputs = [name for each in block.body[start:end] for name in writes(each) if name in later]
    return changed(block, body=[*block.body[start:end], statement(f"R.output({', '.join(outputs)})")])


def _has_symbolic_signature(tree: ast.Module) -> bool:
    buffers = (call for each in find(tree, ast.FunctionDef) if is_prim_func(each) for call in find(each.args, ast.Call))
    shapes = (call.args[0] for call in buffers if callee(call) in spellings.BUFFERS and call.args)
    sizes = (size for shape in shapes for size in elements(shape))
    return any(string(size) or {name.id for name in reads(size)} - spellings.DIALECTS for size in sizes)


def _imports(printed: str, used: set[str], is_symbolic: bool) -> list[str]:
    """The printer lists them in comments."""
    listed = re.findall(r"(?m)^# ((?:from|import) .*)$", printed)
    if not any(line.endswith(" as T") for line in listed):
        listed.append(f"from tvm.script import {'tirx' if 'tirx' in printed or 'TypeVar' in printed else 'tir'} as T")
    lines = [line for line in listed if line.split()[-1] in used]
    dialects = [
        line.removeprefix("from tvm.script import ") for line in lines if line.startswith("from tvm.script import ")
    ]
    others = [line for line in lines if not line.startswith("from tvm.script import ")]
    # A class body would evaluate annotations that only TVM's parser can.
    future = ["from __future__ import annotations"] if is_symbolic or "TypeVar" in used else []
    merged = [f"from tvm.script import {', '.join(dialects)}"] if dialects else []
    return [*future, *others, *merged]


def _used_by_tir(tree: ast.Module, names: list[str]) -> bool:
    return any(name.id in names for each in find(tree, ast.FunctionDef) if is_prim_func(each) for name in reads(each))


def _is_metadata(node: ast.AST) -> bool:
    return isinstance(node, ast.Subscript) and dotted(getattr(node.value, "value", node)) == "metadata"


def _without_metadata(
    tree: ast.Module, constants: tuple[Value, ...], usage: Usage, arguments: list[Value]
) -> ast.Module:
    """Constants become parameters or small literals; an attribute that holds anything else goes."""
    tables = find(tree, ast.Dict)
    tree = patched(tree, {v: None for table in tables for v in table.values if any(map(_is_metadata, ast.walk(v)))})
    # A string with a line break is printed as metadata too. In a message, any other will do.
    messages = (each.msg for each in find(tree, ast.Assert) if each.msg)
    tree = patched(tree, {part: ast.Constant(" ") for each in messages for part in walk(each) if _is_metadata(part)})
    called = {node.attr for node in find(tree, ast.Attribute) if dotted(node.value) in ("cls", "Module")}
    patch: dict[Any, Any] = {}
    for function in (
        each for module in find(tree, ast.ClassDef) for each in module.body if isinstance(each, ast.FunctionDef)
    ):
        added: dict[str, Value] = {}
        for node in filter(_is_metadata, find(function, ast.Subscript)):
            index = ast.literal_eval(node.slice)
            if "Const" not in ast.unparse(node) or index >= len(constants):
                raise CannotFlattenError(f"the printer left {ast.unparse(node)}")
            value = constants[index]
            sizes = [int(size) for size in value.shape or ()]
            if value.data is not None and 0 < math.prod(sizes) <= _SMALL:
                patch[node] = expression(f"R.const({nested(value.data, sizes)}, {value.dtype!r})")
            elif usage.faithful or function.name in called:
                patch[node] = expression(f"R.const({tensor_source(value, sizes, 'np', 'real', bool(usage.function))})")
            else:
                added[f"const{index}"] = value
                patch[node] = expression(f"const{index}")
        parameters = [ast.arg(name, expression(annotation(value))) for name, value in added.items()]
        patch[function.args] = changed(function.args, args=[*function.args.args, *parameters])
        arguments += added.values() if function.name == usage.function else ()
    return patched(tree, patch)


def _repairs(tree: ast.Module, function: ast.FunctionDef, usage: Usage) -> dict[Any, Any]:
    patch: dict[Any, Any] = {}
    kinds = [each.annotation for each in function.args.args if each.annotation]
    for call in find(function, ast.Call):
        if dotted(call) == "R.const" and call.args and string(call.args[0]):  # R.const("-inf")
            patch[call.args[0]] = expression(f"float({string(call.args[0])!r})")
        if dotted(call) in ("R.Tuple", "T.Tuple"):
            patch[call.func] = expression("R.Tuple")
            kinds += call.args
        if dotted(call) == "R.Tensor" and len(call.args) == 1 and call.keywords and call.keywords[0].arg == "dtype":
            patch[call.keywords[0]], patch[call.args[0]] = None, [call.args[0], call.keywords[0].value]
        if callee(call) == "alloc_tensor":
            patch |= {each: None for each in call.keywords if each.arg == "ty_args"}
    for kind in kinds:
        if not isinstance(kind, ast.Call) and (primitive := _PRIMITIVE.fullmatch(dotted(kind))):
            patch[kind] = expression(f"R.Prim({primitive[1]!r})")
    # Every release reads a quoted symbol in a signature, and a declared one in the body.
    signature = [*(each.annotation for each in function.args.args), function.returns]
    for call in (call for each in filter(None, signature) for call in find(each, ast.Call)):
        if callee(call) in ("Tensor", "Shape") and call.args:
            patch |= {size: ast.Constant(ast.unparse(size)) for size in elements(call.args[0]) if reads(size)}
    inferred = [] if usage.faithful else find(function, ast.AnnAssign)
    for binding in inferred:
        patch[binding] = assignment(binding.target, binding.value) if binding.value else None
    if function.returns and not usage.faithful:
        patch[function.returns] = None
    unannotated = patched(function, {binding.annotation: None for binding in inferred})
    needed = {name.id for each in unannotated.body for name in reads(each)}
    local = {*writes(function), *(each.arg for each in function.args.args)}
    symbols = [name for each in tree.body if isinstance(each, ast.Assign) for name in writes(each)]
    declarations = [statement(f"{name} = T.int64()") for name in symbols if name in needed - local]
    unused = [
        each for each in function.body if ast.unparse(each).endswith("= T.int64()") and not needed & set(writes(each))
    ]
    patch |= dict.fromkeys(unused)
    if declarations:
        patch[function] = changed(function, body=[*declarations, *function.body])
    return patch


def _choices_of_pointers(tree: ast.Module) -> dict[Any, Any]:
    """`MakePackedAPI` chooses between two pointers, which only the intrinsic itself accepts."""
    patch = {}
    for call in find(tree, ast.Call):
        given = getattr(call.args[-1], "args", []) if callee(call) == "if_then_else" and call.args else []
        if given and isinstance(kind := given[-1], ast.Attribute) and kind.attr == "ty":
            name = expression(f"T.if_then_else({ast.unparse(call.args[0])}, 0, 1).op.name")  # it differs by release
            patch[call] = ast.Call(expression("T.call_intrin"), [kind, name, *call.args], [])
    return patch


def _one_output(function: ast.FunctionDef, index: int) -> dict[Any, Any]:
    last = function.body[-1]
    assert isinstance(last, ast.Return) and last.value
    if isinstance(last.value, ast.Tuple):
        return {last.value: last.value.elts[index]}
    return {
        last: [
            assignment(expression("compared"), expression(f"{ast.unparse(last.value)}[{index}]")),
            statement("return compared"),
        ]
    }
