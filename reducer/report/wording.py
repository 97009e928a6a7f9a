"""What a result says, in the sentences that the bug report and the web page share."""

from __future__ import annotations

import re

from reducer.judging import messages
from reducer.judging.signature import Signature
from reducer.report import privacy
from reducer.result import Result

_SIGNALS = {"SIGSEGV": "Segmentation fault", "SIGABRT": "Abort", "SIGFPE": "Arithmetic fault (SIGFPE)"}
_STAGES = {"import": "while importing a model", "build": "while compiling", "run": "at run time"}
_LABELS = {"os": "OS", "python": "Python", "tvm": "TVM", "commit": "TVM commit", "tvm_ffi": "tvm-ffi", "llvm": "LLVM"}
_TITLE_WIDTH = 140
_MESSAGE_LINES, _LINE_WIDTH = 14, 300


def _place(signature: Signature) -> str:
    return _STAGES[signature.stage] if not signature.running_pass and signature.stage in _STAGES else signature.place


def title(result: Result) -> str:
    """It goes into a field that shows no Markdown, so markup is left out and not escaped."""
    signature = result.signature
    if signature.kind == "mismatch":
        operators = dict.fromkeys(each.ingredient for each in result.controls if each.kind == "operator")
        text = f"Wrong result from {', '.join(operators)}" if operators else "Wrong result"
    elif signature.kind == "exception":
        text = f"{signature.name} {_place(signature)}".strip() + f": {messages.headline(signature.message)}"
    else:
        crash = "Stack overflow" if signature.recursion else _SIGNALS.get(signature.name, signature.name)
        text = f"{ {'hang': 'Hang', 'test': 'Failure'}.get(signature.kind, crash) } {_place(signature)}"
    text = text.replace("`", "")
    text = " ".join(re.sub(r"[<>|*\[\]\\&~@#\x00-\x1f]|\b_+|_+\b", " ", privacy.everywhere(text)).split()).rstrip(":")
    return text if len(text) <= _TITLE_WIDTH else text[:_TITLE_WIDTH].rsplit(" ", 1)[0] + "..."


def expected(signature: Signature) -> str:
    if signature.comparison:
        between = (
            "the two builds agree"
            if signature.comparison.other_run is not None
            else "TVM's result matches the reference"
        )
        return f"The script's comparison passes: {between}."
    if signature.kind in ("signal", "hang"):
        return "The script finishes, or TVM raises an error that says what is not supported."
    return "The script runs without this error."


def actual(result: Result) -> str:
    signature = result.signature
    return {
        "signal": f"The process is killed by {signature.name}",
        "exception": "The script fails with an exception" if signature.fatal else "The script prints an exception",
        "mismatch": "The results differ",
        "hang": f"The script is still running after {result.timeout or 0:g} s",
        "test": "The reporter's own test finds the script's behaviour wrong",
    }[signature.kind]


def evidence(signature: Signature) -> str:
    """The message, and the few frames that say where it failed."""
    lines = [line[:_LINE_WIDTH] for line in signature.message.strip().splitlines()]
    lines = lines if len(lines) <= _MESSAGE_LINES else [*lines[:_MESSAGE_LINES], "..."]
    if signature.kind in ("exception", "mismatch"):
        name = "AssertionError" if signature.comparison else signature.name
        lines[:1] = [f"{name}: {lines[0]}" if lines else name]
    if frames := [*signature.native[:8], *signature.python]:
        heading = "Frames that repeat:" if signature.recursion else "Innermost frames first:"
        lines += [""] * bool(lines) + [heading, *(f"  {frame.removeprefix(' in ')}" for frame in frames)]
    return privacy.everywhere(re.sub(r"\x1b\[[\d;]*m|[\x00-\x08\x0b-\x1f]", "", "\n".join(lines)))


def environment(result: Result) -> list[tuple[str, str]]:
    used = {key: value for key, value in result.environment.items() if key in _LABELS or key in result.repro}
    rows = [(_LABELS.get(key, key), value) for key, value in used.items()]
    return [(label, privacy.everywhere(value)) for label, value in [*rows, ("Target", result.target)] if value]
