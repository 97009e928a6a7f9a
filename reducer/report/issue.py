"""`issue.md`, laid out as the bug template of the project that it is for."""

from __future__ import annotations

from reducer.report import wording
from reducer.report.templating import render
from reducer.result import Result

MOST_CHARACTERS = 65_536  # GitHub refuses a longer body


def text(result: Result) -> str:
    """A script that does not fit is cut, and the report then asks for it to be attached."""
    room = MOST_CHARACTERS
    while len(written := _with_room(result, room)) > MOST_CHARACTERS and room > 100:
        room //= 2
    return written[:MOST_CHARACTERS]


def _with_room(result: Result, room: int) -> str:
    repro = (result.cause and result.cause.upstream) or result.repro
    return render(
        "issue.md",
        result=result,
        form=result.member.issue,
        say=wording,
        repro=wording.clipped(repro, room),
        is_cut=len(repro) > room,
        pass_repro=result.pass_repro.text if len(result.pass_repro.text) < room // 2 else "",
    )
