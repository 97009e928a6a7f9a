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
    value_of,
)
from strategies.graph.tensors import Arguments, runs_of
from strategies.ir.functions import made_public, modules


def direct_arguments(script: Script, function: ast.FunctionDef) -> Iterator[list[ast.expr]]:
    """The arguments of each call of a build's result that fits this PrimFunc."""
    names = [each.arg for each in function.args.args]
    by_name = dict(runs_of(script, function.name))
    for call in script.all(ast.Call):
        called = script.resolved(by_name.get(call, call.func))
        if is_build(called) and (found := Arguments.of_call(script, call, names)):
            yield list(found.items.values())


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
