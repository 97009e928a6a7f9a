"""The names of a script's options and operators, in a form that can be compared between scripts."""

from __future__ import annotations

import re
from collections.abc import Iterable

from strategies.core.script import Script
from strategies.options import config, passes


def options(context: str) -> list[str]:
    """Return the config keys, disabled passes and so on among a PassContext's arguments."""
    script = Script(f"PassContext({context})")
    return [*config.drop_options(script).labels, *passes.drop_listed(script).labels]


def plain(word: str) -> str:
    """Return what stays the same of an operator or option, however a script spells it."""
    return re.split(r"[. ]", word)[-1].replace("_", "").lower()


def traits_among(words: Iterable[str], step: str | None) -> frozenset[str]:
    """Return those that describe the operator of a step, which is named like `add` or `LegalizeOps of add`."""
    operator = (step or "").rpartition(" ")[2]
    return frozenset(word for word in words if word.startswith(f"{operator}("))
