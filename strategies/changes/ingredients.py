"""The names of a script's options and operators, in a form that can be compared between scripts."""

from __future__ import annotations

import re

from strategies.core.script import Script
from strategies.options import config, passes


def options(context: str) -> list[str]:
    """Return the config keys, disabled passes and so on among a PassContext's arguments."""
    script = Script(f"PassContext({context})")
    return [*config.drop_options(script).labels, *passes.drop_listed(script).labels]


def plain(word: str) -> str:
    """Return what stays the same of an operator or option, however a script spells it."""
    return re.split(r"[. ]", word)[-1].replace("_", "").lower()
