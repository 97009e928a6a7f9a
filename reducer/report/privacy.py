"""Remove what would identify the reporter or their machine from text that is to be published."""

from __future__ import annotations

import contextlib
import getpass
import os
import re

_SCRATCH = re.compile(r"/[^\s\"']*/tvm-reduce-\w+/run-\w+/(?:[^\s\"']*/)?")
_LIBRARY = re.compile(r"(?<![\w.])/[^\s\"']*/(?:site|dist)-packages/")
_HOME = re.compile(r"(?<![\w.])/(?:home|Users)/[^/\s\"']+")
# What the first group of each matches stays.
_SECRETS = (
    re.compile(r"()\b(?:hf_|gh[pousr]_|github_pat_|glpat-|sk-|xox[abprs]-|pypi-|AIza)(?=[\w-]*[A-Z0-9])[\w-]{16,}"),
    re.compile(r"()\b(?:(?:AKIA|ASIA)[A-Z0-9]{16}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+)"),
    re.compile(r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----).*?(?=-----END|$)"),
    re.compile(r"(://[^\s/:@'\"]{1,100}:)[^\s/@'\"]{1,200}(?=@)"),
    re.compile(r"(\b(?:Bearer|Basic) )(?=\S*[\d=])[\w.~+/=-]{12,}"),
    re.compile(
        r"(?i)((?:token|secret|passw(?:or)?d|(?:api|access|secret)_?key)['\"\]]{0,2}\s*[=:,]\s*['\"])(?=[^'\"]*\d)[^\s'\"]{8,}"
    ),
    re.compile(r"(?i)(passw(?:or)?d['\"\]]{0,2}\s*[=:]\s*['\"])[^'\"\n]+"),
)
# These name nobody, and are words of TVM's own: every PrimFunc has a block called root.
_IMPERSONAL = ("root", "user", "admin", "ubuntu", "runner", "tvm", "main", "test", "build", "dev")


def without_secrets(text: str) -> str:
    for pattern in _SECRETS:
        text = pattern.sub(lambda match: f"{match[1]}MASKED", text)
    return text


def _user_names() -> set[str]:
    names = {os.path.basename(os.path.expanduser("~"))}
    with contextlib.suppress(KeyError, OSError):
        names.add(getpass.getuser())
    return {name for name in names if len(name) > 1 and name not in _IMPERSONAL}


def in_paths(text: str) -> str:
    """Enough for a script, in which the same word elsewhere may be code."""
    text = without_secrets(text)
    home = os.path.expanduser("~").rstrip("/")
    if home:
        text = re.sub(rf"(?<![\w./]){re.escape(home)}(?![\w.-])", "~", text)
    text = _HOME.sub("~", text)
    for name in _user_names():
        text = re.sub(rf"(?<=/){re.escape(name)}\b|\b{re.escape(name)}(?=@\w)", "USER", text)
    return text


def everywhere(text: str) -> str:
    text = in_paths(_LIBRARY.sub("", _SCRATCH.sub("", text)))
    for name in _user_names():
        text = re.sub(rf"(?<![\w.]){re.escape(name)}(?![\w.]\w)\b", "USER", text)
    return text
