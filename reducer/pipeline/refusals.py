"""Which failure of a run is one to reduce; and where there is none, why, and what to do next."""

from __future__ import annotations

import re

from reducer.errors import BadInputError, NothingToReduceError, ReduceError
from reducer.inputs import drivers, runners
from reducer.judging import outcome as outcomes
from reducer.judging.criterion import is_why_it_fails
from reducer.judging.outcome import Outcome
from reducer.judging.sighting import OUT_OF_MEMORY, Sighting
from reducer.probe import jobs, protocol
from reducer.running.runner import Limits, Runner, Setting

_MOST_LISTED = 10
_KILLS = (OUT_OF_MEMORY, "SIGKILL")
_SKIPS = ("Skipped", "SkipTest")  # the exceptions by which pytest and unittest skip
_USAGE_ERROR = 4  # pytest's exit code, and that of a session whose node id names nothing
_DRIVERS_OWN = re.compile(f"(?m)^({drivers.OUR_LIMIT}|{drivers.UNREADABLE})")
_BLOCKED = re.compile(
    r"(?m)^.*(Read-only file system|may not write here|Invalid cross-device link|Value too large for defined"
    r"|Permission denied).*"
)


def choose(runner: Runner, outcome: Outcome, setting: Setting) -> Sighting | None:
    """A failure of TVM's, a crash, a hang, or a check on TVM's results; or any that `--signature` names."""
    pattern = runner.options.signature

    def run_again(watch: jobs.Watch) -> Outcome:
        return outcomes.read(runner.run(runner.input.text, setting, watch, Limits(3 * outcome.seconds + 60)))

    failures = (*outcome.failures, *outcome.foreseen) if pattern else outcome.failures
    for failure in failures:
        if failure.name in _SKIPS or (failure.name == "SystemExit" and _DRIVERS_OWN.search(outcome.output)):
            continue
        is_wanted = failure.contains(pattern) if pattern else _concerns_tvm(failure, outcome)
        if not pattern and failure.kind == "exception" and outcome.all(protocol.ReadStdin):
            continue
        if is_wanted and not _is_environmental(failure, outcome) and is_why_it_fails(failure, outcome, run_again):
            return failure
    return None


def _concerns_tvm(failure: Sighting, outcome: Outcome) -> bool:
    if failure.name in _KILLS or (failure.is_unjudged and outcome.all(protocol.Acquitted)):
        return False
    if failure.kind != "exception" or failure.source == "tvm":
        return True
    asks_tvm = bool(outcome.record.steps) or _checks_tvm(failure, outcome)
    return bool(failure.frozen) and asks_tvm and not _is_test_runners_exit(failure)


def _checks_tvm(failure: Sighting, outcome: Outcome) -> bool:
    checks = (event.check for event in outcome.all(protocol.Raised) if event.check)
    if any(check.asks_tvm for check in checks if check.statements == failure.frozen):
        return True
    is_named = any(re.search(r"(?i)tvm|tir|relax|analyzer", statement) for statement in failure.frozen)
    return is_named and bool(outcome.all(protocol.Loaded))


def _is_test_runners_exit(failure: Sighting) -> bool:
    return failure.name == "SystemExit" and any(".main(" in statement for statement in failure.frozen)


def _is_environmental(failure: Sighting, outcome: Outcome) -> bool:
    return failure.name in ("ModuleNotFoundError", "ImportError") or bool(_refused_write(failure, outcome))


def _refused_write(failure: Sighting | None, outcome: Outcome) -> str:
    """The line that tells of it. A subprocess only prints that line, and the script then fails in its own way."""
    said = _BLOCKED.search(failure.message) if failure else None
    if failure is None or (failure.kind == "exception" and not failure.stage and failure.source != "tvm"):
        said = said or _BLOCKED.search(outcome.output)
    return said[0].strip()[:300] if said else ""


def refusal(runner: Runner, outcome: Outcome) -> ReduceError:
    name, options = runner.input.path.name, runner.options
    if unreadable := re.search(f"{drivers.UNREADABLE}(.*)", outcome.output if outcome.code else ""):
        return BadInputError(f"{runner.input.path}: not a valid model, or its inputs do not fit it: {unreadable[1]}")
    if limit := re.search(f"{re.escape(drivers.OUR_LIMIT)}.*", outcome.output if outcome.code else ""):
        return NothingToReduceError(f"{name}: {limit[0]}")
    if about_tests := _refusal_of_tests(runner, outcome):
        return about_tests
    if outcome.all(protocol.ReadStdin):
        return NothingToReduceError(
            f"{name} reads its standard input, which is empty in every run, and then: {outcome.summary}. "
            "Have it read a file."
        )
    if (outcome.failures or outcome.code) and (line := _refused_write(next(iter(outcome.failures), None), outcome)):
        return NothingToReduceError(
            f"{name} was refused a file: {line}. Every run is confined, so if it writes there when you run it by hand, "
            "let it with --allow-write PATH."
        )
    if acquittals := outcome.all(protocol.Acquitted):
        return NothingToReduceError(
            f"{name} fails its comparison, but {acquittals[0].reason}. There is nothing to reduce."
        )
    failures = [each for each in outcome.failures if each.name not in _SKIPS]
    failed_tests = [test for session in outcome.all(protocol.Tested) for test in session.failed]
    if failed_tests and all(each.name == "SystemExit" for each in failures):
        return NothingToReduceError(
            f"{name}: pytest fails {failed_tests[0]}, but with no crash and no exception but its own, as from "
            "`pytest.fail` or `pytest.raises`. To reduce that, say what is interesting with --test."
        )
    if failures:
        return NothingToReduceError(_why_not(runner, failures[0], outcome))
    if not outcome.code:
        ending = "ends without an error" if outcome.unchecked or tests_left_out(outcome) else "passes"
        said = f"{name} {ending} under {options.python}: there is nothing to reduce. {_coverage(outcome)}"
        return NothingToReduceError(said, outcome.unchecked)
    last = " ".join(outcome.output.strip().splitlines()[-1:])
    return NothingToReduceError(
        f"{name} exits with {outcome.code}, but with no crash or exception ({last[:200] or 'and no output'}). "
        "To reduce that, say what is interesting with --test."
    )


def tests_left_out(outcome: Outcome) -> str:
    """Say which tests pytest did not run, and why. The answer is empty where it ran them all."""
    sessions, said = outcome.all(protocol.Tested), []
    skipped = [reason for each in sessions for reason in each.skipped]
    # Such as `pytest.importorskip` at the top of the file, which ends the script before pytest starts.
    skipped += [each.message for each in outcome.all(protocol.Raised) if each.fatal and each.type in _SKIPS]
    if skipped:
        reasons = list(dict.fromkeys(reason.removeprefix("Skipped: ")[:200] for reason in skipped))
        said.append(f"skips {_tests(len(skipped))} ({'; '.join(reasons[:_MOST_LISTED])})")
    if deselected := sum(each.deselected for each in sessions):
        said.append(f"deselects {_tests(deselected)}")
    return f"pytest {' and '.join(said)}" if said else ""


def _tests(count: int) -> str:
    return "1 test" if count == 1 else f"{count} tests"


def _refusal_of_tests(runner: Runner, outcome: Outcome) -> ReduceError | None:
    """Return the refusal for a script in which pytest has run no test."""
    name, sessions = runner.input.path.name, outcome.all(protocol.Tested)
    has_own_error = any(each.name not in (*_SKIPS, "SystemExit") for each in outcome.failures)
    if has_own_error or any(each.passed or each.failed for each in sessions):
        return None
    if left_out := tests_left_out(outcome):
        return NothingToReduceError(f"{name}: {left_out} under {runner.options.python}, so nothing ran.")
    if sessions and runner.input.test and sessions[-1].status == _USAGE_ERROR:
        return BadInputError(
            f"pytest finds no {runner.input.test} in {name}. `pytest --collect-only -q` lists the tests of a file."
        )
    if sessions:
        return NothingToReduceError(f"{name}: pytest runs no test. `pytest --collect-only -q` lists those of a file.")
    if outcome.code == _USAGE_ERROR and runners.PLUGIN in runner.input.text and outcome.output.strip():
        return BadInputError(f"{name}: pytest does not start: {' '.join(outcome.output.split())[-400:]}")
    return None


def _coverage(outcome: Outcome) -> str:
    tally = next(iter(outcome.all(protocol.Tally)), protocol.Tally(0, 0))
    total = tally.compared + tally.unchecked
    lines = [f"Outputs of compiled code that were compared with a reference: {tally.compared} of {total}."]
    if not total:
        lines = ["No output of compiled code was compared with a reference."]
    lines += [f"  Not checked: {each.what}: {each.why}." for each in outcome.unchecked[:_MOST_LISTED]]
    if left_out := tests_left_out(outcome):
        lines.insert(0, f"{left_out}.")
    for each in outcome.foreseen[:1]:
        lines.append(f"It catches an error and goes on: {each.summary}\nTo reduce that, name it with --signature.")
    return "\n".join(lines)


def _why_not(runner: Runner, failure: Sighting, outcome: Outcome) -> str:
    name, options, message = runner.input.path.name, runner.options, failure.message.strip()[:300]
    if "relative import" in message:
        return (
            f"{name} has a relative import, which works only within its package, and we run it as `python {name}`. "
            "Make that import absolute."
        )
    if _is_environmental(failure, outcome):
        return (
            f"{name} cannot import what it needs in {options.python}: {message}. "
            "Install it there, or name another interpreter with --python."
        )
    if failure.name in _KILLS:
        cause = "went over its memory limit" if failure.name == OUT_OF_MEMORY else "was killed, most likely for memory"
        return f"{name} {cause}. Give a higher --memory; or, if that is the bug, --signature '{failure.name}'."
    if _concerns_tvm(failure, outcome):
        return (
            f"{name} fails in another way than --signature {options.signature}:\n{failure.describe()}\n"
            "If the failure that you mean comes behind this one, run --keep-going without --signature."
        )
    if failure.name == "SystemExit":
        return (
            f"{name} exits with {outcome.code}, but with no crash or exception, and we find nothing wrong in what TVM "
            "gave it. To reduce that, say what is interesting with --test."
        )
    when = "outside TVM" if outcome.record.steps or outcome.all(protocol.Loaded) else "before it reaches TVM"
    return (
        f"{name} raises its own error {when}: {failure.name}: {message}\n"
        "Fix that first, or name it with --signature to reduce it all the same."
    )
