"""Remove each remaining ingredient alone, and see what happens."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

from reducer.judging.judge import Judge
from reducer.result import Control
from strategies import ingredients
from strategies.core.script import Script

_MOST = 30


def run(judge: Judge, script: Script) -> list[Control]:
    def control(removal: ingredients.Removal) -> Control:
        return Control(removal.kind, removal.name, *judge.describe(removal.text))

    with ThreadPoolExecutor(judge.runner.options.jobs) as pool:
        return list(pool.map(control, ingredients.removals(script)[:_MOST]))
