"""Rank the functions that a faulty step ran, by the stack and by the lines that no passing neighbour runs."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from reducer.experiments.traces import Traces
from reducer.findings.places import python_source
from reducer.findings.places.python_source import Function
from reducer.judging.frames import Frame
from reducer.probe.protocol import Covered, Work

# The rest of TVM's Python builds and prints IR for these, and runs for every program alike.
DECIDES = re.compile(
    r"/(frontend|legalize_ops|topi|dlight|meta_schedule|backend|transform)/(?!(function_pass|transform)\.py)|dlight/"
)
_VERBS = {"converter": "converts", "legalization": "legalizes", "rule": "applies the rule"}
_LEAST_SHARE = 0.15  # of the best score, below which a function is noise
_DECLINES = 0.3  # the weight of work that gave no result
_SHARED = 4  # callers, from which on a function is a mere helper
_ON_THE_STACK = "The failure arises on this line, or in a call from it."


@dataclass(frozen=True)
class RankedFunction:
    function: Function
    score: float
    line: int | None  # where a run points to one
    why: str


@dataclass
class _Ran:
    work: Work
    depth: int
    lines: set[int]


def ranked(traces: Traces, works: list[Work], stack: list[Frame]) -> list[RankedFunction]:
    """Return the functions, the likeliest first. `stack` is that of the failure, where it arose within these works."""
    ran: dict[Function, _Ran] = {}
    for event in traces.failing.outcome.all(Covered):
        for line in event.lines if event.work in works else ():
            if function := python_source.function_at(event.file, line):
                known = ran.setdefault(function, _Ran(event.work, event.depth, set()))
                known.depth = min(known.depth, event.depth)
                known.lines.add(line)
    frames: dict[Function, Frame] = {}
    for frame in stack:
        if frame.is_python and (function := python_source.function_at(frame.file, frame.line)) and function in ran:
            frames.setdefault(function, frame)
    least = {each.work: min(other.depth for other in ran.values() if other.work == each.work) for each in ran.values()}
    found = [_ranked(traces, function, each, least[each.work]) for function, each in ran.items()]
    by_function = {each.function: each for each in found}
    on_stack = [
        replace(by_function[function], line=frame.line, why=f"{by_function[function].why} {_ON_THE_STACK}")
        for function, frame in frames.items()
    ]
    raising = [each for each in on_stack if _may_have_raised(traces, each.function, frames[each.function], stack)]
    if traces.failure.name == "TypeError" and stack and stack[0].is_native:
        raising = [*_maker_of_the_operand(on_stack), *raising]
    others = [each for each in found if each.function not in frames and _decides(each.function.file)]
    others = [each for each in others if not each.function.name.endswith("item__")]
    least_score = _LEAST_SHARE * max((each.score for each in found if _decides(each.function.file)), default=0)
    others = sorted((each for each in others if each.score >= least_score), key=lambda each: -each.score)
    return [*raising, *others] or ([] if stack and stack[0].is_native else on_stack[:1])


def _maker_of_the_operand(on_stack: list[RankedFunction]) -> list[RankedFunction]:
    """A value of the wrong type is refused far from where it was made. Skip the lines that only hand it on."""
    return [each for each in on_stack if each.line and not python_source.only_forwards(each.function.file, each.line)][
        :1
    ]


def _decides(file: str) -> bool:
    return bool(DECIDES.search(file)) and not file.endswith(("utils.py", "common.py", "tag.py"))


def _may_have_raised(traces: Traces, function: Function, frame: Frame, stack: list[Frame]) -> bool:
    """A shared function mostly refuses what its caller gave it, unless its line was never seen to work."""
    is_seen_to_work = any((frame.file, frame.line) in each.lines for each in traces.passing)
    if _decides(frame.file):
        return function.callers < _SHARED or not is_seen_to_work
    if is_seen_to_work or frame is not next(each for each in stack if each.is_python):
        return False
    if python_source.line_of(frame.file, frame.line).startswith("raise"):
        return not traces.passing
    only_forwards = "/relax/op/" in frame.file
    return not only_forwards and (not stack[0].is_native or traces.failure.name == "TypeError")


def _ranked(traces: Traces, function: Function, ran: _Ran, least_depth: int) -> RankedFunction:
    """A line counts for less the more passing scripts run it; a function, the more shared it is."""
    shared = {line: sum((function.file, line) in each.lines for each in traces.passing) for line in sorted(ran.lines)}
    score = sum(1 / (1 + count) ** 2 for count in shared.values())
    if ran.depth > least_depth:
        score /= function.callers * 2
    if traces.failing.has_declined(ran.work):
        score *= _DECLINES
    why = f"It runs when TVM {_VERBS.get(ran.work.kind, 'runs')} `{ran.work.name}`."
    own = [line for line, count in shared.items() if not count]
    if traces.passing and 0 < len(own) < len(shared):
        return RankedFunction(function, score, own[0], f"{why} No script that passes was seen to run this line.")
    return RankedFunction(function, score, None, why)
