"""Real judges over a runner that starts no process. A function of the script's text plays the compiler."""

from dataclasses import dataclass, field
from types import SimpleNamespace

from reducer.judging import outcome
from reducer.judging.case import Case
from reducer.judging.criterion import Criterion
from reducer.judging.judge import Judge
from reducer.options import Options
from reducer.probe import jobs, protocol
from reducer.running.runner import RawRun, Setting
from strategies.core.script import Script
from strategies.shared import record

LOGS = dict.fromkeys(["native", "fault", "hang", "fault-child", "refused"], "")
ERROR = protocol.Raised("InternalError", "The layout is bad", "", (("/lib/tvm/a.py", 1, "f"),), True, 1, "Fuse")


@dataclass
class SimulatedRunner:
    """`fails` gets the text, whether the run has hooks, and the pass that it skips."""

    fails: object
    options: Options = field(default_factory=lambda: Options("python", jobs=1))
    interpreter = SimpleNamespace(can_fork=lambda _preload: True)
    runs: int = 0

    def run(self, text, setting, watch, *_):
        self.runs += 1
        is_hooked = setting.mode != "command"
        is_failing = self.fails(text, is_hooked, watch.skip)
        events = [protocol.Stepped(record.Build(1, function="tvm.compile")), *[ERROR] * is_failing]
        ending = jobs.Ending(int(is_failing), "", ERROR.message * is_failing, 0.1)
        return RawRun(text, "/scratch", is_hooked, ending, tuple((7, each) for each in events), LOGS)


def case_after(steps, fails):
    """Return a case whose history has these pairs of a strategy's id and a text. The first is the input."""
    runner = SimulatedRunner(fails)
    first = outcome.read(runner.run(steps[0][1], Setting(), jobs.Watch()))
    judge = Judge(runner, Criterion(first.failures[0]), first)
    case = Case((), judge, first)
    for by, text in steps:
        case = case.then(Script(text, judge.facts(first)), by)
    return case
