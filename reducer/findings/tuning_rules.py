"""The rules of MetaSchedule's that applied the primitives which the result still has."""

from __future__ import annotations

import ast
from dataclasses import replace

from reducer.experiments.experiment import Evidence, Experiment
from reducer.findings.subject import Subject
from reducer.result import Cause
from strategies.changes.change import Aspect, ScriptChange
from strategies.core.script import Script
from strategies.core.syntax import callee
from strategies.shared import record


def added_to(cause: Cause, subject: Subject) -> Cause:
    """A primitive is known only by its name, so one that several rules have applied names them all."""
    primitives = _still_there(subject)
    rules: dict[str, list[str]] = {}
    for step in primitives:
        rules[step.function] = list(dict.fromkeys([*rules.get(step.function, []), step.made_by]))
    if not rules:
        return cause
    made = "; ".join(f"`{name}` from {' or '.join(f'`{each}`' for each in by)}" for name, by in rules.items())
    evidence = _of_the_input(subject, f"In the input, MetaSchedule's search chose these primitives: {made}.")
    last = " or ".join(rules.get(cause.name or "", next(reversed(rules.values()))))
    name = f"{cause.name} by {last}" if cause.name in rules else cause.name or last
    cause = replace(cause, stage=cause.stage or "schedule", name=name, evidence=(*cause.evidence, evidence))
    return _of_the_scripts_rule(cause, subject, primitives)


def _of_the_input(subject: Subject, sentence: str) -> Evidence:
    change = ScriptChange(Aspect.TEXT, "", "Run the input, and record its search.", subject.case.history[0].text)
    return Evidence(
        sentence, (Experiment("check", change, subject.case.source.criterion.verdict(subject.case.observed)),)
    )


def _still_there(subject: Subject) -> list[record.Primitive]:
    observed, left = subject.case.observed, set(map(callee, subject.script.nodes))
    tuned = [each.last_step for each in observed.failures if observed.record.is_tuned(each.last_step)]
    chain = observed.record.chain(tuned[0]) if tuned and subject.case.flat else []
    return [step for step in chain if isinstance(step, record.Primitive) and step.made_by and step.function in left]


def _of_the_scripts_rule(cause: Cause, subject: Subject, primitives: list[record.Primitive]) -> Cause:
    runner = subject.judge.runner
    defined = {
        each.name for text in (runner.input.text, *runner.siblings.values()) for each in Script(text).all(ast.ClassDef)
    }
    for step in primitives if subject.result.signature.comparison else ():
        if not step.keeps_values and step.made_by in defined:
            sentence = f"`{step.function}` may change values, and the rule that applies it is the script's own."
            evidence = (*cause.evidence, _of_the_input(subject, sentence))
            return replace(cause, owner=step.made_by, evidence=evidence, places=())
    return cause
