"""The reductions of `--keep-going`, each in the folder of its bucket, and what is saved of them for `--resume`."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from reducer import machine
from reducer.batch.sites import time_left
from reducer.batch.summary import Bucket
from reducer.batch.tasks import Attempt
from reducer.errors import NothingToReduceError, ResumeError
from reducer.experiments import mends
from reducer.inputs import reading
from reducer.judging.criterion import Criterion
from reducer.judging.judge import Judge
from reducer.judging.likeness import Relation, is_same_failure
from reducer.judging.outcome import Outcome
from reducer.judging.purposes import Purpose
from reducer.judging.sighting import Sighting
from reducer.pipeline import reduction
from reducer.pipeline.first_look import FirstLook, first_look
from reducer.probe.protocol import Mend
from reducer.progress import Progress
from reducer.result import Filing, Result
from reducer.running.runner import Limits, Runner
from reducer.storage import checkpoint, earlier, older_releases
from reducer.storage.folder import STATE, OutputFolder

_DAY = 86_400.0
_CUTS = f"{STATE}/faults"


class Rounds:
    def __init__(self, first: Runner, folder: OutputFolder, progress: Progress) -> None:
        self.first, self.folder, self._progress = first, folder, progress
        self.buckets: list[Bucket] = []

    def runner_for(self, text: str, is_the_users: bool) -> Runner:
        """For a later form of the model. One that is still the user's script needs its files and arguments."""
        given = replace(self.first.input, text=text, digest=hashlib.sha256(text.encode()).hexdigest())
        budget = time_left(self.first.options.budget, self._progress)
        options = replace(self.first.options, signature=None, good=None, budget=budget)
        if not is_the_users:
            given, options = replace(given, files=(), check="", is_excerpt=True), replace(options, arguments=())
        runner = Runner(self.first.interpreter, given, options)
        runner.origins = self.first.origins  # whatever form the model has now, its values came from the input
        return runner

    def look(self, runner: Runner, purpose: Purpose) -> FirstLook:
        """Take a first look with no plain run, since the reduction of a failure begins with one."""
        budget = self.first.options.budget
        deadline = self._progress.started + budget if budget and self.buckets else None
        limits = Limits(self.first.options.timeout, deadline=deadline)
        return first_look(runner, purpose, limits, is_confirmed=lambda _failure: True)

    def judge_of(self, runner: Runner, seen: FirstLook) -> Judge:
        """No run has measured the whole model, so it gets all the time and memory that an input gets."""
        assert seen.failure is not None
        unmeasured = Outcome(1, False, "", seconds=_DAY, peak_bytes=machine.usable_memory() * 9 // 20)
        budget = self.first.options.budget
        deadline = budget and self._progress.started + budget
        return Judge(runner, Criterion(seen.failure, setting=seen.setting), unmeasured, deadline=deadline)

    def begin(self) -> None:
        checkpoint.open_batch(self.folder, self.first.input.digest, self.first.options)

    def finish_the_plain_reduction(self) -> None:
        """`--resume` may find one of the same input in the folder, and that is then a bucket."""
        if not checkpoint.is_in(self.folder) or any(each.folder == "." for each in self.buckets):
            return
        if (self.folder.read_json("result.json") or {}).get("status") != "reduced":
            reduction.run(self.first, self.folder, self._progress)
        stored, fields = earlier.result_in(self.folder.path), self.folder.read_json("result.json") or {}
        if not self.bucket_of(stored.signature):
            filing, origin = Filing(fields.get("title") or "", fields.get("not_ready_because") or ""), fields["origin"]
            attempt, inputs = Attempt(finished=True, cause=stored.cause, filing=filing), [self.first.input.path.name]
            number = len(self.buckets) + 1
            self.buckets.append(Bucket(number, stored.signature, inputs, ".", attempt, places=0, origin=origin))

    def kept(self, mend: Mend) -> Mend:
        """Copy the model that holds a fault into the state, for `--resume`."""
        if not mend.cut:
            return mend
        source = Path(mend.cut)
        home = f"{_CUTS}/{source.parents[1].name}/{source.parent.name}"
        for name, content in mends.files_of(mend).items():
            self.folder.write(f"{home}/{name}", content)
        return replace(mend, cut=f"{home}/{source.name}")

    def reduce_fault(self, mend: Mend) -> None:
        """Reduce one fault from its node. One that does no harm alone, such as a lost size, gets no bucket."""
        runner = self._runner_of(self.folder.path / mend.cut) if mend.cut else self.first
        plain = (each for each in self.buckets if each.folder == ".")
        bucket = next((each for each in plain if mend.operator in str(each.cause["name"]).split()), None)
        if bucket is None:
            self._progress.tokens = 0
            self._progress.activity = f"running `{mend.operator}` alone" if mend.cut else "running the input"
            with contextlib.suppress(NothingToReduceError):
                if failure := self.look(runner, Purpose.TRIAGE).failure:
                    bucket = self.bucket_of(failure) or self.reduce(runner, failure, lambda _: mend.place)[1]
        if bucket is not None:
            bucket.places = (bucket.places or 0) + mend.nodes
            bucket.mended = bucket.mended if mend.words in bucket.mended else f"{bucket.mended} {mend.words}".strip()

    def _runner_of(self, cut: Path) -> Runner:
        given = reading.read(cut)
        budget = time_left(self.first.options.budget, self._progress)
        options = replace(self.first.options, signature=None, good=None, budget=budget, arguments=(), inputs=None)
        runner = Runner(self.first.interpreter, replace(given, is_excerpt=True), replace(options, target="llvm"))
        runner.origins = self.first.origins
        return runner

    def bucket_of(self, signature: Sighting) -> Bucket | None:
        same = (each for each in self.buckets if is_same_failure(each.signature, signature, Relation.OTHER_INPUT))
        return next(same, None)

    def reduce(
        self, runner: Runner, signature: Sighting, trace: Callable[[str], str] = str, known: Bucket | None = None
    ) -> tuple[Result, Bucket]:
        """A failure that has its bucket is reduced again only to learn where it is."""
        number = len(self.buckets) + 1
        name = f"{known.folder}/members/{runner.input.digest[:8]}" if known else f"buckets/{number:02}-{signature.slug}"
        self._progress.signature, self._progress.done = signature.summary, len(self.buckets)
        with OutputFolder(self.folder.make_folder(name)) as folder, contextlib.closing(runner):
            try:
                result = reduction.run(runner, folder, self._progress, signature, trace)
            except ResumeError:  # an earlier round has gone another way
                afresh = Runner(runner.interpreter, runner.input, replace(runner.options, resume=False))
                result = reduction.run(afresh, folder, self._progress, signature, trace)
        if known:
            return result, known
        origin, inputs = result.to_json()["origin"], [self.first.input.path.name]
        self.buckets.append(
            Bucket(number, result.signature, inputs, name, Attempt.from_result(result), places=0, origin=origin)
        )
        return result, self.buckets[-1]

    def to_json(self) -> list[dict[str, Any]]:
        return [
            {
                "folder": each.folder,
                "signature": each.signature.to_json(),
                "cause": each.cause,
                "origin": each.origin,
                "mended": each.mended,
                "places": each.places,
                "finished": each.result is not None and each.result.finished,
                "filing": asdict(each.filing),
                "repro": each.result.repro if each.result else "",
            }
            for each in self.buckets
        ]

    def restore(self, saved: list[dict[str, Any]]) -> None:
        for number, each in enumerate(saved, 1):
            signature, inputs = older_releases.signature(each["signature"]), [self.first.input.path.name]
            attempt = Attempt("", each["finished"], each["repro"], cause=each["cause"], filing=Filing(**each["filing"]))
            bucket = Bucket(number, signature, inputs, each["folder"], attempt)
            self.buckets.append(replace(bucket, places=each["places"], origin=each["origin"], mended=each["mended"]))
