"""The peers' interestingness test. It runs each candidate in our fork server, so that they pay for no imports."""

from __future__ import annotations

import contextlib
import re
import shlex
import socketserver
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from benchmarks.cases import Case
from reducer.inputs import imports, reading
from reducer.options import Options
from reducer.probe.jobs import Watch
from reducer.running.interpreter import Interpreter
from reducer.running.runner import Limits, Runner, Setting

LIMIT = 60
_CLIENT = """import socket, sys
with socket.socket(socket.AF_UNIX) as server, open("crash.py", "rb") as script:
    server.connect(sys.argv[1])
    server.sendall(script.read())
    server.shutdown(socket.SHUT_WR)
    sys.exit(server.recv(1) != b"y")
"""


@contextlib.contextmanager
def serving(case: Case, script: Path) -> Iterator[str]:
    """Yields a shell command that exits with 0 where `crash.py` has the case's exit code and phrase."""
    given, options = reading.read(script), Options(case.python)
    with (
        Interpreter(options.python, options.jobs, imports.libraries(given)) as interpreter,
        tempfile.TemporaryDirectory() as home,
    ):
        runner = Runner(interpreter, given, options)

        class Handler(socketserver.StreamRequestHandler):
            def handle(self) -> None:
                text = self.rfile.read().decode(errors="replace")
                watch = Watch(facts=False, tvm_backtrace=case.code != 1)
                run = runner.run(text, Setting(beside=()), watch, Limits(LIMIT))
                said = run.ending.output + run.logs["native"]  # a plain run would print these frames
                with contextlib.suppress(BrokenPipeError):  # the peer has lost interest
                    self.wfile.write(b"y" if run.ending.code == case.code and re.search(case.output, said) else b"n")

        interpreter.can_fork()  # the peer's time starts once the server is warm
        with socketserver.ThreadingUnixStreamServer(f"{home}/socket", Handler) as server:
            threading.Thread(target=server.serve_forever).start()
            try:
                yield shlex.join([sys.executable, "-S", "-c", _CLIENT, f"{home}/socket"])
            finally:
                server.shutdown()
