"""The results in output folders of earlier runs, of any release. Nothing here writes to them."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from reducer.errors import BadInputError
from reducer.judging.sighting import Sighting
from reducer.storage import older_releases
from reducer.storage.folder import FORMAT

KNOWN = "known"  # the status of a result that only names an earlier one
_NOT_SEARCHED = re.compile(r"\..*|previous-\d+")
_SEEN_IN_TRIAGE = ("operator", "option", "disabled pass")
_MISSHAPEN = (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError)


@dataclass(frozen=True)
class StoredResult:
    """One reduction, from what its `result.json` promises."""

    folder: Path
    signature: Sighting
    repro: str
    inputs: tuple[str, ...]
    is_verified: bool
    was_forked: bool
    rate: float  # how often it failed
    arguments: tuple[str, ...]
    cause: dict[str, Any] | None
    cures: tuple[str, ...]  # the operators and options without which it passed
    is_finished: bool = True
    disabled: tuple[str, ...] = ()  # the passes that the repro disables
    timeout: float | None = None
    release: str = ""
    build: str = ""  # as `stamp_of` gives it
    was_fixed: bool = False  # by a recheck


def stamp_of(build: str) -> str:
    return hashlib.sha256(build.encode()).hexdigest()[:16] if build else ""


def release_of(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


@dataclass
class Collection:
    results: dict[Path, StoredResult] = field(default_factory=dict)
    unreduced: list[str] = field(default_factory=list)  # inputs of buckets that have no result
    problems: dict[Path, str] = field(default_factory=dict)  # by file

    def warnings(self) -> list[str]:
        return [f"{path} is left out: {why}." for path, why in self.problems.items()]


def collect(tops: Sequence[Path], output: Path) -> Collection:
    """All at any depth, but for those in `output`. A result that batches list has the inputs of their buckets."""
    found = Collection()
    summaries = []
    for top in tops:
        if not top.is_dir():
            raise BadInputError(f"{top}: {'not a folder' if top.exists() else 'no such folder'}.")
        for folder, names in _folders(top.resolve(), output.resolve()):
            if "summary.json" in names:
                summaries.append((folder, folder.relative_to(top.resolve())))
            if "result.json" in names:
                _take_result(found, folder)
    inputs: dict[Path, list[str]] = {}
    for folder, prefix in summaries:
        for home, names in _buckets(found, folder, prefix):
            if home in found.results:
                inputs.setdefault(home, []).extend(names)
            else:
                found.unreduced += names
    for home, names in inputs.items():
        found.results[home] = replace(found.results[home], inputs=tuple(dict.fromkeys(names)))
    batches = {folder for folder, _ in summaries if folder / "summary.json" not in found.problems}
    for home in found.results.keys() - inputs.keys():
        if any(parent.name == "buckets" and parent.parent in batches for parent in home.parents):
            found.results[home] = replace(found.results[home], inputs=())  # another result of its bucket has them
    return found


def _folders(top: Path, output: Path) -> Iterator[tuple[Path, list[str]]]:
    for root, folders, files in os.walk(top):
        if Path(root) == output:
            folders.clear()
        else:
            folders[:] = sorted(name for name in folders if not _NOT_SEARCHED.fullmatch(name))
            yield Path(root), files


def _read(path: Path) -> dict[str, Any]:
    content = dict(json.loads(path.read_bytes()))
    if "format" not in content:
        raise BadInputError("it has no format number, so it is damaged or not ours")
    if content["format"] != FORMAT:
        raise BadInputError(f"it has format {content['format']}, and this release reads {FORMAT}. Upgrade tvm-reduce")
    return content


def _why(error: Exception) -> str:
    if isinstance(error, BadInputError):
        return str(error)
    if isinstance(error, OSError):
        return f"{Path(error.filename).name} cannot be read ({error.strerror})"
    return f"it is damaged ({'it lacks ' if isinstance(error, KeyError) else ''}{error})"


def _take_result(found: Collection, folder: Path) -> None:
    try:
        fields = _read(folder / "result.json")
        if fields["status"] != KNOWN:
            found.results[folder] = _stored(folder, fields)
    except (BadInputError, *_MISSHAPEN) as error:
        found.problems[folder / "result.json"] = _why(error)


def result_in(folder: Path) -> StoredResult:
    return _stored(folder, _read(folder / "result.json"))


def _stored(folder: Path, fields: dict[str, Any]) -> StoredResult:
    repro = (folder / "repro.py").read_text(encoding="utf-8-sig")
    fields = older_releases.result(fields, repro)
    failures, runs = fields["reproduces"]["failures"], fields["reproduces"]["runs"]
    cause = fields["cause"]
    needed = (each for each in fields["controls"] if each["verdict"] == "passes")
    return StoredResult(
        folder=folder,
        signature=Sighting.from_json(fields["identity"]),
        repro=repro,
        inputs=(str(fields["input"]),),
        is_verified=bool(fields["verified"]),
        was_forked=bool(fields["forked"]),
        rate=failures / runs if failures else 1.0,
        arguments=tuple(map(str, fields["arguments"])),
        cause=cause and {**cause, **{key: cause[key] for key in ("kind", "stage", "name")}},
        cures=tuple(str(each["ingredient"]) for each in needed if each["kind"] in _SEEN_IN_TRIAGE),
        is_finished=fields["status"] == "reduced",
        disabled=tuple(str(each["ingredient"]) for each in fields["controls"] if each["kind"] == "disabled pass"),
        timeout=fields["timeout"],
        release=str(fields["environment"].get("tvm", "")),
        build=str(fields["build"]),
    )


def _buckets(found: Collection, folder: Path, prefix: Path) -> list[tuple[Path | None, list[str]]]:
    """For each, the folder of its result and its inputs."""
    try:
        buckets = _read(folder / "summary.json")["buckets"]
        homes = [(folder / each["repro"]).resolve().parent if each["repro"] else None for each in buckets]
        fixed = [home for home, each in zip(homes, buckets) if each.get("state") == "fixed"]
        names = [[str(prefix / name) for name in each["inputs"]] for each in buckets]
    except (BadInputError, *_MISSHAPEN) as error:
        found.problems[folder / "summary.json"] = _why(error)
        return []
    for home in homes:
        if home and home not in found.results:  # a bucket that was known has its result in another folder
            _take_result(found, home)
    for home in found.results.keys() & set(fixed):
        found.results[home] = replace(found.results[home], was_fixed=True)
    return list(zip(homes, names))
