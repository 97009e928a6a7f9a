"""What a result says, in the sentences that the bug report and the web page share."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence

from reducer.degradation import Degradation
from reducer.experiments.bypass import outside_tvm
from reducer.judging import messages
from reducer.judging.sighting import Sighting
from reducer.probe import protocol
from reducer.probe.protocol import Mend
from reducer.report.templating import LINKED, code
from reducer.result import Cause, Result, SourcePlace
from strategies.changes.change import Aspect

SCRUBBED = (
    "Home folders, user names and credentials in it are replaced, so put your own there. "
    "It was run before they were replaced, and not in this form."
)
_SIGNALS = {"SIGSEGV": "Segmentation fault", "SIGABRT": "Abort", "SIGFPE": "Arithmetic fault (SIGFPE)"}
_STAGES = {"import": "while importing a model", "build": "while compiling", "run": "at run time"}
_LABELS = {"os": "OS", "python": "Python", "tvm": "TVM", "commit": "TVM commit", "tvm_ffi": "tvm-ffi", "llvm": "LLVM"}
_KINDS = {"hang": "Hang", "test": "Failure"}
_FRONTENDS = {
    "from_onnx": "ONNX frontend",
    "from_exported_program": "PyTorch frontend",
    "from_fx": "PyTorch FX frontend",
}
_REFERENCES = {
    protocol.ONE_AT_A_TIME: "building and running each operator of the module alone",
    protocol.NUMPY: "computing each operator alone, in NumPy where it has that operator",
}
_MARKUP = re.compile(r"[<>|*\[\]\\&~$]|\b_|_\b")
_TITLE_WIDTH = 160
_MESSAGE_LINES, _LINE_WIDTH = 14, 300


def _place(signature: Sighting) -> str:
    return _STAGES[signature.stage] if not signature.running_pass and signature.stage in _STAGES else signature.place


def clipped(text: str, room: int) -> str:
    if len(text) <= room:
        return text
    return f"{text[: room // 2]}\n# ... {len(text) - room} characters are left out here ...\n{text[-room // 2 :]}"


def is_elsewhere(result: Result) -> bool:
    """The failure shows without TVM."""
    return result.cause is not None and result.cause.owner != result.member.root


def prefix(result: Result) -> str:
    if result.cause and result.cause.kind == "unsupported":
        return "[Feature Request] "
    return "" if is_elsewhere(result) else result.member.issue.title_prefix


def _operators(result: Result) -> list[str]:
    """As the user's model names them; or else as the result does, without those that any operator could replace."""
    removed = [row.change.name for row in result.controls if row.change.aspect is Aspect.OPERATOR]
    names = [each.operator for each in result.origin] or removed
    short = (name.removeprefix("torch.").rpartition(".")[2] for name in names if re.fullmatch(r"[\w.]+", name))
    plain = {each.rpartition(".")[2].replace("_", "").lower() for each in result.ingredients}
    return list(dict.fromkeys(name for name in short if name.replace("_", "").lower() in plain))


def _first_message(signature: Sighting) -> str:
    return signature.earlier[0].partition(": ")[2] if signature.earlier else signature.message


def title(result: Result) -> str:
    """What fails, on which operator, in which step, and through which frontend or for which target."""
    signature, cause = result.signature, result.cause or Cause()
    is_between_operators = cause.stage == "import" and not cause.name
    operators = "" if is_between_operators else ", ".join(_operators(result)[-3:])
    if signature.breach:
        what = signature.summary[:1].upper() + signature.summary[1:]
    elif signature.kind == "mismatch":
        what = f"Wrong result from {operators}" if operators else "Wrong result"
    else:
        name = "Stack overflow" if signature.identity.recursion else _SIGNALS.get(signature.name, signature.name)
        what = f"{_KINDS.get(signature.kind, name)} {_place(signature)}".strip() + (
            f" on {operators}" if operators else ""
        )
    step = (cause.name or "").partition(" of ")[0]
    if step and cause.stage in ("pass", "schedule") and step not in what:
        is_disabled = any(
            (row.change.aspect, row.change.name) == (Aspect.DISABLED_PASS, step) for row in result.controls
        )
        what += f" with {step} disabled" if is_disabled else f" after {step}"
    target = re.search(r"\w+(?='?,|'?}|$)", result.build.target.removeprefix("{'kind': '"))
    routes = [_FRONTENDS.get(result.build.importer, ""), target[0] if target else ""]
    if any(routes) and not is_elsewhere(result):
        what += f" ({', '.join(filter(None, routes))})"
    if signature.kind == "exception":
        headline = re.sub(r" ?\(?0x[0-9a-fA-F]{5,}\)?", "", messages.headline(_first_message(signature)))
        what += f": {messages.without_condition(headline) or headline}"
    text = " ".join(re.sub(r"[\x00-\x1f`]", " ", what).split()).rstrip(":")
    text = text if len(text) <= _TITLE_WIDTH else text[:_TITLE_WIDTH].rsplit(" ", 1)[0] + "..."
    # GitHub shows code spans in a title, and they keep an identifier from being read as markup.
    runs = itertools.groupby(text.split(), lambda word: bool(_MARKUP.search(word) or LINKED.search(word)))
    return " ".join(f"`{' '.join(words)}`" if is_code else " ".join(words) for is_code, words in runs)


def cause(result: Result) -> list[str]:
    """Sentences, with names in backticks."""
    found, signature = result.cause, result.signature
    if found is None:
        return []
    sentences = []
    if is_elsewhere(result):
        sentences.append(f"This is a failure of {code(found.owner)}, not of TVM." if found.owner else "")
    elif found.kind == "unsupported":
        sentences.append(f"{result.member.name} says that it does not support this, so this is a feature request.")
    sentences += [each.sentence for each in found.evidence]
    if not found.evidence and not found.places and not signature.is_unjudged:
        sentences.append("Which step is at fault is not known.")
    if signature.is_unjudged:
        sentences.append(
            "tvm-reduce could not judge the script's own check. It kept that check, "
            "so whether the check is right is for a reader to decide."
        )
    return [each for each in sentences if each]


def place(found: SourcePlace) -> str:
    """Where it is, and why it is suspected."""
    file = code(f"{found.file}:{found.line}" if found.line else str(found.file))
    if found.file and found.function:
        return f"{code(found.function)} in {file}. {found.why}"
    return f"{file if found.file else code(str(found.function))}. {found.why}"


def origin(result: Result) -> list[str]:
    if not result.build.importer:  # then there is no model
        return []
    return [f"{code(each.operator)} is {code(each.place)} in the original model." for each in result.origin[:5]]


def reference(signature: Sighting) -> list[str]:
    comparison, sentences = signature.comparison, []
    if signature.is_silent:
        sentences.append(
            "The script has no check of its own and exits with 0; `reduce repro.py --check` shows the fault."
        )
    if comparison and comparison.reference:
        sentences.append(
            f"The expected value comes from {_REFERENCES.get(comparison.reference, comparison.reference)}."
        )
    if comparison and comparison.witness:
        sentences.append(f"A second witness gives the same: {comparison.witness}.")
    if comparison and comparison.disagreeing:
        sentences.append(f"The references disagree: {comparison.disagreeing} gives what TVM does.")
    if comparison and comparison.needs_special:
        sentences.append("The input holds NaN or infinity, which the search could not take out.")
    if comparison and comparison.nature == "rounding":
        sentences.append("The difference is small enough to be rounding.")
    return sentences


def variations(result: Result) -> list[str]:
    return [each.sentence for each in result.trigger.rules]


def twin(result: Result) -> str:
    if result.twin is None:
        return "No small change was found under which the repro passes."
    return f"With one change the repro passes. {result.twin.change}"


def expected(result: Result) -> str:
    signature = result.signature
    if signature.comparison:
        return "The script's comparison passes."
    if signature.breach:
        return "The script's assertion holds."
    if signature.kind in ("signal", "hang"):
        return f"The script finishes, or {result.member.name} raises an error that says what is not supported."
    return "The script runs without this error."


def actual(result: Result) -> str:
    signature = result.signature
    return {
        "signal": f"{'A child process' if signature.in_child else 'The process'} is killed by {signature.name}",
        "exception": "The script fails with an exception" if signature.fatal else "The script prints an exception",
        "mismatch": "The results differ",
        "structure": f"The check fails: {signature.summary}",
        "hang": f"The script is still running after {result.timeout or 0:g} s",
        "test": "The reporter's own test finds the script's behaviour wrong",
    }[signature.kind]


def _first_lines(message: str) -> list[str]:
    lines = [line[:_LINE_WIDTH] for line in messages.readable(message).strip().splitlines()]
    if lines[:_MESSAGE_LINES] == message.strip().splitlines():
        return lines
    return [*lines[:_MESSAGE_LINES], "(This message is shortened.)"]


def evidence(signature: Sighting) -> str:
    """The message, and the few frames that say where it failed."""
    lines = _first_lines(signature.message)
    if signature.kind == "exception" or (signature.comparison and lines):
        name = "AssertionError" if signature.comparison else signature.name
        lines[:1] = [f"{name}: {lines[0]}" if lines else name]
    for earlier in reversed(signature.earlier):
        lines[:0] = [*_first_lines(earlier), "", "While TVM handled that error:", ""]
    packages = itertools.chain(signature.packages, itertools.repeat(""))
    python = [
        f"{frame} ({package})" if package else frame for frame, package in zip(signature.identity.python, packages)
    ]
    if frames := [*signature.identity.native[:8], *python]:
        heading = "Frames that repeat:" if signature.identity.recursion else "Innermost frames first:"
        if lines:
            lines.append("")
        lines += [heading, *(f"  {frame.removeprefix(' in ')}" for frame in frames)]
    return re.sub(r"\x1b\[[\d;]*m|[\x00-\x08\x0b-\x1f]", "", "\n".join(lines))


def environment(result: Result) -> list[tuple[str, str]]:
    used = {key: value for key, value in result.environment.items() if key in _LABELS or key in result.repro}
    rows = [(_LABELS.get(key, key), value) for key, value in used.items()]
    return [(label, value) for label, value in [*rows, ("Target", result.build.target)] if value]


def setback(degradation: Degradation) -> str:
    if degradation.what == "flattening":
        return "The script could not be rewritten with one operator a line, so the repro may be longer than it need be"
    return f"The reducer could not finish {degradation.what}"


def price(mends: Sequence[Mend], gives_up: str) -> str:
    """Say which operators of a mended model run outside TVM, and what else it has lost."""
    where = "Every operator runs in TVM."
    if libraries := dict.fromkeys(each.library for each in mends if each.library):
        operators = ", ".join(f"`{name}`" for name in outside_tvm(mends))
        where = f"It needs Python, since TVM calls {' and '.join(libraries)} for {operators}."
    if gives_up:
        return f"{where} Dynamic shapes were given up: it takes only the sizes that the script gives it."
    return where if libraries else f"{where} Nothing was given up."


def no_workaround(result: Result) -> str:
    """Say what was tried, and how each try ended."""
    tried = [row for row in result.experiments if row.kind in ("remedy", "mend")]
    if not tried:
        return "No workaround was found." + (" The twin may suggest one for your own script." if result.twin else "")
    lines = (f"  {row.change.words.rstrip('.')}: {clipped(row.verdict.words, 200)}" for row in tried)
    return "\n".join(["No workaround was found. These were tried:", *lines])
