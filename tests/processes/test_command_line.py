"""Exit codes, messages and outputs, with crashes that need no TVM."""

import json
import os
import pty
import subprocess
import sys

import pytest
from support.commands import NOISY_SEGFAULT, SEGFAULT, lines

import reducer


def test_a_reduction(place):
    given = place.write(NOISY_SEGFAULT)
    before = given.read_bytes()
    done = place.reduce()
    assert lines(place.repro) == lines(SEGFAULT)
    assert given.read_bytes() == before
    assert {"format": 1, "status": "reduced", "verified": True, "forked": True}.items() <= place.result.items()
    assert place.result["sizes"]["after"]["tokens"] == 8
    assert place.repro in done.stdout
    assert "out/issue.md" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr
    assert not list(place.temporary.iterdir())
    place.assert_nothing_is_left()


def test_a_candidate_that_crashes_in_another_way_is_rejected_and_kept(place):
    place.write("""
        import ctypes, os
        steps = [os.abort]
        steps.insert(0, lambda: ctypes.string_at(0))
        steps[0]()
    """)
    done = place.reduce()
    assert place.plain(place.repro).returncode == -11
    (other,) = place.result["other_failures"]
    assert "SIGABRT" in other["signature"]
    assert place.plain(place.read(other["script"])).returncode == -6
    assert "other-failures/" in done.stdout


@pytest.mark.parametrize(
    ("script", "arguments", "code", "message"),
    [
        ("print('fine')", [], 1, "passes under"),
        (SEGFAULT, ["-s", "InjectPTXLDG32"], 1, "another way than --signature InjectPTXLDG32:\nfailure:      SIGSEGV"),
        (f"print('Needle')  # Needle\n{SEGFAULT}", ["-s", "Needle"], 1, "another way"),
        ("import tvm", [], 1, "No module named 'tvm'"),
        ("1 / 0", [], 1, "its own error before it reaches TVM: ZeroDivisionError"),
        ("raise SystemExit(3)", [], 1, "exits with 3"),
        ("x = 1\ndef", [], 2, "line 2: syntax error"),
        (SEGFAULT, ["--timeout", "0"], 2, "--timeout must be"),
        (SEGFAULT, ["--memory", "lots"], 2, "--memory lots"),
        (SEGFAULT, ["--only", "magic"], 2, "no axis 'magic'"),
        (SEGFAULT, ["--python", "/no/such/python"], 2, "no such program"),
        (SEGFAULT, ["--python", "false"], 1, "did not start"),
        (SEGFAULT, ["--frobnicate"], 2, "--frobnicate"),
        (SEGFAULT, ["-o", "crash.py"], 2, "it is a file"),
        (SEGFAULT, ["missing.py"], 2, "no such file"),
    ],
)
def test_refusals(place, script, arguments, code, message):
    place.write(script)
    assert message in place.reduce(*arguments, code=code).stderr
    assert not place.out.exists()


def test_check_prints_the_signature_and_writes_nothing(place):
    place.write("import os\nos.abort()")
    assert "SIGABRT" in place.reduce("--check").stdout
    assert json.loads(place.reduce("--check", "--json").stdout)["signature"]["name"] == "SIGABRT"
    assert not place.out.exists()


def test_quiet_json_and_verbose(place):
    place.write(NOISY_SEGFAULT)
    quiet = place.reduce("-q")
    assert (quiet.stdout, quiet.stderr) == ("out/repro.py\n", "")
    assert json.loads(place.reduce("--json").stdout) == {**place.result, "folder": "out"}
    assert "delete_prints: " in place.reduce("-v").stderr


@pytest.mark.parametrize("colour", [True, False])
def test_a_terminal_gets_a_live_display_and_colour_unless_refused(place, colour):
    place.write(f"import time\ntime.sleep(0.3)\n{NOISY_SEGFAULT}")
    place.environment |= {"TERM": "xterm", "NO_COLOR": "" if colour else "1"}
    ours, theirs = pty.openpty()
    process = place.start(stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as screen, pytest.raises(OSError, match="Input/output"):
        while True:
            shown += screen.read(4096)
    assert process.wait() == 0
    assert all(part in shown for part in (b"SIGSEGV", b"[python]", b"tokens", b"/s)"))
    assert (b"31m" in shown) is colour


def test_help_has_examples_and_loads_nothing_slow():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "reducer", "--help"], capture_output=True, text=True
    )
    assert all(
        each in done.stdout for each in ("reduce crash.py", "reduce model.onnx --keep-going", "reduce fuzz-out/")
    )
    assert not {"networkx", "loguru", "jinja2", "strategies"} & set(done.stderr.split())
    version = subprocess.check_output([sys.executable, "-m", "reducer", "--version"], text=True)
    assert version == f"tvm-reduce {reducer.__version__}\n"


def test_only_and_skip_leave_the_other_axes_alone(place):
    place.write(NOISY_SEGFAULT)
    place.reduce("--skip", "python")
    assert place.result["sizes"]["after"]["tokens"] == place.result["sizes"]["before"]["tokens"]


def test_the_api(place, capfd):
    reduced = reducer.reduce_file(place.write(NOISY_SEGFAULT), output=place.out, python=place.python)
    assert (reduced.script, reduced.finished, reduced.tokens_after) == (place.repro, True, 8)
    with pytest.raises(reducer.NothingToReduceError):
        reducer.reduce_file(place.write("pass"), output=place.out, python=place.python)
    assert capfd.readouterr() == ("", "")


def test_an_interestingness_test_by_c_reduces_convention(place):
    place.write("import json\nfirst = 1\nprint(json.dumps(first))\nneedle = 'kept'\n", "my case.py")
    place.write('#!/bin/sh\ngrep -q needle "my case.py" && grep -q kept "$1"\n', "interesting.sh").chmod(0o755)
    place.reduce("--test", "./interesting.sh", given="my case.py")
    assert place.repro == 'needle = "kept"\n'
    assert "exits with 1 on the input" in place.reduce("--test", "false", given="my case.py", code=1).stderr


@pytest.mark.parametrize(
    "test", ["cat | grep -q needle", "! grep -L needle | grep -q .", "! grep -qx absent && cat $1 | grep -q needle"]
)
def test_an_interestingness_test_is_any_shell_command_and_gets_stdin(place, test):
    place.write("first = 1\nneedle = 2\n")
    place.reduce("--test", test)
    assert place.repro == "needle = 1\n"


@pytest.mark.parametrize("system", ["sys.platform = 'darwin'", "platform.libc_ver = lambda: ('', '')"])
def test_another_system_gets_one_line(place, system):
    place.write(SEGFAULT)
    place.patch(f"import loguru, platform, sys, typer\n{system}\nsys.modules['fcntl'] = None")
    (line,) = place.reduce(code=1).stderr.splitlines()
    assert "needs Linux with glibc" in line


def test_a_test_gets_the_candidate_however_it_spells_the_input(place):
    place.write(NOISY_SEGFAULT)
    place.reduce("--test", "grep -q string_at ./crash.py")
    assert "string_at" in place.repro and "print" not in place.repro
    original = f"cat {place.folder}/crash.py | grep -q string_at"
    assert "on an empty script too" in place.reduce("--test", original, code=1).stderr


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("from . import helpers", "has a relative import"),
        ("size = int(input())", "reads its standard input"),
        ("import json, sys\njson.load(sys.stdin)", "reads its standard input"),
        ("import sys\nfor line in sys.stdin:\n    crash(line)", "reads its standard input"),
    ],
)
def test_a_refusal_names_the_true_cause(place, script, message):
    place.write(script)
    assert message in place.reduce(code=1).stderr


def test_an_os_error_costs_only_its_finding(place):
    place.write(NOISY_SEGFAULT)
    place.patch("import reducer.findings.environment as found\nfound.describe = lambda *_: open('/no/such/file')")
    place.reduce(degraded=["describing the environment"])
    assert "/no/such/file" in place.result["degraded"][0]["why"]
    assert place.repro in place.read("issue.md")


def test_another_build_is_judged_by_the_test_too(place, tmp_path):
    place.write("import os\nprint(1)\nprint(os.environ.get('ANSWER', 'wrong'))")
    builds = {"fixed": "ANSWER=right", "same": ""}
    for name, setting in builds.items():
        place.write(f'#!/bin/sh\n{setting} exec {place.python} "$@"', name).chmod(0o755)
    others = [word for name in builds for word in ("--also-on", place.folder / name)]
    place.reduce("--test", f"grep -q ANSWER $1 && {place.python} $1 | grep -qx wrong", *others)
    assert [each["verdict"] for each in place.result["also_on"]] == ["passes", "same failure"]
    place.reduce("--test", "grep -q ANSWER", *others[:2])
    assert place.result["also_on"][0]["verdict"] == "cannot run there"


def test_a_variable_of_the_environment_may_hold_any_bytes(place):
    place.environment["PLACE"] = place.environment[os.fsdecode(b"N\xe9")] = os.fsdecode(b"caf\xe9")
    place.environment["PYTHONIOENCODING"] = "utf-8:strict"
    place.write("import os\nprint(1)\nraise OSError('no ' + os.environ['PLACE'])")
    assert "OSError" in place.reduce("--check", "-s", "OSError").stdout
    place.reduce("-s", "OSError")
    assert "print" not in place.repro


@pytest.mark.parametrize("batch", [False, True])
def test_bytes_that_are_not_utf8_may_be_in_names_arguments_and_messages(place, batch):
    odd = os.fsdecode(b"caf\xe9")
    script = "import os, sys\nprint(1)\nraise KeyError if sys.argv[1].isascii() else OSError('no ' + sys.argv[1])"
    place.write(script, f"{odd}/{odd}.py")
    out = place.folder / f"{odd}.out"
    place.reduce("-o", out, "-s", "OSError", "--", odd, given=odd if batch else f"{odd}/{odd}.py")
    (result,) = out.rglob("result.json")
    assert json.loads(result.read_text())["degraded"] == []
    assert "print" not in result.with_name("repro.py").read_text()
