"""PassContext options and the target."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from strategies.core import spellings
from strategies.core.script import Patch, Script
from strategies.core.strategy import Edit, Edits, Propose, independent, replace
from strategies.core.syntax import argument, callee, changed, describe, expression, is_build, keyword, string

_CONTAINERS = (ast.Dict, ast.List, ast.Tuple, ast.keyword, ast.withitem, ast.With)


def contexts(script: Script) -> list[ast.Call]:
    return [call for call in script.all(ast.Call) if callee(call) == "PassContext"]


def dropping(find: Callable[[Script], Iterable[tuple[str, ast.AST]]]) -> Propose:
    """Drop options, and with them each list, dictionary and `with` that is left empty."""

    def propose(script: Script) -> Edits:
        options = list(find(script))

        def combine(chosen: Sequence[int]) -> Patch:
            patch: dict[Any, Any] = {}
            for index in chosen:
                _drop(script, options[index][1], patch)
            return patch if script.allows(patch) else {}

        return Edits([label for label, _ in options], combine)

    return propose


def _drop(script: Script, node: ast.AST, patch: dict[Any, Any]) -> None:
    holder = script.parent(node)
    if isinstance(node, ast.With):
        patch[node] = node.body
    elif isinstance(holder, _CONTAINERS) or isinstance(node, ast.keyword):
        patch[node] = None
        if all(child in patch for child in _contents(holder)):
            _drop(script, holder, patch)


def _contents(holder: ast.AST) -> Sequence[ast.AST]:
    if isinstance(holder, ast.Call):
        return [*holder.args, *holder.keywords]
    if isinstance(holder, ast.Dict):
        return holder.values
    return getattr(holder, "elts", None) or getattr(holder, "items", None) or list(ast.iter_child_nodes(holder))[:1]


@dropping
def drop_options(script: Script) -> Iterator[tuple[str, ast.AST]]:
    for context in contexts(script):
        if level := keyword(context, "opt_level"):
            yield describe(level), level
    for call in script.all(ast.Call):
        if config := keyword(call, spellings.OPTION_KEYWORDS.get(callee(call), "")):
            yield from _keys(script.resolved(config.value), "")


def _keys(config: ast.expr, prefix: str) -> Iterator[tuple[str, ast.AST]]:
    if not isinstance(config, ast.Dict):
        return
    for key, value in zip(config.keys, config.values):
        name = f"{prefix}{string(key) or describe(key or value)}"
        if isinstance(value, ast.Dict) and value.keys:
            yield from _keys(value, f"{name}.")
        else:
            yield name, value


@independent
def evaluate_options(script: Script) -> Iterator[Edit]:
    """However the script builds its options, in loops or as `**kwargs`, write down what they came to."""
    evaluated = expression(f"PassContext({script.facts.context})")
    for context in contexts(script):
        yield replace(context, changed(evaluated, func=context.func))


@independent
def simplify_targets(script: Script) -> Iterator[Edit]:
    """Try the CPU, then the target's kind alone, then each of its settings. A compiler for GPUs keeps its own."""
    jit = script.member.jit
    plainest = ast.literal_eval(jit.targets[0]) if jit else "llvm"
    for call in script.all(ast.Call):
        given = argument(call, 1, "target") if is_build(call) else None
        target = given or (call.args[0] if callee(call) == "Target" and call.args else None)
        if target is None:
            continue
        if isinstance(target, ast.Call) and callee(target) == "Target" and target.args and string(target.args[0]):
            yield replace(target, target.args[0])
        settings = dict(zip(map(string, target.keys), target.values)) if isinstance(target, ast.Dict) else {}
        kind = string(settings.pop("kind", target)) or ""
        for simpler in dict.fromkeys([plainest, *kind.split()[:1]]):
            if simpler != string(target):
                yield Edit(f"target {simpler}", {target: ast.Constant(simpler)})
        yield from (Edit(f"target's {name}", {value: None}) for name, value in settings.items())
        for flag in kind.split()[1:]:
            yield Edit(f"target's {flag}", {target: ast.Constant(kind.replace(f" {flag}", ""))})
