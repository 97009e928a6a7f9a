"""A search of MetaSchedule's that stays in a result has a seed, so that it takes the same course for everyone."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from strategies.core.script import Script
from strategies.core.strategy import candidate
from strategies.core.syntax import callee, changed, keyword

_SEARCHES = ("tune_tir", "tune_relax")
_SEEDS = 4  # that are tried


def is_seed_of(call: ast.Call, given: ast.keyword) -> bool:
    return given.arg == "seed" and callee(call) in _SEARCHES


def seeded(script: Script) -> Iterator[Script | None]:
    unseeded = [call for call in script.all(ast.Call) if callee(call) in _SEARCHES and not keyword(call, "seed")]
    for seed in range(_SEEDS if unseeded else 0):
        option = ast.keyword("seed", ast.Constant(seed))
        yield candidate(script, {call: changed(call, keywords=[*call.keywords, option]) for call in unseeded})
