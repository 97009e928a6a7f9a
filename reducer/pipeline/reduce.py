"""Moves that make a script larger before it can get smaller, which the search itself never does."""

from __future__ import annotations

from dataclasses import replace

from reducer.judging.shrinking import Shrinking
from reducer.running.job import Cancel
from strategies.core.script import Script
from strategies.core.size import rank
from strategies.flatten.scripts import with_passes
from strategies.flatten.siblings import with_siblings
from strategies.registry import STRATEGIES

_DROP_PASSES = [strategy for strategy in STRATEGIES if strategy.name == "drop passes"]


def to_fixpoint(shrinking: Shrinking, script: Script) -> Script:
    """Search, and again after each detour that gains."""
    runner = shrinking.judge.runner
    detours = [(_inlined_siblings, "inline modules", "python")] * len(runner.siblings)
    detours.append((_shorter_pipeline, "expand the pipeline", "passes"))
    script = shrinking.run(script)
    for detour, name, axis in detours:
        if axis in runner.options.axes and not shrinking.is_late and (moved := detour(shrinking, script, name)):
            shrinking.accept(moved, name, axis)
            script = shrinking.run(moved)
    return script


def _holding(shrinking: Shrinking, script: Script | None, by: str) -> Script | None:
    facts = script and shrinking.judge.test(script.text, by, Cancel())
    return Script(script.text, facts) if script and facts else None


def _shorter_pipeline(shrinking: Shrinking, script: Script, by: str) -> Script | None:
    """Expand the build into its passes, and find the shortest list of them that still fails."""
    judge = shrinking.judge
    if not judge.signature.running_pass or with_passes(script, ["print"]) is None:
        return None
    observed = judge.reproduce(script.text, replace(judge.watch, observe=True))
    failure = observed and judge.failure(observed)
    chain = observed.record.chain(failure.step) if observed and failure else []
    if not chain or chain[-1].kind != "build":
        return None
    passes = chain[-1].passes
    # Between its Relax and its TIR passes a build splits the module, which no list of passes does.
    if len({made.startswith("tvm.relax.") for made in passes}) > 1:
        return None
    found = _holding(shrinking, with_passes(script, passes[-1:]), by)
    if found is None and (expanded := _holding(shrinking, with_passes(script, passes), by)):
        found = shrinking.explore(expanded, _DROP_PASSES)
    return found if found and rank(found) < rank(script) else None


def _inlined_siblings(shrinking: Shrinking, script: Script, by: str) -> Script | None:
    """A script that runs alone is worth more than a shorter one that does not."""
    return _holding(shrinking, with_siblings(script, shrinking.judge.runner.siblings), by)
