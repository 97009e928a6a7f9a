"""The versions that a bug report needs."""

from __future__ import annotations

import json
import math
import re
from dataclasses import replace
from pathlib import Path

from reducer.findings.subject import Subject
from reducer.judging.purposes import Purpose
from reducer.running.runner import Launch, Limits, Runner, Setting
from strategies.shared.family import Member

_DESCRIBE = Path(__file__).parents[1] / "probe" / "process" / "environment.py"
_LIMIT = 120.0


def find(subject: Subject) -> dict[str, str]:
    return describe(subject.judge.runner, subject.judge.criterion.setting, subject.result.member)


def describe(runner: Runner, setting: Setting, member: Member) -> dict[str, str]:
    setting = replace(setting, beside=(), arguments=(member.root,))
    limits = Limits(_LIMIT, deadline=math.inf)
    run = runner.run(
        _DESCRIBE.read_text(), setting, Purpose.NAME_FAILURE.watch(), limits, launch=Launch("repro.py", is_ours=True)
    )
    found = re.search(r"(?m)^environment:(\{.*\})$", run.ending.output)
    return dict(json.loads(found[1])) if found else {}
