"""Hangs, flaky crashes and runaways."""

import time

import pytest
from support.commands import NOISY_SEGFAULT, SEGFAULT, lines

from reducer.findings import registry
from reducer.pipeline import first_look

FINDINGS = [each.title for each in registry.FINDINGS]


def test_a_hang_keeps_its_place(place):
    place.write("""
        import queue, threading
        print("starting")
        threading.Event().wait(0.01)
        queue.Queue().get()
    """)
    place.reduce("--timeout", 1.5)
    assert lines(place.repro) == ["import queue", "queue.Queue().get()"]
    assert place.result["signature"]["kind"] == "hang"
    place.assert_nothing_is_left()


def test_a_hang_does_not_shrink_to_a_script_that_is_only_slow(place):
    place.write("import time\nprint(1)\ntime.sleep(9)")
    assert "going back" in place.reduce("--timeout", 2.5).stderr
    assert lines(place.repro) == ["import time", "time.sleep(5)"]  # 3 would only just exceed the limit


def test_a_long_first_run_shows_that_it_is_alive(place):
    place.write("import time\ntime.sleep(600)")
    process = place.start()
    line = process.stderr.readline()
    assert f"still running after {first_look.HEARTBEAT:.0f} s" in line
    assert "--timeout" in line


def test_a_candidate_that_hangs_is_ended_without_any_timeout(place):
    place.write("import ctypes\nsteps = [0]\nsteps.pop()\nwhile steps:\n    pass\nctypes.string_at(0)")
    place.reduce()
    assert lines(place.repro) == lines(SEGFAULT)


def test_a_flaky_crash_is_reduced_and_its_rate_reported(place):
    place.write(
        "def read():\n    import ctypes, random\n    if random.random() < 0.15:\n        ctypes.string_at(0)",
        "site/coin.py",
    )
    place.environment["PYTHONPATH"] = str(place.folder / "site")
    place.write("import coin, json\nsizes = [1, 2]\nprint(json.dumps(sizes))\ncoin.read()")
    done = place.reduce()
    assert lines(place.repro) == ["import coin", "coin.read()"]
    assert 0 < place.result["reproduces"]["failures"] < place.result["reproduces"]["runs"]
    assert "It failed in {failures} of {runs} runs".format(**place.result["reproduces"]) in done.stdout


def test_a_step_that_holds_only_in_a_forked_child_is_backed_out_of(place):
    place.write("import builtins\nbuiltins.armed = True", "site/arming.py")
    place.write(
        "import builtins, ctypes\ndef run():\n    hasattr(builtins, 'armed') and ctypes.string_at(0)", "site/lib.py"
    )
    place.environment["PYTHONPATH"] = str(place.folder / "site")
    place.write("import arming\nimport lib\nprint(1)\nlib.run()")
    assert "going back" in place.reduce().stderr
    assert lines(place.repro) == ["import arming", "import lib", "lib.run()"]


def test_the_budget_holds(place):
    steps = "".join(f"order.append({n})\n" for n in range(60))
    place.write(f"import ctypes, time\norder = []\n{steps}ctypes.string_at(time.sleep(0.3) or len(order) - 60)")
    started = time.monotonic()
    assert "Stopped at --budget" in place.reduce("--budget", 2, degraded=FINDINGS).stdout
    assert time.monotonic() - started < 15  # the whole search takes over a minute
    assert (place.result["status"], place.result["verified"]) == ("budget", True)


def test_the_budget_ends_a_run_that_is_under_way(place):
    place.write("import ctypes, time\nwaits = [900]\nwaits.pop()\ntime.sleep(sum(waits))\nctypes.string_at(0)")
    place.reduce("--budget", 4, "--timeout", 800, degraded=FINDINGS)
    assert place.result["verified"]


def test_memory_is_limited(place):
    place.write(f"import time\nhoard = b'x' * (600 << 20)\ntime.sleep(0.5)\n{SEGFAULT}")
    assert "higher --memory" in place.reduce("--memory", "300M", "--check", code=1).stderr
    assert "SIGSEGV" in place.reduce("--memory", "2G", "--check").stdout
    assert "out of memory" in place.reduce("--memory", "300M", "-s", "out of memory", "--check").stdout


def test_memory_that_is_never_touched_does_not_count(place):
    place.write("import mmap\nreserved = mmap.mmap(-1, 3 << 30, flags=mmap.MAP_PRIVATE)")
    assert "passes" in place.reduce("--memory", "300M", "--check", code=1).stderr


def test_an_abort_at_exit_is_an_abort(place):
    place.write("import ctypes\nlibc = ctypes.CDLL(None)\nprint(1)\nlibc.__cxa_atexit(libc.abort, None, None)")
    place.reduce()
    assert (place.result["signature"]["name"], place.plain(place.repro).returncode) == ("SIGABRT", -6)


@pytest.mark.parametrize(
    "start",
    [
        "worker = multiprocessing.Process(target=work)\n    worker.start()\n    worker.join()",
        "worker = multiprocessing.get_context('spawn').Process(target=work)\n    worker.start()\n    worker.join()",
        "multiprocessing.Pool(1).apply(work)",
        "subprocess.run([sys.executable, '-c', 'import ctypes; ctypes.string_at(0)'])",
    ],
    ids=["fork", "spawn", "pool", "subprocess"],
)
def test_a_crash_in_a_child_is_the_failure(place, start):
    head = "import ctypes, multiprocessing, subprocess, sys\ndef work():\n    ctypes.string_at(0)\n"
    place.write(f"{head}if __name__ == '__main__':\n    {start}")
    assert "SIGSEGV in string_at" in place.reduce("--check").stdout


def test_a_check_that_only_signature_names_keeps_its_operands(place):
    place.write("import math\nprint(1)\nroot = math.isqrt(17)\nok = root * root == 17\nassert ok, 'not a square'")
    place.reduce("-s", "not a square")
    assert lines(place.repro)[:3] == ["import math", "root = math.isqrt(17)", "ok = root * root == 17"]


def test_endless_output_stdin_and_grandchildren(place):
    place.write(
        "import subprocess, sys\n"
        "subprocess.Popen(['sleep', '600'], start_new_session=True)\n"
        "assert sys.stdin.read() == ''\n"
        "print('x' * 50_000_000)\n" + NOISY_SEGFAULT
    )
    process = place.start(stdin=-1)
    assert process.wait(120) == 0  # its stdin is still open
    assert lines(place.repro) == lines(SEGFAULT)
    place.assert_nothing_is_left()


def test_a_stack_overflow_has_a_stable_signature(place):
    place.write("""
        import json, sys
        sys.setrecursionlimit(10**8)
        print("deep")
        json.loads("[" * 4_000_000)
    """)
    first, second = (place.reduce("--check").stdout for _ in range(2))
    assert first == second
    assert "stack overflow" in first


def test_the_scripts_own_faulthandler_is_no_part_of_the_failure(place):
    place.write(f"import faulthandler\nfaulthandler.enable()\n{SEGFAULT}")
    place.reduce()
    assert lines(place.repro) == lines(SEGFAULT)


def test_a_child_python_may_import_from_the_future(place):
    code = f"from __future__ import annotations\n{SEGFAULT}"
    place.write(f"import subprocess, sys\nsubprocess.run([sys.executable, '-c', {code!r}])")
    assert "SIGSEGV" in place.reduce("--check").stdout


def test_the_fork_server_imports_without_starting_cuda_and_the_script_sees_no_trace_of_that(place):
    place.write("import os\nos.getenv('PYTORCH_NVML_BASED_CUDA_CHECK') or os.abort()", "site/tvm/__init__.py")
    place.environment["PYTHONPATH"] = str(place.folder / "site")
    checked = "import ctypes, os\nos.getenv('PYTORCH_NVML_BASED_CUDA_CHECK') or ctypes.string_at(0)\n"
    place.write(f"def later():\n    import tvm\n{checked}")
    place.reduce()
    assert place.result["forked"]
