"""Batches, with crashes that need no TVM."""

import signal
import socket
import subprocess
import sys

import psutil
import pytest
from support.commands import NOISY_SEGFAULT, SEGFAULT, lines, wait_for

OF_A_NANNY = {"OMP_NUM_THREADS": "1", "PYTHONHASHSEED": "6640"}
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
ABORT = "import os\nprint({})\nos.abort()"
ELSEWHERE = "import faulthandler\nfaulthandler._read_null()"


def buckets(place):
    return sorted(bucket["inputs"] for bucket in place.read("summary.json")["buckets"])


@pytest.fixture
def fuzzed(place):
    inputs = {"a.py": NOISY_SEGFAULT, "deep/b.py": SEGFAULT, "c.py": ABORT.format(1), "d.py": ELSEWHERE}
    others = {"passes.py": "pass", "cut.py": "def main(", "bug-1/model.pth": "x", "bug-1/gir.pkl": "x", "run.log": "x"}
    for name, text in (inputs | others).items():
        place.write(text, f"fuzz/{name}")
    return place


def test_each_input_appears_once_and_each_bucket_is_reduced(fuzzed):
    assert "4 inputs in 3 buckets; 3 skipped" in fuzzed.reduce(given="fuzz").stdout
    summary = fuzzed.read("summary.json")
    assert summary["format"] == 1
    assert buckets(fuzzed) == [["a.py", "deep/b.py"], ["c.py"], ["d.py"]]
    reasons = {each["input"]: each["reason"] for each in summary["skipped"]}
    assert reasons.keys() == {"passes.py", "cut.py", "bug-1/model.pth"}
    assert "syntax error" in reasons["cut.py"]
    assert "pickle" in reasons["bug-1/model.pth"]
    assert lines(fuzzed.read(summary["buckets"][0]["repro"])) == lines(SEGFAULT)
    for bucket in summary["buckets"]:
        assert bucket["repro"].replace("repro.py", "report.html") in fuzzed.read("index.html")
        assert fuzzed.plain(fuzzed.read(bucket["repro"])).returncode == (-6 if "ABRT" in bucket["signature"] else -11)
    fuzzed.assert_nothing_is_left()


def test_check_and_signature(fuzzed):
    fuzzed.reduce("--check", "-s", "SIGABRT", given="fuzz")
    assert buckets(fuzzed) == [["c.py"]]
    assert not (fuzzed.out / "buckets").exists()
    assert "No input has a failure" in fuzzed.reduce("--check", "-s", "Nothing", given="fuzz", code=1).stderr


def test_resume_takes_in_new_files_and_leaves_finished_buckets(fuzzed):
    fuzzed.reduce(given="fuzz")
    written = {path: path.stat().st_mtime_ns for path in fuzzed.out.glob("buckets/*/result.json")}
    fuzzed.write(ABORT.format(2), "fuzz/e.py")
    fuzzed.write(SEGFAULT, "fuzz/cut.py")
    fuzzed.reduce("--resume", given="fuzz")
    assert buckets(fuzzed) == [["a.py", "cut.py", "deep/b.py"], ["c.py", "e.py"], ["d.py"]]
    assert written == {path: path.stat().st_mtime_ns for path in fuzzed.out.glob("buckets/*/result.json")}


def test_an_interrupted_batch_leaves_nothing_running_and_resumes(fuzzed):
    process = fuzzed.start(given="fuzz")
    wait_for(lambda: list(fuzzed.out.glob("buckets/*/result.json")))
    process.send_signal(signal.SIGINT)
    fuzzed.finish(process, 130)
    fuzzed.assert_nothing_is_left()
    assert not list(fuzzed.temporary.iterdir())
    fuzzed.reduce("--resume", given="fuzz")
    assert all(bucket["repro"] for bucket in fuzzed.read("summary.json")["buckets"])


def test_all_reduces_every_member(fuzzed):
    fuzzed.reduce("--all", given="fuzz")
    repros = fuzzed.read("summary.json")["buckets"][0]["repros"]
    assert {name: lines(fuzzed.read(path)) for name, path in repros.items()} == dict.fromkeys(
        ["a.py", "deep/b.py"], lines(SEGFAULT)
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_an_unreachable_scheduler_is_a_clear_error(fuzzed):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        assert "No Dask scheduler answers" in fuzzed.reduce("--scheduler", address, given="fuzz", code=1).stderr


def test_a_cluster_that_loses_a_worker_finds_the_same_buckets(fuzzed, address):
    for number in range(40):
        fuzzed.write(
            "import time\ntime.sleep(0.1)\n" + [SEGFAULT, ABORT.format(number)][number % 2], f"fuzz/{number}.py"
        )
    fuzzed.reduce("--check", given="fuzz")
    local = buckets(fuzzed)
    fuzzed.write(f"import os\nany(map(os.getenv, {list(OF_A_NANNY)})) and os.abort()", "fuzz/threads.py")
    fuzzed.environment |= OF_A_NANNY
    workers = [start_worker(fuzzed, address) for _ in range(2)]
    for name in OF_A_NANNY:
        del fuzzed.environment[name]

    import distributed

    with distributed.Client(address, timeout=60) as client:
        client.wait_for_workers(2, 60)
    process = fuzzed.start("--scheduler", address, given="fuzz")
    log = fuzzed.out / ".resume" / "batch.log"
    wait_for((fuzzed.out / "previous-1" / ".resume").exists)  # until then the log is that of the local run
    wait_for(lambda: log.exists() and len(lines(log.read_text())) > 8)
    assert len(lines(log.read_text())) < 40
    workers[0].kill()
    fuzzed.finish(process)
    assert buckets(fuzzed) == local
    assert workers[1].poll() is None
    repros = [lines(fuzzed.read(bucket["repro"])) for bucket in fuzzed.read("summary.json")["buckets"]]
    assert repros[:2] == [lines(SEGFAULT), ["import os", "os.abort()"]]

    fuzzed.out.rename(fuzzed.folder / "earlier")
    fuzzed.reduce("--recheck", "--scheduler", address, given="earlier")
    assert [bucket["state"] for bucket in fuzzed.read("summary.json")["buckets"]] == ["fails"] * 3
    fuzzed.reduce("--known", "earlier", "--scheduler", address, given="fuzz/deep")
    assert [bool(bucket["known"]) for bucket in fuzzed.read("summary.json")["buckets"]] == [True]


@pytest.fixture
def address(place):
    """The address of a scheduler that has no worker yet."""
    port = free_port()
    place.spawn(sys.executable, "-m", "dask", "scheduler", "--port", port, *LOOPBACK, **QUIET)

    import distributed

    distributed.Client(f"tcp://127.0.0.1:{port}", timeout=60).close()
    return f"tcp://127.0.0.1:{port}"


def start_worker(place, address, setup="pass"):
    main = f"{setup}; import dask.__main__; dask.__main__.main()"
    return place.spawn(sys.executable, "-c", main, "worker", address, "--nthreads", 1, "--no-nanny", *LOOPBACK, **QUIET)


def test_a_worker_tests_the_tvm_that_is_installed_now(place, address):
    place.environment["PYTHONPATH"] = str(place.folder / "site")
    place.write("import tvm\ntvm.fold()", "fuzz/a.py")
    place.write(SEGFAULT, "fuzz/b.py")
    worker = psutil.Process(start_worker(place, address).pid)
    for body, expected in (("os.abort()", [["a.py"], ["b.py"]]), ("return None", [["b.py"]])):
        place.write(f"import os\ndef fold():\n    {body}", "site/tvm.py")
        place.reduce("--check", "--scheduler", address, given="fuzz")
        assert buckets(place) == expected
        wait_for(lambda: not worker.children())


def test_a_worker_of_an_earlier_release_is_refused_whenever_it_joins(fuzzed, address):
    late = fuzzed.start("--check", "--scheduler", address, given="fuzz")
    assert any("Waiting for a worker" in line for line in late.stderr)
    start_worker(fuzzed, address, "import reducer; reducer.__version__ = '0.1.0'")
    assert "on every worker" in fuzzed.finish(late, code=1).stderr
    assert "on every worker" in fuzzed.reduce("--check", "--scheduler", address, given="fuzz", code=1).stderr


def test_a_failure_that_only_a_fork_has_makes_no_bucket(place):
    place.environment["PYTHONPATH"] = str(place.folder / "site")
    place.write("import os\nPID = os.getpid()\ndef fold():\n    PID == os.getpid() or os.abort()", "site/tvm.py")
    place.write("import tvm\ntvm.fold()", "fuzz/right.py")
    place.write(f"import tvm\ntvm.fold()\n{SEGFAULT}", "fuzz/wrong.py")
    place.reduce("--check", given="fuzz")
    summary = place.read("summary.json")
    assert [(each["input"], each["reason"]) for each in summary["skipped"]] == [("right.py", "passes")]
    assert [each["failure"]["name"] for each in summary["buckets"]] == ["SIGSEGV"]


def test_a_bucket_costs_one_plain_run(place, tmp_path):
    (log := tmp_path / "runs").touch()
    for number in range(10):
        place.write(f"print({number}, file=open({str(log)!r}, 'a'), flush=True)\n{SEGFAULT}", f"fuzz/{number}.py")
    place.reduce("--check", "-j", 1, "--allow-write", log, given="fuzz")
    assert log.read_text().split() == ["0", *map(str, range(10))]


def test_the_budget_bounds_triage(place):
    place.write("import queue\nqueue.Queue().get()", "fuzz/never.py")
    place.reduce("--budget", 1, given="fuzz", code=1)
    assert place.read("summary.json")["skipped"] == [
        {"input": "never.py", "reason": "not run yet; go on with --resume", "unchecked": []}
    ]


def test_resume_with_other_inputs_keeps_the_earlier_summary(fuzzed):
    fuzzed.reduce("--check", given="fuzz")
    before = fuzzed.read("summary.json")
    fuzzed.write(ABORT.format(3), "other/a.py")
    assert "None of these inputs" in fuzzed.reduce("--check", "--resume", given="other").stderr
    assert fuzzed.read("previous-1/summary.json") == before


def test_resume_tries_again_an_input_that_lacked_something(place):
    place.write(f"import helper\n{SEGFAULT}", "fuzz/a.py")
    place.reduce("--check", given="fuzz", code=1)
    place.environment["PYTHONPATH"] = str(place.write("", "installed/helper.py").parent)
    place.reduce("--check", "--resume", given="fuzz")
    assert buckets(place) == [["a.py"]]
