"""The procedure that finds the first faulty step, on a simulated compiler."""

from dataclasses import dataclass

import pytest
from support.sightings import error
from support.simulation import LOGS, SimulatedRunner

from reducer.experiments import traces
from reducer.experiments.experiment import Experiment
from reducer.experiments.registry import KINDS
from reducer.experiments.table import Table
from reducer.findings import fault, symptom
from reducer.judging import outcome
from reducer.judging.case import Case
from reducer.judging.criterion import Criterion
from reducer.judging.judge import Judge
from reducer.judging.requirements import SameFault
from reducer.judging.verdict import Answer, Verdict
from reducer.probe import jobs, protocol
from reducer.probe.protocol import Checked, Work
from reducer.running.runner import RawRun, Setting
from strategies.changes.change import Aspect, ScriptChange
from strategies.core.script import Script
from strategies.graph import slices
from strategies.shared import record

BUILD = "import tvm\ntvm.compile(module)\n"
WITH_ONE_DISABLED = "import tvm\nwith tvm.transform.PassContext(disabled_pass=['B']):\n    tvm.compile(module)\n"


@dataclass
class Compiler(SimulatedRunner):
    """It converts `a`, `b` and `c`, and applies `A`, `B` and `C`. `fails` gets the names of the steps that had effect.

    A converter that `broken` names has effect until it is corrected, and any other until it is skipped.
    """

    broken: tuple = ()
    inside: str = ""  # the pass in which the error arises
    needs: tuple = ()  # pairs of a pass, and one without which it has nothing to do
    mends: str = ""  # a pass after which the module is well-formed again

    def run(self, text, setting, watch, *_):
        corrected = set(self.broken if protocol.EVERY in watch.correct else watch.correct) & set("abc")
        active = set("abcABC") - {watch.skip} - corrected - ({"B"} if "'B'" in text else set())
        active -= {later for later, earlier in self.needs if earlier not in active}
        events = [protocol.Stepped(record.Import(0)), protocol.Stepped(record.Build(1, 0))]
        for name in "abc":
            events.append(Checked(Work("converter", name), 0, "type" * (name in self.broken), f"`{name}` is wrong."))
        well_formed = True
        for name in (each for each in "ABC" if each != watch.skip and f"'{each}'" not in text):
            spoils = name in self.broken
            well_formed = name == self.mends or (well_formed and not spoils)
            events.append(Checked(Work("pass", name), 1, "well-formed" * spoils, "Bad.", name in active, well_formed))
        is_failing = self.fails(active)
        if is_failing:
            events.append(protocol.Raised("Error", "It broke", "", (("/lib/tvm/a.py", 1, "f"),), True, 1, self.inside))
        ending = jobs.Ending(int(is_failing), "", "It broke" * is_failing, 0.1)
        return RawRun(text, "/scratch", setting.mode != "command", ending, tuple((7, each) for each in events), LOGS)


def table_of(compiler, text=BUILD):
    first = outcome.read(compiler.run(text, Setting(), jobs.Watch()))
    judge = Judge(compiler, Criterion(first.failures[0]), first)
    return Table(Case.starting_at(Script(text), judge, first), text, judge.signature, KINDS)


def all_of(names):
    return lambda active: set(names) <= active


def any_of(names):
    return lambda active: bool(set(names) & active)


CASES = {
    "a wrong converter": (Compiler(all_of("b"), broken="b"), "b"),
    "a harmless one before it": (Compiler(all_of("c"), broken="ac"), "c"),
    "the first of two that each suffice": (Compiler(any_of("bc"), broken="bc"), "b"),
    "the first of two that are both needed": (Compiler(all_of("bc"), broken="bc"), "b"),
    "a wrong converter before a pass that fails": (Compiler(all_of("aC"), broken="a", inside="C"), "a"),
    "a wrong converter that the failure does not need": (Compiler(all_of("C"), broken="a", inside="C"), "C"),
    "a pass that leaves ill-formed IR": (Compiler(all_of("AC"), broken="A", inside="C"), "A"),
    "ill-formed IR that a later pass mends": (Compiler(all_of("AC"), broken="A", inside="C", mends="B"), "C"),
    "one suspect": (Compiler(all_of("B")), "B"),
    "a suspect that only feeds another": (Compiler(all_of("C"), needs=[("C", "A")]), "C"),
    "no suspect": (Compiler(lambda _: True), "codegen"),
    "a pass that is needed, and no suspect": (Compiler(lambda _: True, inside="C"), "C"),
}


@pytest.mark.parametrize(("compiler", "name"), CASES.values(), ids=CASES)
def test_the_fault(compiler, name):
    table = table_of(compiler)
    found = fault.of_repro(table)
    assert (found.work.name, found.suspects) == (name, ())
    assert {row for each in found.evidence for row in each.rows} <= set(table.all())


def test_several_suspects_are_listed_and_none_is_picked():
    found = fault.of_repro(table_of(Compiler(all_of("AC"))))
    assert (found.work, found.suspects) == (None, ("A", "C"))
    assert [row.change.name for row in found.evidence[-1].rows] == ["A", "C"]


def test_a_pass_that_the_input_fails_without_is_no_suspect():
    table = table_of(Compiler(lambda active: "B" not in active or "A" in active), WITH_ONE_DISABLED)
    reduced = Table(table.case.then(Script(BUILD), "drop_disabled_passes"), BUILD, table.signature, KINDS)
    assert fault.of_repro(reduced).work.name == "codegen"
    assert fault.of_repro(table_of(table.case.judge.runner)).work.name == "A"


def test_a_missing_operator_is_named_although_only_a_decomposition_has_it():
    run = outcome.Outcome(1, False, "", 0, events=(protocol.Decomposed(("add", "lgamma")),))
    failure = error("Unsupported function types ['lgamma.default']", operators=["mvlgamma"], stage="import")
    assert symptom.step_of(failure, run)[0] == Work("converter", "lgamma")


def test_a_verifier_is_never_the_fault():
    assert fault.of_repro(table_of(Compiler(lambda _: True, inside="VerifyMemory"))).work is None


def test_a_pass_that_does_too_little_is_shown_by_a_neighbour():
    found = fault.of_repro(table_of(Compiler(lambda active: "B" not in active), WITH_ONE_DISABLED))
    assert found.work == Work("pass", "B")
    assert [row.verdict.passes for row in found.evidence[0].rows] == [True, False]


def test_a_failure_on_the_code_of_one_operator_names_it():
    found = fault.of_repro(table_of(Compiler(all_of("b"))))
    assert (found.work.name, found.operator) == ("codegen", "b")


@pytest.mark.parametrize(("broken", "is_kept"), [("b", True), ("a", False)])
def test_a_candidate_has_to_keep_the_fault(broken, is_kept):
    judge = table_of(Compiler(lambda _: True, broken=broken)).case.judge.requiring(SameFault("converter", "b", "type"))
    assert judge.verdict(BUILD).is_same is is_kept


def test_the_first_cut_keeps_the_faulty_operator_and_then_what_follows_from_it():
    body = ["a = R.exp(x)", "b = R.abs(a)", "c = R.sin(a)", "d = R.cos(b)", "return (c, d)"]
    text = "@R.function\ndef main(x: R.Tensor((1,), 'float32')):\n" + "".join(f"    {line}\n" for line in body)
    facts = outcome.Facts(values={"main": dict.fromkeys("xabcd", outcome.Value((1,), "float32"))})
    kept = [
        [name for name in ("exp", "abs", "sin", "cos") if name in each.text]
        for each in slices.starting_at(Script(text, facts), "b")
    ]
    assert kept == [["abs"], ["abs", "cos"]]


@dataclass
class Folding(Compiler):
    """`B` has work only where a size is 1, and there it takes the trigger away."""

    def run(self, text, setting, watch, *_):
        is_folded = "(1,)" in text
        compiler = Compiler(lambda active: "B" not in active, inside=self.inside)
        compiler.needs = () if is_folded else (("B", "absent"),)
        return compiler.run(text, setting, watch)


@pytest.mark.parametrize(("inside", "name"), [("", "B"), ("VerifyMemory", "B"), ("C", "C")])
def test_a_pass_with_nothing_to_do_is_not_blamed_for_the_failure_of_another(inside, name, monkeypatch):
    text = BUILD.replace("module", "module((2,))")
    table = table_of(Folding(None, inside=inside), text)
    twin = Experiment("twin", ScriptChange(Aspect.TEXT, "", "", text.replace("2", "1")), Verdict(Answer.PASSES))
    monkeypatch.setattr(traces, "_neighbours", lambda _: [twin])
    assert fault.of_repro(table).work.name == name
