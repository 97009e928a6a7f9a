"""How a batch groups, ranks and budgets its bugs, and what it calls known."""

import html
from dataclasses import replace
from pathlib import Path

import pytest
from support.sightings import error

from reducer.batch import discovery, sites
from reducer.batch.ledger import Ledger
from reducer.batch.summary import summarise
from reducer.batch.tasks import Attempt, Triage
from reducer.findings import refusal
from reducer.judging.frames import Frame
from reducer.judging.likeness import Relation, is_same_failure
from reducer.judging.sighting import Sighting
from reducer.probe.model import traits_of
from reducer.result import Filing
from reducer.storage.folder import OutputFolder
from strategies.changes.ingredients import traits_among
from strategies.shared.record import Comparison

WRONG = Sighting.of_comparison(Comparison("assert_allclose", "", "values", culprit="add"), audited=True)


@pytest.fixture
def folder(tmp_path):
    with OutputFolder(tmp_path / "out") as opened:
        opened.start_afresh()
        yield opened


def attempt(signature, repro, /, kind="bug", ingredients=(), is_public=True, **cause):
    cause = {"kind": kind, "stage": "import", "name": None, "check": None, **cause}
    return Attempt("", True, repro, ingredients, signature, cause, Filing(f"<b>{repro}", is_public=is_public))


def summary_of(ledger):
    return summarise(ledger, dict.fromkeys(ledger.triaged, Path()), set(), {}, [], reduces=True)


def test_one_fault_is_one_bucket_whatever_its_symptoms_and_that_is_saved(folder):
    ledger = Ledger(folder)
    for name, message, fault in (("a", "x broke", "div: type"), ("b", "no such y", "div: type"), ("c", "x broke", "")):
        ledger.add_verdict(name, "", 0, Triage(error(message), fault=fault))
    assert Ledger(folder).members("abc") == {0: ["a", "b"], 1: ["c"]}


def test_two_bugs_of_one_operator_stay_apart(folder):
    ledger = Ledger(folder)
    for name, traits in (("a", ("add(alpha)",)), ("b", ("add(int)",))):
        ledger.add_verdict(name, "", 0, Triage(WRONG, ingredients=traits, fault="add: values"))
    ledger.split(0, ["b"])
    for number, (name, traits) in enumerate((("a", ("add(alpha)",)), ("b", ("add(int)",)))):
        ledger.add_attempt(
            name, ledger.folder_of(number), attempt(WRONG, name, "bug", traits, name="add", check="values")
        )
    assert [each.inputs for each in summary_of(Ledger(folder)).buckets] == [["a"], ["b"]]


def test_a_bucket_that_is_merged_after_its_reduction_is_named(folder):
    ledger = Ledger(folder)
    for number, message in enumerate(("no asinh", "no acosh")):
        ledger.add_verdict(message, "", 0, Triage(error(message)))
        ledger.add_attempt(message, ledger.folder_of(number), attempt(error(message), "same()"))
    (bucket,) = summary_of(ledger).buckets
    assert any(fact.startswith(ledger.folder_of(1)) for fact in bucket.facts())


def test_traits_leave_out_what_a_repro_would_simplify():
    traits = traits_of("add", ["alpha"], ["uint8", "float32"]) | traits_of("addmm", ["beta"], [])
    assert traits_among(traits, "LegalizeOps of add") == {"add(alpha)", "add(int)"}


def test_the_list_is_in_the_order_of_the_classes_and_shows_only_public_repros(folder):
    ledger = Ledger(folder)
    results = {
        "unfinished": (error("late"), None),
        "refusal": (error("call me later"), {"kind": "refused"}),
        "missing feature": (error("no converter"), {"kind": "unsupported"}),
        "crash": (error("it broke"), {"is_public": False}),
        "miscompile": (WRONG, {}),
    }
    for number, (name, (signature, options)) in enumerate(results.items()):
        ledger.add_verdict(name, "", 0, Triage(signature))
        if options is not None:
            ledger.add_attempt(name, ledger.folder_of(number), attempt(signature, f"{name}()", **options))
    summary = summary_of(ledger)
    assert [each["class"] for each in summary.to_json()["buckets"]] == list(results)[::-1]
    assert summary.buckets[-1].not_ready_because == "it has not been reduced"
    summary.save(folder)
    page = (folder.path / "index.html").read_text()
    assert "<pre>miscompile()</pre>" in page and "<pre>crash()" not in page
    assert html.escape("<b>miscompile()") in page


def test_time_goes_by_weight_and_is_not_spread_too_thin():
    orders = [sites.Order("", Path(), Path(), WRONG, weight=weight) for weight in (6, 2, 2)]
    assert sites.share_of(orders, 1000, lanes=1) == 600
    assert sites.share_of(orders[1:], 900, lanes=1) == 450  # the first has left 500 s unused
    assert sites.share_of(orders * 20, 100, lanes=1) == 90


@pytest.mark.parametrize(
    ("message", "file", "kind", "is_own"),
    [
        ("Check failed: (x) is false: VectorizeLoop before LiftStorageAlloc", "storage_rewrite.cc", "exception", True),
        ("Check failed: a == 0 (2 vs. 0) : only works on opaque blocks", "storage_rewrite.cc", "exception", True),
        ("Check failed: (!op->init.has_value()) is false:", "storage_rewrite.cc", "exception", False),
        ("Expected a tensor, but got a tuple", "block_builder.cc", "exception", False),
        ("VectorizeLoop before LiftStorageAlloc", "storage_rewrite.cc", "signal", False),
    ],
)
def test_a_refusal_is_in_the_words_of_the_pass(message, file, kind, is_own):
    failure = error(message, kind=kind, running_pass="tirx.StorageRewrite")
    failure = replace(failure, stack=(Frame(f"/project/src/tirx/{file}", 12, "Mutate"),))
    assert refusal.is_in_its_own_words(failure, "StorageRewrite") is is_own


def test_an_internal_assertion_is_no_missing_feature():
    assert error("Conv only supports NCHW").is_declined
    assert not error("Check failed: (ndim == 4) is false: Conv only supports NCHW").is_declined


def test_two_bare_assertions_are_two_failures():
    first = replace(error("", name="AssertionError", digest="1"), frozen=("assert proves(x)",))
    assert is_same_failure(first, replace(first, identity=replace(first.identity, digest="2")), Relation.OTHER_INPUT)
    assert not is_same_failure(first, replace(first, frozen=("assert 'a' in source",)), Relation.OTHER_INPUT)


def test_a_pickled_model_is_found_in_a_folder_of_any_name(tmp_path):
    (tmp_path / "0017").mkdir()
    (tmp_path / "0017" / "model.pth").write_bytes(b"x")
    assert list(discovery.find([tmp_path], tmp_path / "out")) == ["0017/model.pth"]
