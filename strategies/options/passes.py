"""Which passes run: `disabled_pass`, `required_pass`, the script's own pass lists, and schedule primitives."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from strategies.core.script import Script
from strategies.core.strategy import Edit, independent, replace
from strategies.core.syntax import (
    applies_pass,
    assigned_name,
    callee,
    describe,
    dotted,
    elements,
    expression,
    is_pass,
    keyword,
    string,
    value_of,
)
from strategies.options.config import contexts, dropping

_WORTH_A_PIPELINE = 3  # two passes by name tell a reader more than a pipeline does
# The passes that Relax's named pipelines have in every release.
_PIPELINES = {
    "zero": "LegalizeOps AnnotateTIROpPattern FoldConstant FuseOps FuseTIR",
    "default_build": "LegalizeOps RewriteDataflowReshape ToNonDataflow RemovePurityChecking CallTIRRewrite "
    "StaticPlanBlockMemory RewriteCUDAGraph LowerAllocTensor KillAfterLastUse LowerRuntimeBuiltin ComputePrimValue "
    "VMShapeLower AttachGlobalSymbol",
}


@dropping
def drop_listed(script: Script) -> Iterator[tuple[str, ast.AST]]:
    for context in contexts(script):
        for option in ("disabled_pass", "required_pass"):
            names = script.resolved(found.value) if (found := keyword(context, option)) else None
            for name in getattr(names, "elts", []):
                yield f"{option} {string(name) or describe(name)}", name


@independent
def drop_passes(script: Script) -> Iterator[Edit]:
    for call in reversed(script.all(ast.Call)):
        holder = script.parent(call)
        if applies_pass(call):
            in_place = assigned_name(holder) and assigned_name(holder) == dotted(call.args[0])
            yield Edit(callee(call.func), {holder: None} if in_place else {call: call.args[0]})
        elif is_pass(call) and isinstance(holder, ast.List | ast.Tuple):
            yield Edit(callee(call), {call: None})


@independent
def unwrap_sequential(script: Script) -> Iterator[Edit]:
    for call in script.all(ast.Call):
        listed = getattr(call.args[0], "elts", []) if callee(call) == "Sequential" and call.args else []
        if len(listed) == 1:
            yield Edit(describe(listed[0]), {call: listed[0]})


def _chains(script: Script) -> Iterator[list[ast.Call]]:
    """Applications of passes on consecutive lines, each to the result of the one before."""
    chain: list[ast.Call] = []
    for statement in script.all(ast.stmt):
        call = value_of(statement)
        if not (isinstance(call, ast.Call) and applies_pass(call) and is_pass(call.func)):
            yield chain
            chain = []
        elif chain and dotted(call.args[0]) == assigned_name(script.parent(chain[-1])):
            chain.append(call)
        else:
            yield chain
            chain = [call]
    yield chain


def _pipelines(made: Sequence[ast.expr]) -> Iterator[ast.expr]:
    """The named pipelines that run all of these passes, in this order."""
    home = dotted(made[0]).partition(".transform.")[0] if len(made) >= _WORTH_A_PIPELINE else ""
    if not home.endswith("relax"):
        return
    for name, passes in _PIPELINES.items():
        remaining = iter(passes.split())
        if all(callee(each) in remaining for each in made):
            yield expression(f"{home}.get_pipeline({name!r})")


@independent
def use_pipeline(script: Script) -> Iterator[Edit]:
    for call in script.all(ast.Call):
        listed = elements(call.args[0]) if callee(call) == "Sequential" and call.args else []
        yield from (replace(call, pipeline) for pipeline in _pipelines(listed))
    for chain in _chains(script):
        for start in range(len(chain)):
            for pipeline in _pipelines([call.func for call in chain[start:]]):
                earlier = dict.fromkeys(script.parent(call) for call in chain[start:-1])
                yield Edit(
                    f"{describe(pipeline)} from {callee(chain[start].func)}",
                    {**earlier, chain[-1]: ast.Call(pipeline, chain[start].args, [])},
                )


@independent
def drop_primitives(script: Script) -> Iterator[Edit]:
    schedules = {assigned_name(each) for each in script.all(ast.Assign) if callee(each.value) == "Schedule"}
    for statement in reversed(script.all(ast.Expr)):
        if isinstance(statement.value, ast.Call) and dotted(statement.value).partition(".")[0] in schedules - {""}:
            yield Edit(describe(statement), {statement: None})
