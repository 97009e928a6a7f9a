"""`report.html`: one offline file that shows what the reduction did."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from reducer.degradation import Degradations
from reducer.report import drawing, wording
from reducer.report.templating import render
from reducer.result import MEASURES, Result

_CHART_WIDTH, _CHART_HEIGHT = 220, 70
_SHOWN_CHARACTERS = 200_000


@dataclass(frozen=True)
class Chart:
    title: str
    before: int
    after: int
    path: str


def _charts(result: Result) -> list[Chart]:
    charts = []
    for axis, name, label in MEASURES:
        before, after = getattr(result.before, name), getattr(result.after, name)
        points = [*((step["seconds"], step[name]) for step in result.history), (result.seconds, after)]
        if top := max(before, *(size for _, size in points)):
            across, down = _CHART_WIDTH / max(result.seconds, 0.01), _CHART_HEIGHT / top
            steps = " ".join(f"H{seconds * across:.1f} V{(top - size) * down:.1f}" for seconds, size in points)
            charts.append(Chart(f"{axis}: {label}", before, after, f"M0,{(top - before) * down:.1f} {steps}"))
    return charts


def drawings(
    result: Result, steps: Sequence[str], survivors: Collection[str], degradations: Degradations
) -> dict[str, drawing.Drawing | None]:
    """`steps` holds each accepted script, from the one whose operators' labels `survivors` are."""
    with degradations.tolerating("drawing the graphs"):
        before = drawing.largest_graph(steps[0])
        # A model of one operator may have become a bare layer, which has no graph of its own.
        latest = [result.repro, *(reversed(steps) if result.after.model_operators else ())]
        after = next(filter(None, map(drawing.largest_graph, latest)), None)
        return {
            "before": drawing.draw(before, survivors) if before else None,
            "after": drawing.draw(after, {node.label for node in after.nodes}) if after else None,
        }
    return {"before": None, "after": None}


def text(result: Result, drawings: dict[str, drawing.Drawing | None]) -> str:
    return render(
        "report.html",
        result=result,
        say=wording,
        drawings=drawings,
        box=(drawing.WIDTH, drawing.HEIGHT),
        charts=_charts(result),
        chart=(_CHART_WIDTH, _CHART_HEIGHT),
        clip=lambda text: wording.clipped(text, _SHOWN_CHARACTERS),
    )
