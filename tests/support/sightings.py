"""Failures and experiments, written briefly."""

from reducer.experiments.experiment import Experiment
from reducer.judging.identity import Identity
from reducer.judging.sighting import Sighting
from reducer.judging.verdict import Verdict
from strategies.changes.change import Aspect, ScriptChange


def error(message, variables="", operators=(), source="tvm", **identity):
    fields = {"kind": "exception", "name": "InternalError", "running_pass": "Fuse", **identity}
    return Sighting(Identity(**fields), message, source=source).worded(set(variables.split()), set(operators))


def row(what, name, answer, reason="", aspect=Aspect.OPTION):
    return Experiment(
        "removal", ScriptChange(aspect, name, f"Leave out `{name}`.", "", noun=what), Verdict(answer, reason)
    )
