"""Whether a report can be filed unread, and what a list of bugs says of it."""

from __future__ import annotations

from reducer.judging.verdict import Answer
from reducer.report import wording
from reducer.result import Filing, Result
from reducer.storage.earlier import release_of


def of(shared: Result) -> Filing:
    """`shared` is the masked result, as in `issue.md`."""
    title = wording.prefix(shared) + wording.title(shared)
    builds = tuple(each.to_json() for each in shared.other_builds)
    return Filing(title, _not_ready_because(shared), not shared.is_scrubbed, _since(shared), builds)


def _not_ready_because(result: Result) -> str:
    cause, signature = result.cause, result.signature
    if result.status != "reduced":
        return "the reduction stopped at --budget"
    if cause is None:
        return "its cause was not looked for"
    if cause.kind == "refused":
        return "TVM refuses this input on purpose, so the script is more likely wrong than TVM"
    if signature.is_unjudged or signature.kind == "test":
        return "only a reader can tell whether the script's own check is right"
    if wording.is_elsewhere(result) and not cause.upstream:
        return "the failure shows without TVM"
    # The twin of an invalid program is only that program corrected.
    if signature.is_rejection and not result.build.importer and signature.stage != "build":
        return "TVM reports a mistake in the script, and only a reader can tell whether there is one"
    # A model has been run without TVM, and no program gives a compiler the right to crash.
    is_valid = result.build.importer or (signature.kind == "signal" and signature.running_pass)
    if not (is_valid or result.twin or signature.reference or cause.upstream or cause.kind == "unsupported"):
        return "no similar script was found that passes, so the repro may be an invalid program"
    if result.needs:
        return f"the repro needs {', '.join(result.needs)}, which you have to attach"
    return "parts of the repro are masked, so it does not run as it stands" if result.is_scrubbed else ""


def _since(result: Result) -> str:
    own = result.environment.get(result.member.root, "")
    failing = sorted({own, *(each.tvm for each in result.other_builds if each.verdict.is_same)}, key=release_of)
    passing = sorted((each.tvm for each in result.other_builds if each.verdict.answer is Answer.PASSES), key=release_of)
    if not own or not (failing[1:] or passing):
        return ""
    earlier = [each for each in passing if release_of(each) < release_of(failing[0])]
    later = [each for each in passing if each not in earlier]
    since = (
        f"It is there since {failing[0]}: {earlier[-1]} passes." if earlier else f"It is there in {failing[0]} already."
    )
    return f"{since} It passes on {', '.join(later)}." if later else since
