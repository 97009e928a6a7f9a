"""How much a fork server may load ahead for each candidate, without changing the failure."""

from __future__ import annotations

from collections.abc import Iterator

from loguru import logger

from reducer.inputs import imports
from reducer.inputs.reading import Input
from reducer.judging.judge import Judge
from reducer.judging.outcome import Outcome
from reducer.probe.protocol import Importing
from reducer.running.interpreter import Preload
from reducer.running.runner import Runner, Setting


def add_late_imports(runner: Runner, forked: Outcome) -> None:
    """In the order in which they began. Not where the script sets something first, which one of them may read."""
    late = forked.all(Importing)
    done = {event.name for event in late if event.is_done}
    if done and not imports.settings(runner.input.text):
        runner.interpreter.also_preload([event.name for event in late if event.name in done and not event.is_done])


def with_quickest_setting(judge: Judge, fresh: Outcome) -> Judge:
    """For a failure that a fresh process has shown."""
    for setting in _quickest_first(judge.runner, fresh):
        quicker = judge.demanding(setting=setting)
        if quicker.count_failures(judge.runner.input.text, 2):
            if setting.head_start:
                logger.info("The order of imports matters, so each candidate imports some libraries itself.")
            return quicker
    logger.info("Preloading changes the failure, so each candidate runs in a fresh process. This is slower.")
    return judge


def _quickest_first(runner: Runner, fresh: Outcome) -> Iterator[Setting]:
    settings = "\n".join(imports.prelude(runner.input.text))
    for prelude in ("", f"import os, sys\n{settings}") if settings else ("",):
        if runner.interpreter.can_fork(Preload(prelude)):
            yield Setting(mode="fork", prelude=prelude)
    finished = finished_imports(runner.input, fresh.all(Importing))
    whole = tuple((library, loaded) for library, loaded in finished if library in loaded)
    for head_start in dict.fromkeys(filter(None, (finished, whole))):
        yield Setting(mode="fresh", head_start=head_start)


def finished_imports(given: Input, events: list[Importing]) -> tuple[tuple[str, tuple[str, ...]], ...]:
    """For each library that the input names, those that had loaded to their end within its import.

    `import tvm` may crash, and yet have spent most of its time on torch.
    """
    named = {name.partition(".")[0] for name in imports.libraries(given)}
    found: dict[str, list[str]] = {}
    outermost = None
    for event in events:
        if not event.is_done:
            if outermost is None and event.name in named:
                outermost = event.name
        elif outermost and not imports.is_local(given.path.parent, event.name):
            found.setdefault(outermost, []).append(event.name)
            if event.name == outermost:
                outermost = None
    return tuple((library, tuple(loaded)) for library, loaded in found.items())
