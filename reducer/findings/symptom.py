"""Name the step in which a script stops, or whose result it checks."""

from __future__ import annotations

from reducer.judging import messages
from reducer.judging.identity import is_verifier
from reducer.judging.outcome import Outcome
from reducer.judging.sighting import Sighting
from reducer.probe.protocol import Checked, Converting, Decomposed, Work
from strategies.shared import record

_STAGES = {"build": "codegen", "export": "codegen", "run": "run", "print": "print", "import": "import"}


def step_of(failure: Sighting, run: Outcome) -> tuple[Work | None, str]:
    """Return the step, with a sentence that says what is seen of it."""
    if failure.is_unjudged:
        return _checked_step(run), ""
    if failure.breach:
        return _step_of_a_breach(failure.breach, run), ""
    if failure.stage == "import":
        return _converter(failure, run)
    steps = run.record.chain(failure.step)
    if steps and isinstance(steps[-1], record.Primitive):
        return Work("primitive", steps[-1].function), f"The failure is inside the primitive `{steps[-1].function}`."
    if is_verifier(failure.running_pass):
        return None, f"`{failure.running_pass}` rejects what an earlier step has made."
    if failure.running_pass[:1].isupper() or "." in failure.running_pass:  # any other only holds passes
        return Work("pass", failure.running_pass), f"The failure is inside `{failure.running_pass}`."
    if failure.stage in _STAGES and not failure.running_pass:
        return Work("stage", _STAGES[failure.stage]), ""
    called = [frame.function for frame in failure.stack if frame.in_tvm and frame.is_python]
    if called and not failure.stage and called[-1].isidentifier() and not called[-1].startswith("_"):
        return Work("call", called[-1]), f"The failure is inside the script's call of `{called[-1]}`."
    return None, ""


def unfinished_node(run: Outcome) -> Converting | None:
    """Return the node that the importer was converting when the run ended."""
    last = next((each for each in reversed(run.events) if isinstance(each, Converting | Checked)), None)
    return last if isinstance(last, Converting) else None


def _converter(failure: Sighting, run: Outcome) -> tuple[Work, str]:
    """An importer also fails on inputs and weights, and then no operator is to blame."""
    node = unfinished_node(run)
    decomposed = {name for event in run.all(Decomposed) for name in event.names}
    named = sorted(messages.operators(failure.message, failure.vocabulary | decomposed))
    operator = node.operator if node else failure.operator or (named[0] if len(named) == 1 else "")
    if operator:
        return Work("converter", operator), f"The importer fails on `{operator}`."
    if named:
        return Work("stage", "import"), f"The importer fails, and names {', '.join(f'`{each}`' for each in named)}."
    sentence = "The importer fails outside the conversion of any operator, as it may on a model's inputs or weights."
    return Work("stage", "import"), sentence


def _step_of_a_breach(breach: record.Breach, run: Outcome) -> Work | None:
    """Where two routes give different modules, nothing says which of them is wrong."""
    if breach.rule != "same structure":
        return Work("pass", breach.guilty) if breach.guilty else Work("stage", "import")
    is_printed = any(isinstance(step, record.Reparse) for step in run.record.chain(breach.step))
    return Work("stage", "print") if is_printed and not breach.guilty else None


def _checked_step(run: Outcome) -> Work | None:
    """A script's own check is about what its last step gave."""
    steps = run.record.chain(max(run.record.steps, default=None))
    if not steps:
        return None
    if isinstance(steps[0], record.Import):
        return Work("stage", "import")
    if isinstance(steps[-1], record.Primitive):
        return Work("primitive", steps[-1].function)
    passes = [each.work for each in run.all(Checked) if each.work.kind == "pass" and each.step == steps[-1].id]
    if isinstance(steps[-1], record.Passes) and passes:
        return passes[-1]
    return Work("stage", _STAGES[steps[-1].kind]) if steps[-1].kind in _STAGES else None
