"""Run `reduce` as a user does."""

import contextlib
import json
import os
import subprocess
import sys
import textwrap
import time
import uuid
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
SEGFAULT = "import ctypes\nctypes.string_at(0)\n"
WITHOUT_OVERLAYS = "from reducer.running.interpreter import Interpreter\nInterpreter.has_overlays = False"
UNCONFINED = f"""{WITHOUT_OVERLAYS}
import reducer.running.server as server
Interpreter.confines_programs = False
server._BOOT = {str(ROOT / "tests" / "support" / "boot_without_landlock.py")!r}"""
NOISY_SEGFAULT = """
import ctypes
import json

SETTINGS = {"address": 0, "retries": 3}


def read(address, verbose=False):
    if verbose:
        print(json.dumps(SETTINGS))
    return ctypes.string_at(address)


print("starting")
read(SETTINGS["address"], verbose=True)
"""


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def lines(text):
    return [line for line in text.splitlines() if line.strip()]


class Workplace:
    """A user's folder. Every process started from it carries a mark, by which the test can find it."""

    def __init__(self, root, python):
        self.folder, self.temporary, self.python = root / "work", root / "tmp", python
        self.folder.mkdir()
        self.temporary.mkdir()
        self.out = self.folder / "out"
        self.environment = {**os.environ, "TMPDIR": str(self.temporary), "TEST_MARK": uuid.uuid4().hex}
        self.command = [sys.executable, "-m", "reducer"]
        self._started = []

    def write(self, text, name="crash.py"):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode())
        return path

    def spawn(self, *command, **options):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8", "errors": "replace"}
        command = [str(each) for each in command]
        self._started.append(subprocess.Popen(command, cwd=self.folder, env=self.environment, **streams | options))
        return self._started[-1]

    def start(self, *arguments, given="crash.py", **options):
        ours = ["--python", self.python, "-o", "out", "-j", 2]
        return self.spawn(*self.command, given, *ours, *arguments, **options)

    def finish(self, process, code=0, degraded=()):
        """`degraded` names the steps that the test expects to degrade."""
        out, errors = process.communicate(timeout=600)
        assert process.returncode == code, errors
        assert "Traceback" not in errors
        for result in self.out.glob("result.json") if not code else ():
            found = json.loads(result.read_text()).get("degraded", [])
            assert [each for each in found if each["what"] not in degraded] == []
        for result in self.out.glob("buckets/*/result.json") if not code else ():
            assert "a bug in tvm-reduce" not in result.read_text()
        return subprocess.CompletedProcess(process.args, code, out, errors)

    def reduce(self, *arguments, code=0, degraded=(), **options):
        return self.finish(self.start(*arguments, **options), code, degraded)

    def patch(self, statements):
        """From now on, run these statements in the reducer's process before it starts."""
        self.command = [sys.executable, "-c", f"{statements}\nimport reducer.cli\nreducer.cli.main()"]

    def plain(self, script):
        """Alone in a folder, in a fresh process."""
        (alone := self.temporary / uuid.uuid4().hex).mkdir()
        (alone / "repro.py").write_text(script)
        return subprocess.run([self.python, "repro.py"], cwd=alone, capture_output=True, errors="replace", timeout=300)

    def read(self, name):
        text = (self.out / name).read_text()
        return json.loads(text) if name.endswith(".json") else text

    @property
    def repro(self):
        return self.read("repro.py")

    @property
    def result(self):
        return self.read("result.json")

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("TEST_MARK") == self.environment["TEST_MARK"]:
                    found.append(process)
        return found

    def assert_nothing_is_left(self):
        wait_for(lambda: not self.processes(), 10)

    def close(self):
        for process in self._started:
            process.kill()
            process.communicate()
