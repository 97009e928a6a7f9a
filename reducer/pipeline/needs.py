"""Which of the input's files and arguments the result still needs, mostly none; and their delivery."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from reducer.judging.judge import Judge
from reducer.judging.outcome import Outcome
from reducer.probe import protocol
from reducer.running.surroundings import NOTHING, weights_of
from reducer.storage.folder import OutputFolder

_ONE_BY_ONE = 30
Files = tuple[Path, ...]


def _given(judge: Judge, beside: Files | None, arguments: tuple[str, ...] | None) -> Judge:
    setting = replace(judge.criterion.setting, beside=beside, arguments=arguments)
    return judge.under(replace(judge.criterion, setting=setting))


def _opened(outcome: Outcome | None) -> Files:
    paths = [Path(event.path) for event in outcome.all(protocol.Opened)] if outcome else []
    return _with_weights(tuple(path for path in paths if os.path.isfile(path) and "__pycache__" not in path.parts))


def _with_weights(files: Files) -> Files:
    return tuple(sorted({*files, *(weights for file in files for weights in weights_of(file))}))


def as_recorded(judge: Judge, text: str) -> Judge:
    """With no run of its own where the script's last one is at hand: the files that it opened, and every argument."""
    if judge.criterion.setting.is_alone:
        return judge
    return _given(judge, _opened(judge.latest_outcome(text)), judge.runner.options.arguments)


def with_least_setting(judge: Judge, text: str) -> Judge:
    """The files that a run opens. Native code opens others unseen, and those are found by leaving files out."""

    def holds(files: Files | None, arguments: tuple[str, ...]) -> bool:
        return _given(judge, files, arguments).reproduce(text) is not None

    if judge.runner.options.test:  # the test always has the input's surroundings, so leaving files out shows nothing
        return _given(judge, _opened(judge.run(text)), ())
    if judge.criterion.setting.is_alone or holds((), ()):
        return _given(judge, (), ())
    arguments = judge.runner.options.arguments
    if arguments and holds(None, ()):
        arguments = ()
    files = _opened(judge.latest_outcome(text))
    if not holds(files, arguments):
        everything = tuple(judge.runner.surroundings.entries)
        if not holds(everything, arguments):
            return _given(judge, None, arguments)
        files = _narrowed(everything, lambda fewer: holds(fewer, arguments))
    elif len(files) <= _ONE_BY_ONE:
        files = _fewest(files, (), lambda fewer: holds(fewer, arguments))
    return _given(judge, _with_weights(files), arguments)


def _fewest(entries: Files, kept: Files, holds: Callable[[Files], bool]) -> Files:
    size = len(entries)
    while size:
        for chunk in [entries[start : start + size] for start in range(0, len(entries), size)]:
            fewer = tuple(entry for entry in entries if entry not in chunk)
            if holds((*kept, *fewer)):
                entries = fewer
        size //= 2
    return entries


def _narrowed(entries: Files, holds: Callable[[Files], bool]) -> Files:
    """Down to single files, one level of folders at a time."""
    entries = _fewest(entries, (), holds)
    while folder := next((entry for entry in entries if entry.is_dir()), None):
        others = (*(entry for entry in entries if entry != folder), folder / NOTHING)
        entries = (*others, *_fewest(tuple(sorted(folder.iterdir())), others, holds))
    return entries


def _places(judge: Judge) -> Iterator[tuple[Path, Path]]:
    """Each needed file, and where in the output folder `repro.py` will look for it.

    The output folder stands for both the script's folder and the working directory. What lies outside both has no
    place in it.
    """
    surroundings = judge.runner.surroundings
    for entry in judge.criterion.setting.beside or ():
        for home in dict.fromkeys((surroundings.folder, surroundings.cwd)):
            if entry.is_relative_to(home):
                yield entry, entry.relative_to(home)


def names(judge: Judge) -> list[str]:
    """Those that the needed files add to the output folder."""
    return list(dict.fromkeys(place.parts[0] for _, place in _places(judge)))


def deliver(judge: Judge, folder: OutputFolder) -> None:
    for entry, place in _places(judge):
        if place.name == NOTHING:
            folder.make_folder(str(place.parent))
        else:
            folder.copy_in(entry, str(place))


def holds_where_delivered(judge: Judge, text: str, folder: OutputFolder) -> bool:
    """Whether a fresh `python repro.py` fails alike in the output folder."""
    if judge.criterion.setting.beside == () or judge.runner.options.test:
        return True
    runner = judge.runner.sibling(judge.runner.interpreter, folder.path.resolve() / "repro.py")
    there = _given(judge, None, judge.criterion.setting.arguments)
    return there.under(there.criterion, runner=runner).confirm(text) is not None
