"""Find the first step that goes wrong. The step in which the script stops is only the symptom.

The output of each step is put to the same checks, and the fault is the first that breaks one and that the symptom
depends on. Where no check breaks, steps are left out one by one. Every answer comes with the runs that show it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from reducer.experiments import skips, traces
from reducer.experiments.experiment import Evidence, Experiment
from reducer.experiments.table import Table
from reducer.findings import symptom
from reducer.judging.identity import is_verifier
from reducer.judging.outcome import Outcome
from reducer.judging.purposes import Purpose
from reducer.probe.protocol import EVERY, Checked, Converting, Work

LEGALIZE = "LegalizeOps"
_MOST_OPERATORS, _MOST_PASSES = 12, 60  # each costs a run


@dataclass(frozen=True)
class Fault:
    work: Work | None  # None where the runs do not single out a step
    evidence: tuple[Evidence, ...] = ()
    check: Checked | None = None  # the one that it breaks
    is_symptom: bool = False  # it is the step in which the script stops
    operator: str = ""  # of the model, where the step fails on the code of that one
    suspects: tuple[str, ...] = ()
    right_kernels: tuple[str, ...] = ()  # of a wrong result: the operators of Relax that were seen to be right


def of_repro(table: Table) -> Fault:
    """Go through the whole procedure, which takes many runs and so is for a small script."""
    return table.once("fault", lambda: _find(table))


def _find(table: Table) -> Fault:
    run = table.inspected or table.case.judge.latest_outcome(table.case.script.text)
    if run is None or table.signature.kind == "test":
        return Fault(None)
    row = table.noted("check", "Check the output of each step.", run)
    work, sentence = symptom.step_of(table.signature, run)
    own = Fault(work, (Evidence(sentence, (row,)),) if sentence else (), is_symptom=True)
    if table.signature.kind == "hang" or table.signature.is_unjudged:
        return own
    if found := _wrong_values(table, run) if table.signature.comparison else first_broken_step(table, run):
        return found
    found = _optional_pass(table, own)
    if found is None and (left := _left_unlegalized(table, run, row) or _idle_pass(table, run)):
        found = _on_operator(table, run, left)
    return found or _suspects(table, run, own) or _on_operator(table, run, own)


def _steps(table: Table, run: Outcome) -> list[Checked]:
    """Return the checks on the way to the failure. A script may build other modules too."""
    failure = table.case.judge.failure(run) or table.signature
    chain = {step.id for step in run.record.chain(failure.last_step)}
    return [each for each in run.all(Checked) if each.step in chain]


def first_broken_step(table: Table, run: Outcome) -> Fault | None:
    """Return the first step of a checked run that breaks a check, and that the failure depends on."""
    steps = _steps(table, run)
    if found := _broken_converter(table, run, steps):
        return found
    row = table.noted("check", "Check the output of each step.", run)
    for index, step in enumerate(steps):
        # Lowering passes through states that the verifier rejects. One that a later pass mends is no fault.
        is_mended = step.broken == "well-formed" and any(each.well_formed for each in steps[index:])
        if not step.broken or is_mended or step.work.kind == "converter":
            continue
        seen = Evidence(step.finding, (row,))
        if step.work.kind == "call":  # nothing can stand in for the function that makes the first module
            return Fault(step.work, (seen,), step)
        if (skipped := skips.of_step(table, step.work)).verdict.passes:
            return Fault(step.work, (seen, Evidence("Without that step the script passes.", (skipped,))), step)
    return None


@dataclass(frozen=True)
class _Correction:
    row: Experiment
    first_nodes: list[Checked]  # for each operator, the first node that broke a check
    stays: bool  # the symptom is still there
    is_gone: bool  # it is not, and the script gets at least as far


def _corrected(table: Table, run: Outcome, operators: tuple[str, ...]) -> _Correction:
    judge = table.case.judge
    outcome = judge.corrected(table.case.script.text, operators)
    first: dict[str, Checked] = {}
    for each in outcome.all(Checked):
        if each.broken and each.work.kind == "converter":
            first.setdefault(each.work.name, each)
    which = "" if operators == (EVERY,) else f" of {_listed(operators)}"
    row = table.noted("correction", f"Compute each node{which} that breaks a check outside TVM.", outcome)
    # A failure that comes earlier is one of our own making, and says nothing.
    is_as_far = row.verdict.passes or (bool(outcome.failures) and _progress(outcome) >= _progress(run))
    stays = judge.criterion.shows_symptom(outcome)
    return _Correction(row, list(first.values()), stays, is_as_far and not stays)


def _progress(run: Outcome) -> tuple[int, int, int]:
    passes = [each for each in run.all(Checked) if each.work.kind == "pass"]
    return len(run.record.steps), len(run.all(Converting)), len(passes)


def _broken_converter(table: Table, run: Outcome, steps: list[Checked]) -> Fault | None:
    """Correct every faulty node at once, which also spares the nodes that only inherit a fault."""
    nodes = [each for each in steps if each.work.kind == "converter"]
    needs_values = table.signature.comparison or table.signature.stage == "run"
    if not any(each.broken or needs_values for each in nodes):
        return None
    every = _corrected(table, run, (EVERY,))
    if not every.is_gone or not every.first_nodes:
        return None
    names = tuple(each.work.name for each in every.first_nodes)
    gone = Evidence(
        f"The failure goes away when the original framework computes {_listed(names)} instead of TVM.", (every.row,)
    )
    for node in every.first_nodes[:_MOST_OPERATORS]:
        evidence = (Evidence(node.finding, (every.row,)), gone)
        if len(names) == 1:
            return Fault(node.work, evidence, node)
        others = _corrected(table, run, tuple(name for name in names if name != node.work.name))
        if others.stays:
            stays = Evidence(f"It stays where only `{node.work.name}` is left to TVM.", (others.row,))
            return Fault(node.work, (*evidence, stays), node)
    first = every.first_nodes[0]  # it takes all of them together
    return Fault(first.work, (Evidence(first.finding, (every.row,)), gone), first)


def _wrong_values(table: Table, run: Outcome) -> Fault | None:
    """Return the pass, primitive or kernel that changes the values. The runs of its input and output are the proof."""
    judge = table.case.judge
    compared = judge.reproduce(table.case.script.text, judge.watching(Purpose.CHECK_VALUES))
    if compared is None:
        return first_broken_step(table, run)
    row = table.noted("check", "Build and run the module between its steps, and each of its operators alone.", compared)
    step = next((each for each in compared.all(Checked) if each.broken == "values"), None)
    found = Fault(step.work, (Evidence(step.finding, (row,)),), step) if step else None
    if step and step.work.kind != "legalization":
        return found
    earlier = first_broken_step(table, run)
    if earlier is None or earlier.check is None or earlier.check.broken != "values":
        return earlier or found
    # A node's values are those of its kernels, so its converter is at fault only where they are right.
    if found:
        return replace(found, evidence=(*found.evidence, *earlier.evidence[1:]), operator=earlier.check.work.name)
    right = tuple(each.work.name for each in compared.all(Checked) if each.work.kind == "legalization")
    return replace(earlier, right_kernels=right)


def _optional_pass(table: Table, own: Fault) -> Fault | None:
    """A pass that the script can do without has no right to fail on a module that the other passes accept."""
    if own.work is None or own.work.kind != "pass" or own.work.name == LEGALIZE:  # which no build can do without
        return None
    skipped = skips.of_step(table, own.work)
    if not skipped.verdict.passes:
        return None
    return replace(own, evidence=(*own.evidence, Evidence("Without that pass the script passes.", (skipped,))))


def _changing_passes(steps: list[Checked]) -> list[Work]:
    return list(dict.fromkeys(each.work for each in steps if each.work.kind == "pass" and each.changed))


def _left_unlegalized(table: Table, run: Outcome, row: Experiment) -> Fault | None:
    """The code generator names an operator that it has no code for. Return the pass that left it that way.

    No pass can be skipped to show that, since the trouble is a pass that does too little.
    """
    named = table.signature.identity.wording.operators
    passes = [each for each in _steps(table, run) if each.work.kind == "pass"]
    last = max((index for index, each in enumerate(passes) if each.work.name == LEGALIZE), default=None)
    if last is None or len(named) != 1 or table.signature.running_pass or table.signature.stage != "build":
        return None
    (operator,) = named
    having = [each for each in passes[last:] if operator in each.operators]
    ready = [each for each in having if each.operators[operator]]
    if not having or having[-1] is not passes[-1] or not (ready or having[0] is passes[last]):
        return None
    sentence = f"`{operator}` is still in the module after `{LEGALIZE}`, and the code generator cannot emit it."
    if ready and ready[0] is not passes[last]:
        sentence = (
            f"Only after `{ready[0].work.name}` is there a `{operator}` whose operands have known shapes. "
            f"`{LEGALIZE}` has run by then, and the code generator cannot emit that operator."
        )
    return Fault((ready or passes[last:])[0].work, (Evidence(sentence, (row,)),))


def _idle_pass(table: Table, run: Outcome) -> Fault | None:
    """Return a pass that leaves the module as it is, and without which a passing neighbour fails in the same way.

    Only a verifier or a code generator relies on such a pass to have removed something. Where another pass fails, the
    idle one may merely have optimised the trigger out of the neighbour, so it counts only if it does not run at all.
    """
    failing = table.signature.running_pass
    may_have_run = not failing or is_verifier(failing)
    traced = traces.traces_of(table)
    steps = _steps(table, run)
    if traced is None or not _changing_passes(steps):
        return None
    for neighbour in traced.passing:
        theirs = neighbour.outcome.all(Checked)
        last = max((index for index, each in enumerate(theirs) if each.work == steps[-1].work), default=0)
        for work in _changing_passes(theirs[: last + 1]):
            has_run = any(each.work == work for each in steps)
            if work in _changing_passes(steps) or (has_run and not may_have_run):
                continue
            skipped = skips.of_step(table, work, neighbour.row)
            if skipped.verdict.is_same:
                does = "changes nothing in" if has_run else "does not run on"
                sentence = f"`{work.name}` {does} this module. A similar script works only as long as that pass runs."
                return Fault(work, (Evidence(sentence, (neighbour.row, skipped)),))
    return None


def _suspects(table: Table, run: Outcome, own: Fault) -> Fault | None:
    """Skip each earlier pass that has changed the module."""
    passes = _changing_passes(_steps(table, run))[-_MOST_PASSES:]
    rows = table.each(lambda work: skips.of_step(table, work), passes)
    curing = {work: row for work, row in zip(passes, rows) if row.verdict.passes and work != own.work}
    # A small script may reach the failure by another road than the user's does.
    of_the_input = table.each(lambda work: skips.in_the_input(table, work), curing)
    curing = {work: curing[work] for work, row in zip(curing, of_the_input) if not row.verdict.is_same}
    if not curing:
        return None
    names = tuple(work.name for work in curing)
    if len(curing) == 1:
        sentence = f"The script passes without `{names[0]}`, the only suspect among {len(rows)} skipped passes."
        return Fault(next(iter(curing)), (*own.evidence, Evidence(sentence, (*rows, *of_the_input))))
    evidence = (
        *own.evidence,
        Evidence(f"The script passes without any one of {_listed(names)}.", tuple(curing.values())),
    )
    if found := _last_through_all(table, list(curing)):
        return replace(found, evidence=(*evidence, *found.evidence))
    return Fault(None, evidence, suspects=names)


def _last_through_all(table: Table, suspects: list[Work]) -> Fault | None:
    """Return the last suspect, if to skip any other only leaves that one with nothing to do."""
    judge, rows = table.case.judge, []
    for work in suspects[:-1]:
        outcome = judge.run(table.case.script.text, judge.watching(Purpose.CHECK_STEPS, skip=work.name))
        rows.append(table.noted("check", f"Skip the pass `{work.name}`, and check the output of each step.", outcome))
        if not rows[-1].verdict.passes or suspects[-1] in _changing_passes(outcome.all(Checked)):
            return None
    sentence = f"Skipping another of them only leaves `{suspects[-1].name}` with nothing to change."
    return Fault(suspects[-1], (Evidence(sentence, tuple(rows)),))


def _on_operator(table: Table, run: Outcome, fault: Fault) -> Fault:
    """Add the one operator of the model on whose code the step fails, if there is such a one."""
    converters = list(dict.fromkeys(each.work for each in _steps(table, run) if each.work.kind == "converter"))
    if table.signature.stage == "import" or not converters:
        return fault
    rows = table.each(lambda work: skips.of_step(table, work), converters[-_MOST_OPERATORS:])
    curing = [row for row in rows if row.verdict.passes]
    names = tuple(row.change.name for row in curing)
    if curing:
        which = _listed(names) if len(names) == 1 else f"any one of {_listed(names)}"
        evidence = Evidence(
            f"The script passes when the original framework computes {which} instead of TVM.", tuple(curing)
        )
        fault = replace(fault, evidence=(*fault.evidence, evidence))
    if len(names) != 1:  # the importer may have decomposed the model's only operator into many
        names = tuple(set(run.operators) - {"Constant", "getitem"})
    return replace(fault, operator=names[0]) if len(names) == 1 else fault


def _listed(names: tuple[str, ...]) -> str:
    quoted = [f"`{name}`" for name in names]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), quoted[-1]]))
