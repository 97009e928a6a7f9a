"""Bring what older releases stored up to date. No other module knows what they left out.

All of them wrote format 1, to which later releases have added keys.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from reducer.judging import messages
from reducer.judging.identity import Identity
from reducer.judging.requirements import Requirement, SameOperator, SameSteps
from reducer.judging.sighting import Sighting
from strategies.shared.record import Breach, Comparison

_SIGNATURE_DEFAULTS = Sighting(Identity("test", "")).to_json()


def signature(fields: Mapping[str, Any]) -> Sighting:
    """Read a failure that any release has saved in `.resume/`."""
    return Sighting.from_json({**_SIGNATURE_DEFAULTS, **fields})


def ledger_entry(entry: Mapping[str, Any]) -> dict[str, Any]:
    """Complete a line of `batch.log`."""
    return {"cause": None, "ingredients": None, "unchecked": (), "fault": "", "filing": {}, "remedy": (), **entry}


def written_log(lines: list[str], outputs: Iterable[str]) -> list[str]:
    """Complete `written.log`. A log of digests with no names is of a run that began by clearing all its outputs."""
    if not any(re.fullmatch("[0-9a-f]{24}", line) for line in lines):
        return lines
    return [*lines, *(f'- "{name}"' for name in outputs if name != "partial_workaround.py")]


def mended(fields: dict[str, Any], original: str) -> dict[str, Any]:
    """Complete `mended.json`. Before 0.2.0 less was checked of a model that runs, so that one is not finished."""
    if "mends" in fields:
        return fields
    kept = {key: fields[key] for key in ("text", "changes", "buckets", "runs", "ending")}
    kept["buckets"] = [{"filing": {}, "repro": "", **each} for each in kept["buckets"]]
    kept["script"] = fields.get("script")
    if "script" not in fields and fields["runs"]:
        kept["ending"] = None
    if kept["ending"] is None:
        kept.update(runs=False, script=None)
        if "The same model, rewritten" in kept["text"]:  # nothing now compares such a model with the original
            kept.update(text=original, changes=[], buckets=[{**each, "mended": ""} for each in kept["buckets"]])
    return {**kept, "mends": []}


def checkpoint(fields: dict[str, Any]) -> dict[str, Any]:
    """Complete `state.json`. Before 0.2.0 it held only the pins of the criterion, and the input gives the rest."""
    if "criterion" in fields:
        return fields
    pins: list[Requirement] = []
    if fields.get("pinned") is not None:
        pins += [SameOperator(fields["pinned"]), SameSteps(tuple(fields.get("pinned_steps", ())))]
    kept = {key: value for key, value in fields.items() if key not in ("steps", "pinned", "pinned_steps", "stage")}
    # What an older release saw of the input may be less than this one sees, so the two are not compared.
    return {**kept, "signature": None, "criterion": {"requirements": [each.to_json() for each in pins]}}


def result(fields: dict[str, Any], repro: str) -> dict[str, Any]:
    """Complete `result.json`."""
    cause = fields.get("cause")
    identity = (
        fields.get("identity") or _described(fields["signature"]).worded(messages.bound_names(repro), set()).to_json()
    )
    cause = cause and {"places": [], "check": None, **cause}
    return {"timeout": None, "build": "", **fields, "identity": identity, "cause": cause}


def _described(fields: Mapping[str, Any]) -> Sighting:
    """Rebuild a failure from its `signature`. Before 0.2.0 some of its identity stood only in the summary."""
    kind, name, summary = fields["kind"], str(fields["name"]), str(fields["summary"])
    if wrong := re.fullmatch(r"wrong result(?: from (.*))?: (.*) differ \(.*\)", summary):
        comparison = Comparison(name, "", wrong[2], reference=fields.get("reference") or "", culprit=wrong[1] or "")
        return Sighting.of_comparison(comparison, audited=True)
    if retyped := kind == "structure" and re.fullmatch(r"(.*) changes the (.*) of a result", summary):
        return Sighting.of_breach(Breach(name, 0, retyped[1], part=retyped[2], detail=fields["message"]))
    if kind == "structure":
        step = summary.partition(" after ")[2]
        guilty = "" if step in ("importing", "printing and parsing") else step
        return Sighting.of_breach(Breach(name, 0, guilty, detail=fields["message"]))
    native, python = (tuple(map(str, fields[key])) for key in ("native_frames", "python_frames"))
    head = summary.partition(": ")[0]
    stage = "run" if "at run time" in head else ""
    identity = Identity(kind, name, fields["pass"] or "", stage, native, python, "(stack overflow)" in head)
    return Sighting(identity, str(fields["message"]))
