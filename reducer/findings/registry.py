"""Every finding. One may wait for the claim of any that comes before it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from reducer.findings import (
    build,
    cause,
    controls,
    environment,
    ill_formed,
    ingredients,
    origin,
    other_builds,
    pass_repro,
    trigger,
    twin,
    workaround,
)
from reducer.findings.subject import Subject


@dataclass(frozen=True)
class Finding:
    field: str  # of Result, which its claim goes into
    title: str
    find: Callable[[Subject], object]


FINDINGS = (
    Finding("environment", "describing the environment", environment.find),
    Finding("build", "naming the importer and the target", build.find),
    Finding("ingredients", "listing the operators", ingredients.find),
    Finding("irrelevant", "listing the options that do not matter", controls.find_irrelevant),
    Finding("ill_formed_after", "finding where the IR becomes ill-formed", ill_formed.find),
    Finding("twin", "looking for a twin", twin.find),
    Finding("controls", "removing each part alone", controls.find),
    Finding("cause", "finding the cause", cause.find),
    Finding("step_on", "looking for a workaround", workaround.find_step),
    Finding("workaround", "writing workaround.py", workaround.find),
    Finding("origin", "tracing operators to the model", origin.find),
    Finding("trigger", "trying variations of the repro", trigger.find),
    Finding("pass_repro", "writing repro_pass.py", pass_repro.find),
    Finding("other_builds", "running other builds", other_builds.find),
)
