"""Before a script is delivered, put a neutral stand-in for each private value that its failure can do without."""

from __future__ import annotations

import ast
import functools
import os
from dataclasses import replace

from reducer.judging.case import Case
from reducer.judging.judge import Judge
from reducer.privacy.literals import contents_of, text_of
from reducer.privacy.stand_ins import find_stand_ins
from reducer.probe.protocol import TENSORS
from reducer.search.shrinking import SearchContext, accept, tested
from strategies.core.script import Script
from strategies.core.strategy import candidate
from strategies.core.syntax import dotted, string

_MOST_TRIES = 40
_BY = "stand_ins"


def in_script(case: Case, context: SearchContext) -> Case:
    """Replace the script's strings, and what it reads from the environment. Comments go too."""
    script, contents = case.script, contents_of(case.script)
    private_words = functools.partial(case.judge.runner.origins.private_words, beside=contents.code)
    values = {node: value for node in script.nodes if (value := _value_of(node))}
    attachments = {value for value in values.values() if value.startswith(f"{TENSORS}/")}
    # The statements of a check may change here. What it asks, and of which values, is still part of the failure.
    judge = case.judge.demanding(signature=replace(case.judge.signature, frozen=()))
    found: Script | None = None

    def holds(stand_ins: dict[str, str]) -> bool:
        nonlocal found
        patch = {node: _literal(node, stand_ins[value]) for node, value in values.items() if value in stand_ins}
        changed = tested(replace(case, judge=judge), candidate(script, {script.tree: script.tree, **patch}), _BY)
        found = changed or found
        return changed is not None

    wanted = (value for value in values.values() if value not in attachments)
    stand_ins = find_stand_ins(wanted, private_words, holds, 1 if context.is_late else _MOST_TRIES)
    if found is None and any(map(private_words, contents.comments)):
        holds({})
    case = replace(case, needed=stand_ins.needed | attachments)
    if found is None or found.text == script.text:
        return case
    if case.judge.signature.frozen and (outcome := judge.latest_outcome(found.text)):
        frozen = (judge.failure(outcome) or case.judge.signature).frozen
        case = replace(case, judge=judge.demanding(signature=replace(judge.signature, frozen=frozen)))
        found.facts = case.judge.facts(outcome)
    return accept(case, found, _BY, "python", context)


def _value_of(node: ast.AST) -> str:
    """Return the text of a literal, or the value of the variable of the environment that an expression reads."""
    name = None
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load) and dotted(node.value).endswith("environ"):
        name = string(node.slice)
    elif isinstance(node, ast.Call) and node.args and dotted(node).endswith(("environ.get", "getenv")):
        name = string(node.args[0])
    return os.environ.get(name, "") if name else text_of(node)


def _literal(replaced: ast.AST, text: str) -> ast.Constant:
    is_bytes = isinstance(replaced, ast.Constant) and isinstance(replaced.value, bytes)
    return ast.Constant(os.fsencode(text) if is_bytes else text)


def in_arguments(judge: Judge, text: str) -> Judge:
    """Return the judge that gives the script stand-ins for its arguments."""
    setting = judge.criterion.setting

    def given(stand_ins: dict[str, str]) -> Judge:
        arguments = tuple(stand_ins.get(each, each) for each in setting.arguments or ())
        return judge.demanding(setting=replace(setting, arguments=arguments))

    def holds(stand_ins: dict[str, str]) -> bool:
        return given(stand_ins).reproduce(text) is not None

    found = find_stand_ins(setting.arguments or (), judge.runner.origins.private_words, holds, _MOST_TRIES)
    return given(found.by_value) if found.by_value else judge
