"""Errors that a script expects, catches and goes on from. One that it only reports is its result, and is not here."""

from __future__ import annotations

import ast
import functools
import re
import traceback
from collections.abc import Iterator

from .. import events, protocol, state

_DEMANDING = re.compile(r"(?i)raises|suppress")
_REPORTING = re.compile(r"(?i)print|\blog|warn|traceback|\.write$|\.append$")
_LACKING = re.compile(
    r"(?i)not (been )?(enabled|registered|available|compiled|built|installed)|cannot find (global )?function"
    r"|no (cuda|gpu|device|opencl|vulkan)|cannot find (cuda|nvcc)"
)


@functools.cache
def _tree(path: str) -> ast.Module:
    with open(path, "rb") as file:
        return ast.parse(file.read())


def _guards(lines: list[int]) -> Iterator[ast.With | ast.Try]:
    """The statements that would catch an error at these lines of the script, which are innermost first."""
    for line in lines:
        guards = [node for node in ast.walk(_tree(state.current().job.script)) if isinstance(node, (ast.With, ast.Try))]
        for guard in reversed(guards):
            if guard.body[0].lineno <= line <= (guard.body[-1].end_lineno or 0) and _catches(guard):
                yield guard


def _catches(guard: ast.With | ast.Try) -> bool:
    if isinstance(guard, ast.Try):
        return bool(guard.handlers)
    return any(_DEMANDING.search(ast.unparse(each)) for each in guard.items)


def _scripts_lines(error: BaseException | None) -> list[int]:
    raised = list(traceback.walk_tb(error.__traceback__))[::-1] if error else []
    callers = traceback.walk_stack(raised[-1][0].f_back) if raised else traceback.walk_stack(None)
    return [line for frame, line in (*raised, *callers) if frame.f_code.co_filename == state.current().job.script]


def note(error: BaseException, message: str) -> None:
    guard = next(_guards(_scripts_lines(error)), None)
    if guard is None:
        return
    if isinstance(guard, ast.With):
        state.current().caught.append(state.Caught(message, is_demanded=True, has_gone_on=True))
    elif _insists(guard):
        state.current().caught.append(state.Caught(message, is_demanded=False, has_gone_on=True))
    elif any(map(_falls_back, guard.handlers)) or _LACKING.search(message):
        state.current().caught.append(state.Caught(message, is_demanded=False, has_gone_on=False))


def withdraw(message: str) -> None:
    """The error has got past the script after all."""
    state.current().caught = [each for each in state.current().caught if each.message != message]


def _insists(guard: ast.Try) -> bool:
    """It fails where there is no error, or where that has other words."""
    last = ast.unparse((guard.orelse or guard.body)[-1])
    checks_words = any(isinstance(each, ast.Assert) for handler in guard.handlers for each in handler.body)
    return checks_words or (
        len(guard.body) + len(guard.orelse) > 1 and bool(re.match(r"raise |assert (False|0)\b|\w+\.fail\(", last))
    )


def _falls_back(handler: ast.ExceptHandler) -> bool:
    """It does something other than to print the error, or to keep it."""
    for statement in handler.body:
        keeps_it = any(isinstance(each, ast.Name) and each.id == handler.name for each in ast.walk(statement))
        call = statement.value if isinstance(statement, ast.Expr) else None
        reports = isinstance(call, ast.Call) and _REPORTING.search(ast.unparse(call.func))
        if not reports and not keeps_it:
            return True
    return False


def note_step() -> None:
    """A step that nothing guards is the script's real work, so what failed before it was a trial."""
    waiting = [each for each in state.current().caught if not each.has_gone_on]
    if waiting and next(_guards(_scripts_lines(None)), None) is None:
        for each in waiting:
            each.has_gone_on = True


def report(script_failed: bool) -> None:
    for each in state.current().caught:
        if each.is_demanded or (each.has_gone_on and not script_failed):
            events.emit(protocol.Foreseen(each.message))
