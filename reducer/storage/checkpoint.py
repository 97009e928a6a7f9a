"""The state of one reduction, saved at every step so that `--resume` loses and repeats nothing."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass, field
from typing import Any

from reducer.errors import BadInputError, ResumeError
from reducer.options import Options
from reducer.storage import older_releases
from reducer.storage.folder import OF_A_BATCH, STATE, OutputFolder

_STATE, _REJECTED = f"{STATE}/state.json", f"{STATE}/rejected.log"
_BATCH = f"{STATE}/batch.json"
_DIFFERENCES = {
    "input": "another input, or this one before it was changed",
    "python": "another interpreter",
    "signature": "another --signature",
    "arguments": "other arguments for the script",
    "good": "another --good",
    "test": "another --test",
    "timeout": "another --timeout",
    "target": "another --target",
    "inputs": "other --inputs",
}


def identity(digest: str | None, options: Options) -> dict[str, Any]:
    """What must be the same for saved verdicts to hold."""
    settings = {name: getattr(options, name) for name in _DIFFERENCES if name != "input"}
    return dict(json.loads(json.dumps({"input": digest, **settings}, default=str)))


def check_identity(folder: OutputFolder, saved: dict[str, Any], now: dict[str, Any]) -> None:
    for key, difference in _DIFFERENCES.items():
        if saved.get(key) != now[key]:
            was = "" if key == "input" else f" ({saved.get(key)})"
            raise ResumeError(
                f"Cannot resume: {folder.path} was made with {difference}{was}. "
                "Run it as before, or start again without --resume."
            )


def open_batch(folder: OutputFolder, digest: str | None, options: Options) -> None:
    """Make ready a folder of many reductions: go on in it, or move what it holds aside."""
    folder.require_room_for(OF_A_BATCH)
    now = identity(digest, options)
    if options.resume and (saved := folder.read_json(_BATCH)):
        check_identity(folder, saved, now)
    elif options.resume and digest and Checkpoint.load(folder, now):  # a plain reduction of the same model
        folder.write_json(_BATCH, now)
    else:
        folder.start_afresh()
        folder.write_json(_BATCH, now)


def is_in(folder: OutputFolder) -> bool:
    return (folder.path / _STATE).exists()


@dataclass
class Checkpoint:
    """`.resume/state.json`."""

    identity: dict[str, Any]
    signature: dict[str, Any] | None  # of the input
    criterion: dict[str, Any]  # the one that `current` meets
    current: str  # where the search is
    best: str  # the shortest so far: flattening can make `current` longer for a while
    flat: str = ""  # the flattened input, where the search goes on from that
    before: dict[str, int] = field(default_factory=dict)
    history: list[dict[str, Any]] = field(default_factory=list)
    runs: int = 0
    seconds: float = 0.0
    tags: list[tuple[int, str]] | None = None  # of the operators of `current`

    def save(self, folder: OutputFolder) -> None:
        folder.write_json(_STATE, dataclasses.asdict(self))

    @classmethod
    def load(cls, folder: OutputFolder, now: dict[str, Any]) -> Checkpoint | None:
        fields = folder.read_json(_STATE)
        if fields is None:
            return None
        try:
            saved = cls(**older_releases.checkpoint(fields))
        except TypeError as error:
            raise BadInputError(f"{folder.path / _STATE} is damaged. Run again without --resume.") from error
        check_identity(folder, saved.identity, now)
        return saved


def save_rejection(folder: OutputFolder, digest: str) -> None:
    folder.append(_REJECTED, digest)


def load_rejections(folder: OutputFolder) -> set[str]:
    return set(folder.read_log(_REJECTED))
