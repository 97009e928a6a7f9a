"""A model that goes to TVM through `torch.compile`."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from strategies.core.script import Script
from strategies.core.strategy import Edit, independent
from strategies.core.syntax import assignment, changed, describe, dotted, is_forward, keyword, reads


def _compilations(script: Script) -> list[ast.Call]:
    return [call for call in script.all(ast.Call) if dotted(call) == "torch.compile" and call.args]


@independent
def compile_once(script: Script) -> Iterator[Edit]:
    """A second shape makes torch compile again, with symbolic sizes. `dynamic=True` gets there in one call."""
    option = ast.keyword("dynamic", ast.Constant(True))
    static = [call for call in _compilations(script) if not keyword(call, "dynamic")]
    dynamic = {call: changed(call, keywords=[*call.keywords, option]) for call in static}
    for loop in script.all(ast.For):
        if dynamic and isinstance(loop.iter, ast.Tuple | ast.List) and loop.iter.elts:
            yield Edit(describe(loop), {**dynamic, loop: [assignment(loop.target, loop.iter.elts[-1]), *loop.body]})


@independent
def use_a_function(script: Script) -> Iterator[Edit]:
    """A module that has no state, and only returns an expression, becomes a lambda."""
    for made in (call.args[0] for call in _compilations(script)):
        owners = [each for each in script.all(ast.ClassDef) if isinstance(made, ast.Call) and each.name == dotted(made)]
        for owner in (each for each in owners if len(each.body) == 1 and is_forward(each.body[0])):
            forward = owner.body[0]
            assert isinstance(forward, ast.FunctionDef)
            first = forward.body[0]
            if isinstance(first, ast.Return) and first.value and "self" not in {each.id for each in reads(first)}:
                function = ast.Lambda(changed(forward.args, args=forward.args.args[1:]), first.value)
                yield Edit(owner.name, {owner: None, made: function})
