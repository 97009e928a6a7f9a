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
_BUILDS_IR, _DECLINES = 0.1, 0.3  # the weights of a function that only builds IR, and of work that gave no result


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
    frames: dict[Function | None, Frame] = {}
    for frame in stack:
        if frame.is_python and (function := python_source.function_at(frame.file, frame.line)) in ran:
            frames.setdefault(function, frame)
    least = {each.work: min(other.depth for other in ran.values() if other.work == each.work) for each in ran.values()}
    found = [_ranked(traces, function, each, least[each.work]) for function, each in ran.items()]
    found.sort(key=lambda each: -each.score)
    found = [each for each in found if each.score >= found[0].score * _LEAST_SHARE or each.function in frames]
    on_stack = [
        replace(each, line=frame.line, why=f"{each.why} The failure arises on this line, or in a call from it.")
        for function, frame in frames.items()
        for each in found
        if each.function == function and _may_have_raised(traces, frame, stack)
    ]
    others = [each for each in found if each.function not in frames and (each.line or _decides(each.function.file))]
    return [*on_stack, *others]


def _decides(file: str) -> bool:
    return bool(DECIDES.search(file)) and not file.endswith(("utils.py", "common.py", "tag.py"))


def _may_have_raised(traces: Traces, frame: Frame, stack: list[Frame]) -> bool:
    """A function that only builds IR mostly refuses what its caller gave it, unless its line was never seen to work."""
    if _decides(frame.file):
        return True
    is_innermost = frame is next(each for each in stack if each.is_python)
    if not is_innermost or any((frame.file, frame.line) in each.lines for each in traces.passing):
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
    if not _decides(function.file):
        score *= _BUILDS_IR
    if traces.failing.has_declined(ran.work):
        score *= _DECLINES
    why = f"It runs when TVM {_VERBS.get(ran.work.kind, 'runs')} `{ran.work.name}`."
    own = [line for line, count in shared.items() if not count]
    if traces.passing and 0 < len(own) < len(shared):
        return RankedFunction(function, score, own[0], f"{why} No script that passes was seen to run this line.")
    return RankedFunction(function, score, None, why)
