"""PrimFuncs that the script calls itself. One that fails while it runs needs no Relax function around it."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from strategies.core.script import Patch, Script
from strategies.core.strategy import Edit, Edits, Propose, independent
from strategies.core.syntax import (
    argument,
    assignment,
    callee,
    describe,
    elements,
    expression,
    find,
    integer,
    is_build,
    is_prim_func,
    is_relax_function,
    reads,
    string,
    value_of,
)
from strategies.graph.tensors import Arguments, Fill, runs_of, tensor_source
from strategies.ir.functions import made_public, modules
from strategies.shared.values import Value


@dataclass(frozen=True)
class DirectCall:
    """A call of a compiled PrimFunc, which writes its results into its arguments."""

    arguments: Arguments
    positions: list[ast.expr]  # the indices by which the script takes an argument out of its list again


def compiled_calls(script: Script) -> list[tuple[str | None, ast.Call]]:
    """Each call of a build's result, with the name of the function that it picks, if it picks one."""
    found: list[tuple[str | None, ast.Call]] = []
    for call in script.all(ast.Call):
        called, name = call.func, None
        if isinstance(call.func, ast.Subscript):
            called, name = call.func.value, string(call.func.slice)
        if is_build(script.latest(called)):
            found.append((name, call))
    return found


def direct_calls(
    script: Script, function: str, names: list[str], runs: list[tuple[str | None, ast.Call]]
) -> Iterator[DirectCall]:
    """Those of the `compiled_calls` that fit this PrimFunc; of those that share their arguments, one."""
    calls = (call for name, call in runs if name in (None, "main", function))
    found = {each.holder: each for call in calls if (each := Arguments.of_call(script, call, names))}
    for holder, arguments in found.items():
        items = (each for each in script.nodes if isinstance(each, ast.Subscript) and not script.in_tir(each))
        lists = ((each, Arguments.find(script, each.value, names)) for each in items)
        yield DirectCall(arguments, [each.slice for each, its in lists if its and its.holder is holder])


def without_argument(calls: list[DirectCall], index: int) -> dict[Any, Any] | None:
    """None where the script reads that argument afterwards."""
    positions = [position for call in calls for position in call.positions]
    if index in map(integer, positions):
        return None
    patch: dict[Any, Any] = {list(call.arguments.items.values())[index]: None for call in calls}
    return patch | {each: ast.Constant(old - 1) for each in positions if (old := integer(each) or 0) > index}


def feed(fill: Fill) -> Propose:
    """Give a directly called PrimFunc simple arguments."""

    def propose(script: Script) -> Edits:
        runs = compiled_calls(script) if script.facts.arguments else []
        values, functions = script.facts.arguments, filter(is_prim_func, script.all(ast.FunctionDef))
        calls = [
            call
            for each in functions
            if len(each.args.args) == len(values)
            for call in direct_calls(script, each.name, [parameter.arg for parameter in each.args.args], runs)
        ]
        items = [
            (call.arguments, name, value)
            for call in calls
            for name, value in zip(call.arguments.items, values)
            if value.is_tensor and (fill != "real" or value.data is not None)
        ]

        def write(value: Value) -> str:
            return tensor_source(value, [int(size) for size in value.shape or ()], "np", fill, executes=True)

        def combine(chosen: Sequence[int]) -> Patch:
            patch: dict[Any, Any] = {}
            for arguments in dict.fromkeys(items[index][0] for index in chosen):
                new = {items[index][1]: items[index][2] for index in chosen if items[index][0] is arguments}
                patch |= arguments.patch(script, {name: new.get(name) for name in arguments.items}, write)
            return patch if script.allows(patch) else {}

        return Edits([name for _, name, _ in items], combine)

    return propose


@independent
def unwrap_lone_argument(script: Script) -> Iterator[Edit]:
    """A list of one buffer becomes that buffer."""
    for definition in script.all(ast.Assign):
        arguments = Arguments.find(script, definition.value, ["buffer"])
        wrapped = next((call for call in find(definition, ast.Call) if callee(call) == "map"), None)
        users = [script.parent(use) for use in script.names.uses_of(definition.targets[0])]
        is_unpacked = all(isinstance(user, ast.Starred | ast.Subscript) for user in users)
        if callee(definition.value) == "list" and arguments and wrapped and is_unpacked:
            name = expression("buffer")
            tensor = ast.Call(wrapped.args[0], [arguments.items["buffer"]], [])
            yield Edit(describe(definition), {definition: assignment(name, tensor), **dict.fromkeys(users, name)})


@independent
def call_directly(script: Script) -> Iterator[Edit]:
    """`vm["main"](x)`, where `main` is one `call_tir`, becomes `executable(x, output)`."""
    if not script.facts.executes or script.facts.compares:
        return
    for entry, kernel, call_tir in _wrapped_kernels(script):
        for run, vm in runs_of(script, entry.name):
            if direct := _direct_call(script, run, vm, entry, call_tir):
                machines = [each for name in reads(vm) for each in script.names.definitions_of(name)]
                unused = [entry, *(each for each in machines if callee(value_of(each)) == "VirtualMachine")]
                yield Edit(kernel.name, {**dict.fromkeys(unused), run: direct, **made_public(kernel)})


def _wrapped_kernels(script: Script) -> Iterator[tuple[ast.FunctionDef, ast.FunctionDef, ast.Call]]:
    """In each module of two functions: the Relax one, the PrimFunc, and the `call_tir` between them."""
    pairs = (edge for _, calls in modules(script) if len(calls) == 2 for edge in calls.edges)
    for entry, kernel in pairs:
        call = value_of(entry.body[0])
        if is_relax_function(entry) and isinstance(call, ast.Call) and callee(call) == "call_tir":
            yield entry, kernel, call


def _direct_call(
    script: Script, run: ast.Call, vm: ast.expr, entry: ast.FunctionDef, call_tir: ast.Call
) -> ast.expr | None:
    if not run.args:
        return None
    machine, first = script.resolved(vm), run.args[0]
    given = Arguments.of_call(script, run, [each.arg for each in entry.args.args])
    result = call_tir.keywords[0].value if call_tir.keywords else call_tir.args[-1]
    maker = first.value if isinstance(first, ast.Starred) else first
    if not (given and isinstance(machine, ast.Call) and isinstance(result, ast.Call) and isinstance(maker, ast.Call)):
        return None
    shape, dtype = argument(result, 0, "shape"), argument(result, 1, "dtype")
    operands = [given.items.get(describe(each)) for each in elements(call_tir.args[1])]
    if not (shape and dtype and machine.args and all(operands)):
        return None
    tensors = [ast.unparse(each) for each in operands if each]
    output = f"np.zeros({ast.unparse(shape)}, {ast.unparse(dtype)})"
    if callee(maker) == "map":
        arguments = f"*map({ast.unparse(maker.args[0])}, [{', '.join([*tensors, output])}])"
    else:
        arguments = ", ".join([*tensors, f"{ast.unparse(maker.func)}({output})"])
    return expression(f"{ast.unparse(machine.args[0])}({arguments})")
