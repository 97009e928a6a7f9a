"""Which of the input's files and arguments the result still needs. Mostly none."""

from __future__ import annotations

from reducer.judging.judge import ALONE, Judge, Setting

_ONE_BY_ONE = 30


def least_setting(judge: Judge, text: str) -> Setting:
    def holds(setting: Setting) -> bool:
        return judge.reproduce(text, setting=setting) is not None

    if judge.setting == ALONE or holds(ALONE):
        return ALONE
    arguments = judge.runner.options.arguments
    arguments = () if arguments and holds(Setting(None, ())) else arguments
    surroundings = judge.runner.surroundings
    named = [entry for entry in surroundings.entries if surroundings.is_named(entry)]
    entries = named if holds(Setting(named, arguments)) else surroundings.entries
    size = 1 if len(entries) <= _ONE_BY_ONE else len(entries) // 2
    while size:
        for chunk in [entries[start : start + size] for start in range(0, len(entries), size)]:
            fewer = [entry for entry in entries if entry not in chunk]
            entries = fewer if holds(Setting(fewer, arguments)) else entries
        size //= 2
    return Setting(entries, arguments)
