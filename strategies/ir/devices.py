"""A failure while compiling needs no device: a script that launches its kernel becomes one that only lowers it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Any

from strategies.core import spellings
from strategies.core.script import Script
from strategies.core.strategy import Edit, independent, with_imports
from strategies.core.syntax import (
    assigned_name,
    callee,
    changed,
    describe,
    dotted,
    elements,
    ending,
    expression,
    is_jit,
    is_launch,
    is_prim_func,
    keyword,
    statement,
    writes,
)
from strategies.shared.family import Member


@independent
def only_lower(script: Script) -> Iterator[Edit]:
    if script.facts.executes:
        return
    for call in script.all(ast.Call):
        if (member := spellings.JIT_COMPILES.get(ending(call))) and call.args:
            yield from _lowerings(script, member, call, call, call.args[0], {})
    for function in filter(is_jit, script.all(ast.FunctionDef)):
        decorator = [each for each in function.decorator_list if ending(each) in spellings.JIT_DECORATORS][-1]
        member = spellings.JIT_DECORATORS[ending(decorator)]
        for use in script.names.uses_of(function):
            launch = script.parent(use)
            if not isinstance(launch, ast.Call) or launch.func is not use:
                continue
            if not is_prim_func(function):
                factory = changed(function, decorator_list=[])
                yield from _lowerings(script, member, decorator, launch, changed(launch), {function: factory})
            elif made := _as_factory(script, function, launch):
                yield from _lowerings(script, member, decorator, launch, made[1], {function: made[0]})


def _lowerings(
    script: Script, member: Member, options: ast.expr, site: ast.Call, kernel: ast.expr, patch: dict[Any, Any]
) -> Iterator[Edit]:
    """Lower `kernel` in place of the statement around `site`. What follows that statement was never reached."""
    assert member.jit
    root, failing = dotted(options).partition(".")[0], script.statement_of(site)
    block = next((each for each in vars(script.parent(failing)).values() if type(each) is list and failing in each), [])
    config = (
        keyword(options, spellings.OPTION_KEYWORDS.get(callee(options), "")) if isinstance(options, ast.Call) else None
    )
    target = keyword(options, "target") if isinstance(options, ast.Call) else None
    managers = [f"{root}.transform.PassContext(opt_level=3, config={ast.unparse(config.value)})"] if config else []
    given = [ast.unparse(target.value)] if target else []
    imports = with_imports(script, [f"from {member.core}.target import Target"])
    lower = ast.Expr(ast.Call(expression(root + member.jit.lower.removeprefix(member.root)), [kernel], []))
    for text in dict.fromkeys([*given, *member.jit.targets]):
        scope = changed(statement(f"with {', '.join([*managers, f'Target({text})'])}: pass"), body=[lower])
        rest = dict.fromkeys(block[block.index(failing) + 1 :])
        yield Edit(f"{describe(site)} for {text}", {**imports, **rest, **patch, failing: scope})


def _as_factory(script: Script, function: ast.FunctionDef, launch: ast.Call) -> tuple[ast.stmt, ast.Call] | None:
    """A kernel that takes its shapes from the tensors it is called with, as a function that returns a PrimFunc.

    Also the call of that function, which has no tensors left.
    """
    given = dict(zip((each.arg for each in function.args.args), launch.args))
    given |= {each.arg: each.value for each in launch.keywords if each.arg}
    start = next(index for index, each in enumerate(function.body) if is_launch(each))
    types = {each.arg: each.annotation for each in function.args.args if _is_buffer_type(each.annotation)}
    constants, preamble = [], []
    for each in function.body[:start]:
        if isinstance(each, ast.AnnAssign) and each.value is None:
            types[assigned_name(each)] = each.annotation
        elif isinstance(each, ast.Assign) and isinstance(each.value, ast.Call) and callee(each.value) == "empty":
            types[assigned_name(each)] = _type_of_output(each.value)
        elif isinstance(each, ast.Assign) and callee(each.value) == "const":
            constants += writes(each)
        else:
            preamble.append(each)
    sizes = _sizes(script, types, given)
    if not sizes.keys() >= set(constants):
        return None
    kernel = changed(
        statement(
            f"@T.prim_func\ndef kernel({', '.join(f'{n}: {ast.unparse(t)}' for n, t in types.items() if t)}): pass"
        ),
        body=[each for each in function.body[start:] if not isinstance(each, ast.Return)],
    )
    body = [
        *(statement(f"{name} = {sizes[name]}") for name in constants),
        *preamble,
        kernel,
        statement("return kernel"),
    ]
    plain = changed(function.args, args=[each for each in function.args.args if each.arg not in types])
    call = ast.Call(launch.func, [], [ast.keyword(name, value) for name, value in given.items() if name not in types])
    return changed(function, decorator_list=[], args=plain, body=body), call


def _is_buffer_type(annotation: ast.expr | None) -> bool:
    kind = annotation.value if isinstance(annotation, ast.Subscript) else annotation
    return kind is not None and dotted(kind).rpartition(".")[2] in spellings.BUFFERS


def _type_of_output(allocation: ast.Call) -> ast.expr:
    sizes = allocation.args
    if len(sizes) > 1 and not isinstance(sizes[0], ast.Tuple | ast.List) and keyword(allocation, "dtype"):
        sizes = [ast.Tuple(sizes, ast.Load())]
    return ast.Call(expression("T.Tensor"), sizes, allocation.keywords)


def _sizes(script: Script, types: dict[str, ast.expr | None], given: dict[str, ast.expr]) -> dict[str, str]:
    """What each name in a declared shape stood for, from the shapes that the arguments were seen to have."""
    sizes: dict[str, str] = {}
    for name, kind in types.items():
        parts = elements(kind.slice) if isinstance(kind, ast.Subscript) else getattr(kind, "args", [])
        if name in given and parts:
            seen = script.facts.seen.get(f"{ast.unparse(given[name])}.shape", "")
            sizes.update(zip(map(dotted, elements(parts[0])), re.findall(r"\d+", seen)))
    return sizes
