"""Real crashes, from the script to the bug report."""

import os
import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt
from support.commands import lines
from support.releases import python_with

pytestmark = pytest.mark.xdist_group("shared reductions")

PTX_DYNAMIC = ("ptx_dynamic_batch.py", "0.27", "--signature", "InjectPTXLDG32")
PTX_SEGFAULT = ("ptx_segv_llvm.py", "0.21", "--signature", "InjectPTXLDG32")
PTX_CUDA = pytest.param(("ptx_segv_cuda.py", "0.21"), marks=pytest.mark.exhaustive)
SHAPE_LOWER = ("vm_shape_lower.py", "0.27", "--signature", "VMShapeLower")
WRONG_RESULT = ("torch_wrong_result.py", "0.27")


def name(case):
    return case[0] if isinstance(case, tuple) else ""


def signature_of(place, script):
    place.write(script, "again.py")
    return place.reduce("--check", "-q", given="again.py").stdout.strip()


@pytest.mark.parametrize("case", [PTX_DYNAMIC, PTX_SEGFAULT, PTX_CUDA], ids=name)
def test_one_key_one_operator_and_the_pass_alone(reduced, case):
    place = reduced(*case)
    before, after = place.result["sizes"].values()
    assert min(before["config_keys"], before["disabled_passes"], before["model_operators"]) > 1
    assert (after["config_keys"], after["disabled_passes"], after["model_operators"]) == (1, 0, 1)
    assert "ldg32" in place.repro
    alone = place.read("repro_pass.py")
    assert len(lines(alone)) <= 15
    assert "torch" not in alone
    assert "InjectPTXLDG32" in signature_of(place, alone)


def test_a_pass_is_named_in_a_stripped_build(reduced):
    place = reduced(*SHAPE_LOWER)
    assert place.result["signature"]["pass"] == "VMShapeLower"
    assert place.result["sizes"]["after"]["ir_functions"] == 1
    assert place.result["sizes"]["after"]["tokens"] <= 80


def test_a_wrong_result_keeps_its_operator_reference_and_tolerances(reduced):
    place = reduced(*WRONG_RESULT)
    assert place.result["sizes"]["after"]["model_operators"] == 1
    assert all(part in place.repro for part in ("divisor_override", "model(*args)", "rtol=0.0001", "atol=1e-05"))


@pytest.mark.parametrize(
    ("case", "code", "output"),
    [
        (PTX_SEGFAULT, -11, "InjectPTXLDG32|PTXRewriter"),
        (SHAPE_LOWER, -11, "Segfault"),
        (WRONG_RESULT, 1, "Mismatched elements"),
    ],
    ids=name,
)
def test_the_script_in_the_report_fails_as_the_report_says(reduced, case, code, output):
    place = reduced(*case)
    report = place.read("issue.md")
    script = next(token.content for token in MarkdownIt().parse(report) if token.info == "python")
    plain = place.plain(script)
    assert plain.returncode == code
    assert re.search(output, plain.stderr)
    assert signature_of(place, script) == place.result["signature"]["summary"]
    assert (place.result["signature"]["pass"] or "Wrong result") in report.splitlines()[0]
    assert f"- TVM: `{case[1]}" in report
    assert str(place.temporary) not in report


def test_the_controls_are_true(reduced):
    place = reduced(*PTX_SEGFAULT)
    assert "| option `tir.ptx_ldg32` | passes |" in place.read("issue.md")
    assert place.plain(place.repro.replace('"tir.ptx_ldg32": 1', "")).returncode == 0
    assert "tir.noalias" in place.result["irrelevant_options"]


def test_the_regression_test_fails_while_the_bug_is_there(reduced):
    place = reduced(*SHAPE_LOWER)
    test = place.read("test_repro.py")
    place.write(test, "test_broken.py")
    place.write(test.replace(place.repro, "pass\n"), "test_fixed.py")
    process = place.spawn(place.python, "-m", "pytest", "-p", "no:cacheprovider", "test_broken.py", "test_fixed.py")
    assert "1 failed, 3 passed" in process.communicate()[0]


def test_the_page_opens_in_a_browser(reduced, tmp_path):
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if browser is None and not os.getenv("CI"):
        pytest.skip("Chromium is not installed")
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    flags = ["--headless", "--disable-gpu", "--no-first-run", f"--user-data-dir={tmp_path}", *offline]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    page = (reduced(*PTX_DYNAMIC).out / "report.html").as_uri()
    command = [browser, *flags, "--enable-logging=stderr", "--dump-dom", page]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert shown.stdout.count('<g class="survivor"') >= 1
    assert shown.stdout.count('<g class="operator"') > 10
    assert all(f'id="{part}"' in shown.stdout for part in ("repro", "before", "sizes", "controls"))
    assert "Uncaught" not in shown.stderr
    assert not re.search(r'(src|href)="(https?:)?//', shown.stdout)


@pytest.mark.exhaustive
def test_other_builds(reduced, bare_python):
    place = reduced(*SHAPE_LOWER, "--also-on", python_with("0.26"), "--also-on", bare_python)
    assert [each["verdict"] for each in place.result["also_on"]] == ["same failure", "cannot run there"]
    assert "| `0.26.0` | same failure |" in place.read("issue.md")
