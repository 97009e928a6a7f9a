"""`repro_pass.py`: the IR just before the failing pass, reduced with that pass alone."""

from __future__ import annotations

from dataclasses import replace

from reducer.formatting import formatted
from reducer.judging.judge import ALONE, Judge
from reducer.judging.outcome import Outcome
from reducer.judging.shrinking import Shrinking
from reducer.result import PassRepro
from strategies.core.script import Script
from strategies.core.size import measure
from strategies.core.syntax import is_build
from strategies.flatten.scripts import from_snapshot


def inspect(judge: Judge, text: str) -> Outcome | None:
    """A run that prints the IR before the failing pass, and checks it after every pass."""
    watch = replace(judge.watch, observe=True, snapshot=judge.signature.running_pass, validate=judge.must_be_valid)
    return judge.reproduce(text, watch)


def _is_one_pass(script: Script) -> bool:
    sizes = measure(script)
    return sizes.passes == 1 and sizes.ir_functions > 0 and not any(map(is_build, script.nodes))


def descend(shrinking: Shrinking, final: Script, inspected: Outcome | None) -> PassRepro:
    judge = shrinking.judge
    name = judge.signature.running_pass
    if not name:
        return PassRepro(reason="the failure is not inside a pass")
    if _is_one_pass(final) and not judge.setting.beside:
        return PassRepro(formatted(final.text))
    if not inspected or not inspected.record.snapshots:
        return PassRepro(reason=f"the module before {name} could not be printed, or that pass could not be rebuilt")
    judge = judge.sibling(ALONE)
    search = shrinking.sibling(judge)
    script = _reproducing_snapshot(judge, inspected)
    if script is None:
        tried = len(inspected.record.snapshots)
        return PassRepro(reason=f"none of the {tried} modules printed before {name} fails that way when parsed again")
    search.accept(script, "snapshot", "ir")
    script = search.run(script)
    if not _is_one_pass(script):  # the smaller module may now print well enough to start later
        again = inspect(judge, script.text)
        later = again and _reproducing_snapshot(judge, again)
        if later and measure(later).passes < measure(script).passes:
            search.accept(later, "snapshot", "ir")
            script = search.run(later)
    while not judge.confirm(text := formatted(script.text)):
        if (earlier := search.back_out()) is None:
            return PassRepro(reason=f"the module printed before {name} does not fail that way in a fresh process")
        script = search.run(earlier)
    return PassRepro(text)


def _reproducing_snapshot(judge: Judge, inspected: Outcome) -> Script | None:
    for snapshot in inspected.record.snapshots:
        judge.must_be_valid = snapshot.module.well_formed  # an earlier pass may be the guilty one
        for text in from_snapshot(snapshot):
            if outcome := judge.reproduce(text):
                return Script(text, judge.facts(outcome))
    return None
