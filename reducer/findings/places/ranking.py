"""Rank the functions that one piece of work ran, by the lines that the repro's passing neighbours do not run."""

from __future__ import annotations

import collections
import re
from dataclasses import dataclass

from reducer.experiments.traces import Traces
from reducer.findings.places import python_source
from reducer.findings.places.python_source import Function
from reducer.probe.protocol import Covered, Work

# The rest of TVM's Python builds and prints IR for these, and runs for every program alike.
DECIDES = re.compile(
    r"/(frontend|legalize_ops|topi|dlight|meta_schedule|backend|transform)/(?!(function_pass|transform)\.py)|dlight/"
)
_ONLY_CALLS_CPP = re.compile(r"return (_?cpp|_ffi_api)\.")


@dataclass(frozen=True)
class Suspect:
    function: Function
    lines: tuple[int, ...]  # that it ran
    own_lines: tuple[int, ...]  # that no passing neighbour ran, if it is known what those run
    score: float

    @property
    def line(self) -> int:
        return min(self.own_lines or self.lines)

    @property
    def only_calls_cpp(self) -> bool:
        return len(self.lines) < 12 and bool(_ONLY_CALLS_CPP.search(self.function.text))


def suspects(traces: Traces, work: Work) -> list[Suspect]:
    """A line counts for less the more passing scripts run it; a function, the deeper and the more shared it is."""
    ran: dict[Function, set[int]] = collections.defaultdict(set)
    depths: dict[Function, int] = {}
    for event in traces.failing.outcome.all(Covered):
        if event.work == work and DECIDES.search(event.file):
            for line in event.lines:
                function = python_source.function_at(event.file, line)
                if function and not function.name.endswith("item__"):
                    ran[function].add(line)
                    depths[function] = min(event.depth, depths.get(function, event.depth))
    levels = sorted(set(depths.values()))
    found = []
    for function, lines in ran.items():
        shared = {line: sum((function.file, line) in each.lines for each in traces.passing) for line in sorted(lines)}
        weight = sum(1 / (1 + count) ** 2 for count in shared.values())
        level = levels.index(depths[function])
        score = weight / (function.callers if level else 1) / 2 ** min(level, 2)
        if function.file.endswith(("utils.py", "common.py", "tag.py")) and level:
            score /= 8
        own = [line for line, count in shared.items() if not count and traces.passing]
        found.append(Suspect(function, tuple(shared), tuple(own), score))
    return sorted(found, key=lambda each: -each.score)
