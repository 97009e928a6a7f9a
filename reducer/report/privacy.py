"""Remove what would identify the reporter or their machine from all that is to be published."""

from __future__ import annotations

import contextlib
import dataclasses
import getpass
import os
import re

from reducer.privacy.masking import Masker, with_texts
from reducer.result import Result

_SCRATCH = re.compile(r"/[^\s\"']*/tvm-reduce-\w+/run-\w+/(?:[^\s\"']*/)?")
_LIBRARY = re.compile(r"(?<![\w.])/[^\s\"']*/(?:site|dist)-packages/")
_HOME = re.compile(r"(?<![\w.])/(?:home|Users)/[^/\s\"']+")
# These name nobody, and are words of TVM's own: every PrimFunc has a block called root.
_IMPERSONAL = ("root", "user", "admin", "ubuntu", "runner", "tvm", "main", "test", "build", "dev")


def for_sharing(result: Result, masker: Masker) -> Result:
    """Scrub every text. Scripts lose a user's name only in paths, since the same word elsewhere may be code."""
    # The user's own script is in no shared file. Versions are public, whichever variable or file also holds them.
    workaround = result.workaround and dataclasses.replace(result.workaround, text="", diff="")
    shown = dataclasses.replace(
        result, workaround=workaround, step_on=None, second_failure="", experiments=[], history=[]
    )
    masked = dataclasses.replace(masker.masked(shown), environment=result.environment, history=result.history)
    shared = dataclasses.replace(
        with_texts(masked, everywhere), repro=in_paths(masked.repro), pass_repro=with_texts(masked.pass_repro, in_paths)
    )
    return dataclasses.replace(shared, is_scrubbed=(shared.repro, shared.arguments) != (result.repro, result.arguments))


def _user_names() -> set[str]:
    names = {os.path.basename(os.path.expanduser("~"))}
    with contextlib.suppress(KeyError, OSError):
        names.add(getpass.getuser())
    return {name for name in names if len(name) > 1 and name not in _IMPERSONAL}


def in_paths(text: str) -> str:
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
