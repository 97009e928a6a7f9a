"""Nothing is lost and no process lives on, however a reduction ends."""

import json
import random
import signal
import sys
import time

import pytest
from support.commands import NOISY_SEGFAULT, SEGFAULT, lines, wait_for

from strategies.core.size import count_tokens


def slow_case(place, steps=10):
    """Every other statement is needed, and each run that reaches the library leaves its text's digest in a log."""
    log = place.folder.parent / "runs.log"
    place.write(
        f"""
        import ctypes, hashlib, sys, time
        seen = set()
        step = seen.add
        def finish():
            with open({str(log)!r}, "a") as file:
                print(hashlib.md5(open(sys.argv[0], "rb").read()).hexdigest(), file=file)
            time.sleep(0.05)
            seen >= set(map(str, range(0, {2 * steps}, 2))) and ctypes.string_at(0)
        """,
        "site/lib.py",
    )
    place.environment["PYTHONPATH"] = str(place.folder / "site")
    log.touch()
    place.command += ["--allow-write", log]
    place.write("import lib\n" + "".join(f"lib.step('{n}')\n" for n in range(2 * steps)) + "lib.finish()")
    return log, ["import lib", *(f'lib.step("{n}")' for n in range(0, 2 * steps, 2)), "lib.finish()"]


def best_size(place):
    return count_tokens(place.repro) if (place.out / "repro.py").exists() else sys.maxsize


def wait_for_progress(place):
    wait_for(lambda: best_size(place) < count_tokens((place.folder / "crash.py").read_text()))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_soon_and_resume_repeats_no_work(place, number):
    log, minimum = slow_case(place)
    process = place.start()
    wait_for(lambda: log.exists() and len(log.read_text().split()) > 20)
    process.send_signal(number)
    process.wait(3)
    assert "--resume" in place.finish(process, 130).stderr
    assert place.result["status"] == "interrupted"
    place.assert_nothing_is_left()
    before = set(log.read_text().split())
    log.write_text("")
    place.reduce("--resume")
    assert lines(place.repro) == minimum
    assert len(before & set(log.read_text().split())) <= 5  # the input, the best so far, and those under way


def test_twenty_kills_at_random_moments_lose_nothing(place):
    _, minimum = slow_case(place, steps=25)
    rng, sizes = random.Random(0), []
    for _ in range(20):
        process = place.start("--resume")
        time.sleep(rng.uniform(0.2, 1.5))
        sizes.append(best_size(place))
        process.kill()
        process.wait()
        place.assert_nothing_is_left()
        sizes.append(best_size(place))
    assert sizes == sorted(sizes, reverse=True)
    place.reduce("--resume")
    assert lines(place.repro) == minimum


def test_a_dead_fork_server_is_replaced(place):
    _, minimum = slow_case(place)
    process = place.start()
    wait_for_progress(place)
    for server in [each for each in place.processes() if each.ppid() == process.pid and "serve" in each.cmdline()]:
        server.kill()
    assert "server died" in place.finish(process).stderr
    assert lines(place.repro) == minimum
    place.assert_nothing_is_left()


def test_a_full_disk_loses_nothing(place, tmp_path):
    _, minimum = slow_case(place)
    usual, full = place.command, tmp_path / "full"
    failing = f"lambda file: os.path.exists({str(full)!r}) and os.write(os.open('/dev/full', os.O_WRONLY), b'x')"
    place.patch(f"import os\nos.fsync = {failing}")
    place.command += usual[-2:]
    process = place.start()
    wait_for_progress(place)
    full.touch()
    assert "No space left on device. Free some space" in place.finish(process, 1).stderr
    place.assert_nothing_is_left()
    assert place.repro.endswith("lib.finish()\n")
    full.unlink()
    place.reduce("--resume")
    assert lines(place.repro) == minimum


def test_resume_refuses_another_input_or_interpreter(place):
    place.write(NOISY_SEGFAULT)
    place.reduce()
    assert "another interpreter" in place.reduce("--resume", "--python", sys.executable, code=2).stderr
    place.write(SEGFAULT)
    assert "another input" in place.reduce("--resume", code=2).stderr


def test_resume_refuses_a_later_format(place):
    place.write(SEGFAULT)
    place.reduce()
    place.write(json.dumps({**place.read(".resume/state.json"), "format": 99}), "out/.resume/state.json")
    assert "has format 99" in place.reduce("--resume", code=2).stderr


def test_a_rerun_destroys_neither_a_result_nor_the_users_files(place):
    place.write(NOISY_SEGFAULT)
    place.write("mine", "out/notes.txt")
    place.reduce()
    place.write("# edited", "out/issue.md")
    place.reduce("--resume")
    assert place.read("previous-1/issue.md") == "# edited"
    first = place.repro
    place.write("import os\nos.abort()")
    assert "previous-2" in place.reduce().stderr
    assert (place.read("previous-2/repro.py"), place.read("notes.txt")) == (first, "mine")


def test_the_input_is_never_replaced_by_the_result(place):
    place.write(NOISY_SEGFAULT, "out/repro.py")
    assert "would replace the input" in place.reduce(given="out/repro.py", code=2).stderr


def test_two_runs_on_one_folder_do_not_mix(place):
    slow_case(place, steps=25)
    place.start()
    wait_for_progress(place)
    assert "Another reduction" in place.reduce(code=2).stderr
