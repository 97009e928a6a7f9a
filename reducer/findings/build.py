"""Which importer and which target the result uses."""

from __future__ import annotations

import re

from reducer.findings.subject import Subject
from reducer.result import BuildInfo
from strategies.shared import record


def find(subject: Subject) -> BuildInfo:
    steps = list(subject.inspected.record.steps.values()) if subject.inspected else []
    importer = next((step.function for step in steps if isinstance(step, record.Import)), "")
    target = next((step.target or step.scope for step in steps if isinstance(step, record.Build)), "")
    return BuildInfo(importer, re.sub(r"^[\w.]+Target\((.*)\)$", r"\1", target).strip("'"))
