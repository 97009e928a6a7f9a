"""Which of the input's files and arguments the result still needs. Mostly none."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from reducer.degradation import Degradations
from reducer.judging.judge import Judge
from reducer.running.surroundings import weights_of
from reducer.storage.folder import OutputFolder

_ONE_BY_ONE = 30


def with_least_setting(judge: Judge, text: str) -> Judge:
    def given(beside: tuple[Path, ...] | None, arguments: tuple[str, ...]) -> Judge:
        setting = replace(judge.criterion.setting, beside=beside, arguments=arguments)
        return judge.under(replace(judge.criterion, setting=setting))

    def holds(beside: tuple[Path, ...] | None, arguments: tuple[str, ...]) -> bool:
        return given(beside, arguments).reproduce(text) is not None

    if judge.criterion.setting.is_alone or holds((), ()):
        return given((), ())
    arguments = judge.runner.options.arguments
    arguments = () if arguments and holds(None, ()) else arguments
    surroundings = judge.runner.surroundings
    named = tuple(entry for entry in surroundings.entries if surroundings.is_named(entry))
    entries = named if holds(named, arguments) else tuple(surroundings.entries)
    size = 1 if len(entries) <= _ONE_BY_ONE else len(entries) // 2
    while size:
        for chunk in [entries[start : start + size] for start in range(0, len(entries), size)]:
            fewer = tuple(entry for entry in entries if entry not in chunk)
            entries = fewer if holds(fewer, arguments) else entries
        size //= 2
    weights = [file for entry in entries for file in weights_of(entry) if set(entries).isdisjoint(file.parents)]
    return given(tuple(dict.fromkeys([*entries, *weights])), arguments)


def deliver(judge: Judge, text: str, folder: OutputFolder, degradations: Degradations) -> list[str]:
    """Copy each needed file to where `repro.py` will look for it. Returns the names that this adds to the folder.

    The output folder stands for both the script's folder and the working directory.
    """
    setting, names = judge.criterion.setting, []
    said = " ".join([text, *(setting.arguments or ())])
    for entry in setting.beside or ():
        homes = {home for home in (judge.runner.input.path.parent, Path.cwd()) if entry.is_relative_to(home)}
        paths = sorted((entry.relative_to(home) for home in homes), key=lambda path: len(path.parts))
        if not paths:
            paths = [Path(entry.name)]
            why = f"repro.py looks for {entry.name} in a folder above its own, so run it in the place of the input"
            degradations.add("copying the files that it needs", why)
        for path in [paths[0], *(path for path in paths[1:] if path.parts[0] in said)]:
            folder.copy_in(entry, str(path))
            names.append(path.parts[0])
    return list(dict.fromkeys(names))
