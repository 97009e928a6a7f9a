"""`workaround.py`: the user's own script, with the smallest change under which it passes."""

from __future__ import annotations

import difflib
import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from reducer.findings.subject import Subject
from reducer.judging import messages
from reducer.result import Cause, Workaround
from reducer.search.cancel import Cancel
from strategies import remedies
from strategies.remedies import Remedy

_MOST_TRIED = 6
_ARGUMENTS = {"option": "config", "disabled pass": "disabled_pass", "required pass": "required_pass"}


def find(subject: Subject) -> Workaround | None:
    signature, original = subject.source_judge.signature, subject.judge.runner.input.text
    if signature.kind in ("test", "hang") or signature.is_unjudged:
        return None
    distinct = {remedy.text: remedy for remedy in _remedies(subject, original) if remedy.text != original}
    for remedy in itertools.islice(distinct.values(), _MOST_TRIED):
        if _passes(subject, remedy.text):
            lines = difflib.unified_diff(original.splitlines(), remedy.text.splitlines(), lineterm="", n=0)
            return Workaround(remedy.change, remedy.text, "\n".join(list(lines)[2:]))
    return None


def _remedies(subject: Subject, text: str) -> Iterator[Remedy]:
    """Those that cure the reduced script come first."""
    cause: Cause = subject.claim("cause") or Cause()
    curing = [each for each in subject.claim("controls") if each.verdict == "passes"]
    for control in curing:
        if control.kind in _ARGUMENTS:
            yield from remedies.without_option(text, control.ingredient, _ARGUMENTS[control.kind])
    if cause.stage == "schedule" and cause.name:
        yield from remedies.without_primitive(text, cause.name)
    names = [cause.name] if cause.stage == "pass" and cause.name else []
    for name in [*names, *(each.ingredient for each in curing if each.kind == "pass")]:
        yield from remedies.without_pass(text, name.rpartition(".")[2])
    for name in names:
        if subject.judge.describe(subject.script.text, subject.judge.watching(skip=name))[0] == "passes":
            yield from remedies.with_pass_disabled(text, name, subject.result.member.core)
    if subject.result.signature.stage == "import":
        yield from remedies.with_importer_flag(text)
    if any(each.kind == "dynamic dimension" for each in curing):
        yield from remedies.with_static_shapes(text)


def _passes(subject: Subject, text: str) -> bool:
    """Both under our hooks, which also see a failure that the script hides or only prints, and in a fresh process."""
    judge, cancel = subject.source_judge, Cancel()
    with ThreadPoolExecutor(1) as pool, (judge.cancel or Cancel()).calling(cancel):
        running = pool.submit(judge.run_plainly, text, cancel=cancel, name=judge.runner.input.script_name)
        hooked = judge.run(text, judge.watching(facts=False, blame=False))
        if hooked.code or hooked.failures:
            cancel()
            return False
        plain = running.result()
    message = judge.signature.message
    return not plain.code and not (message.strip() and messages.appears_in(message, plain.output))
