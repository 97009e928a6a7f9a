"""`--keep-going` on a batch: make new inputs that show what lies behind a member's first failure."""

from __future__ import annotations

import re
from pathlib import Path

from reducer.batch import tasks
from reducer.batch.tasks import Attempt
from reducer.errors import BadInputError, LateError, NothingToReduceError
from reducer.experiments import mends
from reducer.judging.criterion import Criterion
from reducer.judging.judge import Judge
from reducer.judging.purposes import Purpose
from reducer.options import Options
from reducer.pipeline.first_look import first_look
from reducer.running.interpreter import Interpreter
from reducer.running.runner import Limits, Runner
from strategies.changes import remedies


def inputs_behind(interpreter: Interpreter, path: Path, options: Options, bucket: Attempt) -> dict[str, bytes]:
    """Return files by their paths: a script with the bucket's workaround, or a small model for each other fault."""
    try:
        runner = tasks.runner_of(interpreter, path, options)
        return _with_the_remedy(runner, bucket.remedy) or _other_faults(runner, (bucket.cause or {}).get("name") or "")
    except (BadInputError, LateError, NothingToReduceError):
        return {}


def _with_the_remedy(runner: Runner, names: tuple[str, ...]) -> dict[str, bytes]:
    text = runner.input.text
    for name in names:
        changes = [
            *remedies.without_pass(text, name.rpartition(".")[2]),
            *remedies.without_option(text, name, "config"),
        ]
        text = changes[0].text if changes else text
    return {} if text == runner.input.text or runner.input.files else {"remedied/script.py": text.encode()}


def _other_faults(runner: Runner, cause: str) -> dict[str, bytes]:
    seen = first_look(runner, Purpose.CHECK, Limits(runner.options.timeout or tasks.PATIENCE), lambda _failure: True)
    if seen.failure is None:
        return {}
    judge = Judge(runner, Criterion(seen.failure, setting=seen.setting), seen.outcome)
    found = [each for each in mends.Mender(judge, seen.outcome).faults() if each.cut]
    own = next((each for each in found if each.operator in cause.split()), None)
    files: dict[str, bytes] = {}
    for number, mend in enumerate(each for each in found if each is not own):
        folder = f"{number + 1}-{re.sub(r'[^A-Za-z0-9_]', '', mend.operator)}"
        files |= {f"{folder}/{name}": content for name, content in mends.files_of(mend).items()}
    return files
