"""One batch, from finding its inputs to its summary."""

from __future__ import annotations

import contextlib
import hashlib
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from loguru import logger

from reducer.batch import discovery, known
from reducer.batch.known import Match, Memory
from reducer.batch.ledger import Ledger
from reducer.batch.sites import Local, Order, Site
from reducer.batch.summary import DERIVED, Class, Summary, class_of, summarise
from reducer.batch.tasks import PASSES, Attempt
from reducer.errors import BadInputError
from reducer.inputs import node_ids, reading
from reducer.options import Options
from reducer.progress import Progress
from reducer.storage import checkpoint
from reducer.storage.folder import STATE, OutputFolder
from strategies.changes.ingredients import traits_among

_MOST_TRIES = 5  # members of one bucket; where so many fail, the rest will too
_MOST_LAYERS = 3  # of workarounds in one script
_BEHIND = f"{STATE}/behind"
_WEIGHTS = {Class.MISCOMPILE: 4, Class.CRASH: 2, Class.MISSING: 1}


@dataclass(frozen=True)
class Scope:
    only_check: bool = False
    every_member: bool = False
    scheduler: str | None = None
    known: tuple[Path, ...] = ()
    keeps_going: bool = False


def run(inputs: Sequence[Path], output: Path, options: Options, scope: Scope, progress: Progress) -> Summary:
    if options.test:
        raise BadInputError("--test cannot tell one bug from another, so it takes one input at a time.")
    paths = discovery.find(inputs, output)
    memory = Memory(scope.known, output)
    with (
        OutputFolder(output) as folder,
        contextlib.closing(site_for(paths.values(), options, scope.scheduler, progress)) as site,
    ):
        for given in inputs:
            folder.refuse_to_hold(given)
        checkpoint.open_batch(folder, None, options)
        batch = _Batch(paths, Ledger(folder), folder, site, memory, options, progress)
        try:
            batch.triage()
            batch.recognise()
            if not scope.only_check:
                batch.save()
                batch.reduce(scope.every_member)
                for _ in range(_MOST_LAYERS if scope.keeps_going else 0):
                    batch.save()
                    batch.look_behind()
                    batch.triage()
                    batch.recognise()
                    batch.reduce(every_member=False)
                batch.recognise_results()
        except BaseException:
            with contextlib.suppress(OSError):
                batch.save()
            raise
        return batch.save()


def site_for(paths: Iterable[Path], options: Options, scheduler: str | None, progress: Progress) -> Site:
    preload = discovery.libraries(paths)
    if scheduler is None:
        return Local(options, preload, progress)
    try:
        from reducer.batch.cluster import Cluster
    except ModuleNotFoundError as error:
        raise BadInputError(
            "--scheduler needs Dask. Install this package with its extra: pip install '.[cluster]'"
        ) from error
    return Cluster(scheduler, options, preload, progress)


def _state(path: Path) -> tuple[str, int]:
    """Its digest and size; for a file that cannot be read, triage will give the reason."""
    file = node_ids.split(path)[0]
    try:
        return (reading.digest(file)[:24], file.stat().st_size) if file.is_file() else ("", 0)
    except OSError:
        return "", 0


class _Batch:
    def __init__(
        self,
        paths: dict[str, Path],
        ledger: Ledger,
        folder: OutputFolder,
        site: Site,
        memory: Memory,
        options: Options,
        progress: Progress,
    ) -> None:
        self._paths, self._ledger, self._folder, self._site = paths, ledger, folder, site
        self._deadline, self._progress = options.budget, progress
        self._memory, self._reduces = memory, False
        self._matches: dict[int, Match] = {}  # by bucket
        # Taken before any run, so that a file which the fuzzer is still writing is run again next time.
        self._states = {name: _state(path) for name, path in paths.items()}
        seen = {name: each.digest for name, each in ledger.triaged.items()}
        self._waiting = {name for name, (digest, _) in self._states.items() if seen.get(name) != digest}
        if seen and len(self._waiting) == len(paths):
            logger.warning(f"None of these inputs is among those that {folder.path} was made with.")
            folder.set_aside("summary.json")
            folder.set_aside("index.html")
        # The user may have followed the advice with which an input was skipped.
        skipped = (name for name, each in ledger.triaged.items() if each.bucket is None and each.reason != PASSES)
        self._waiting |= paths.keys() & set(skipped)

    @property
    def _is_late(self) -> bool:
        return self._deadline is not None and self._progress.seconds >= self._deadline

    def _begin(self, activity: str, total: int) -> None:
        self._progress.activity, self._progress.done, self._progress.total = activity, 0, total

    def triage(self) -> None:
        names = sorted(self._waiting)
        self._begin("running each input", len(names))
        for name, verdict in zip(names, self._site.triage((self._paths[name] for name in names), self._deadline)):
            if verdict.is_cut_short:
                break
            self._ledger.add_verdict(name, *self._states[name], verdict)
            self._waiting.remove(name)
            self._progress.done += 1
            if self._is_late:
                break

    def _buckets(self) -> dict[int, list[str]]:
        return self._ledger.members(self._paths.keys() - self._waiting)

    def recognise(self) -> None:
        ledger, buckets = self._ledger, self._buckets()
        self._memory.revisit(self._site, {ledger.signatures[number].kind for number in buckets}, self._deadline)
        for number, members in buckets.items():
            used = [ledger.triaged[name].ingredients for name in members]
            if match := self._memory.before_reducing(ledger.signatures[number], ledger.faults[number], used):
                self._matches[number] = match

    def recognise_results(self) -> None:
        for number in self._buckets():
            if (found := self._ledger.result_of(number)) is None:
                continue
            if match := self._matches.get(number) or self._memory.after_reducing(found[1]):
                self._matches[number] = match
                known.mark(self._folder.path / self._ledger.folder_of(number), match)

    def reduce(self, every_member: bool) -> None:
        """What a round leaves unfinished gets the time that the others have not used."""
        self._reduces = True
        while not self._is_late:
            self._split()
            orders = [
                order for number, members in self._new_buckets().items() if (order := self._next(number, members))
            ]
            if not orders:
                break
            done = sum(map(self._is_done, self._ledger.tried))
            self._carry_out("reducing each bucket", sorted(orders, key=lambda order: -order.weight))
            if done == sum(map(self._is_done, self._ledger.tried)):
                break
        if every_member and not self._is_late:
            pending = [(n, name) for n, members in self._new_buckets().items() for name in members]
            orders = [self._order(n, name, 1, _member_folder(name)) for n, name in pending if not self._is_done(name)]
            self._carry_out("reducing each member", orders)

    def _new_buckets(self) -> dict[int, list[str]]:
        return {number: members for number, members in self._buckets().items() if number not in self._matches}

    def _split(self) -> None:
        """Where the repro needs an attribute or a dtype of its operator, a member without that has another bug."""
        for number, members in self._new_buckets().items():
            if (found := self._ledger.result_of(number)) is None or not found[1].finished:
                continue
            needed = traits_among(found[1].ingredients, (found[1].cause or {}).get("name"))
            used = {name: self._ledger.triaged[name].ingredients for name in members}
            others = [name for name, each in used.items() if each is not None and not needed <= each]
            if found[0] in members and found[0] not in others:
                self._ledger.split(number, others)

    def look_behind(self) -> None:
        """Add the inputs that lie behind each member's failure. A model shows all its faults at once."""
        members = []
        for number, names in self._buckets().items():
            found, match = self._ledger.result_of(number), self._matches.get(number)
            bucket = found[1] if found else Attempt(cause=match.stored.cause if match else None)
            members += [(name, bucket) for name in names if DERIVED not in name or name.endswith(".py")]
        homes = {name: f"{_BEHIND}/{_digest(name + self._states[name][0])}" for name, _ in members}
        new = [(name, bucket) for name, bucket in members if not (self._folder.path / homes[name] / "done").exists()]
        self._begin("looking behind each failure", len(new))
        work = [] if self._is_late else [(self._paths[name], bucket) for name, bucket in new]
        for (name, _), files in zip(new, self._site.behind(work, self._deadline)):
            if self._is_late:
                break
            for file, content in (*files.items(), ("done", b"")):
                self._folder.write(f"{homes[name]}/{file}", content)
            self._progress.done += 1
        for name, home in homes.items():
            for path in sorted((self._folder.path / home).glob("*/*.*")):
                derived = f"{name}{DERIVED}{path.parent.name}/{path.name}"
                self._paths[derived], self._states[derived] = path, _state(path)
                if derived not in self._ledger.triaged:
                    self._waiting.add(derived)

    def _is_done(self, name: str) -> bool:
        tried = self._ledger.tried.get(name)
        return tried is not None and (tried.attempt.finished or bool(tried.attempt.error))

    def _next(self, bucket: int, members: list[str]) -> Order | None:
        """The member to try for the bucket's own repro, unless it has one or has had its tries."""
        if found := self._ledger.result_of(bucket):
            name = None if found[1].finished or found[0] not in members else found[0]
        else:
            name = next((each for each in members[:_MOST_TRIES] if not self._is_done(each)), None)
        return self._order(bucket, name, len(members)) if name else None

    def _order(self, bucket: int, name: str, size: int, within: str = "") -> Order:
        output = self._folder.make_folder(str(Path(self._ledger.folder_of(bucket), within)))
        signature = self._ledger.signatures[bucket]
        weight = _WEIGHTS[class_of(signature, None)] * (1 + math.log(size))
        return Order(name, self._paths[name], output, signature, not self._ledger.faults[bucket], weight)

    def _carry_out(self, activity: str, orders: list[Order]) -> None:
        self._begin(activity, len(orders))
        for order, attempt in zip(orders, self._site.reduce(orders, self._deadline)):
            self._progress.done += 1
            if attempt.is_cut_short:
                continue
            self._ledger.add_attempt(order.name, str(order.output.relative_to(self._folder.path)), attempt)
            if attempt.error:
                logger.warning(f"{order.name} could not be reduced: {attempt.error}")

    def save(self) -> Summary:
        warnings = [*self._memory.warnings, *self._site.warnings()]
        summary = summarise(self._ledger, self._paths, self._waiting, self._matches, warnings, self._reduces)
        summary.save(self._folder)
        return summary


def _member_folder(name: str) -> str:
    readable = re.sub(r"[^\w.-]+", "-", name).strip("-.")[-60:]
    return f"members/{readable}-{_digest(name)[:6]}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
