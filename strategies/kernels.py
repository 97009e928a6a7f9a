"""A PrimFunc that fails while it runs needs no Relax function around it."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from strategies.core.script import Script
from strategies.core.strategy import Edit, independent
from strategies.core.syntax import (
    argument,
    callee,
    describe,
    elements,
    expression,
    is_build,
    is_relax_function,
    reads,
    string,
    value_of,
)
from strategies.graph.tensors import Arguments
from strategies.ir_functions import made_public, modules


def direct_arguments(script: Script, function: ast.FunctionDef) -> Iterator[list[ast.expr]]:
    """The arguments of each call of a build's result that fits this PrimFunc."""
    names = [each.arg for each in function.args.args]
    for call in script.all(ast.Call):
        called = call.func
        if isinstance(called, ast.Subscript) and string(called.slice) == function.name:
            called = called.value
        if is_build(script.resolved(called)) and (found := Arguments.of_call(script, call, names)):
            yield list(found.items.values())


@independent
def call_directly(script: Script) -> Iterator[Edit]:
    """`vm["main"](x)`, where `main` is one `call_tir`, becomes `executable(x, output)`."""
    for _, calls in modules(script) if script.facts.executes and not script.facts.compares else ():
        for entry, kernel in calls.edges if len(calls) == 2 else ():
            call_tir = value_of(entry.body[0])
            if not is_relax_function(entry) or not isinstance(call_tir, ast.Call) or callee(call_tir) != "call_tir":
                continue
            for run in script.all(ast.Call):
                if direct := _direct_call(script, run, entry, call_tir):
                    machines = [each for name in reads(run.func) for each in script.names.definitions_of(name)]
                    unused = [entry, *(each for each in machines if callee(value_of(each)) == "VirtualMachine")]
                    yield Edit(kernel.name, {**dict.fromkeys(unused), run: direct, **made_public(kernel)})


def _direct_call(script: Script, run: ast.Call, entry: ast.FunctionDef, call_tir: ast.Call) -> ast.expr | None:
    if not isinstance(run.func, ast.Subscript) or string(run.func.slice) != entry.name or not run.args:
        return None
    machine, first = script.resolved(run.func.value), run.args[0]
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
