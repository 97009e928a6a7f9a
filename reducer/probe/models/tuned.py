"""One schedule that MetaSchedule has measured, and the rule that made each of its instructions."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from types import FrameType
from typing import Any

from .. import versions

_FAILED = 1e9  # seconds; a candidate that could not be built or run is recorded with a time above this
_POSTPROCESSING = "EnterPostproc"


def failed(database: Any) -> list[Any]:
    records = database.get_all_tuning_records() if database is not None else ()
    return [each for each in records if any(float(time) >= _FAILED for time in each.run_secs or ())]


def best(database: Any, function: Any, target: Any) -> Any:
    module = versions.meta_schedule().tir_integration._normalize_mod(function)
    target = versions.tvm().target.Target(target) if isinstance(target, (str, dict)) else target
    return database.query_tuning_record(module, target, "main")


@dataclass(frozen=True)
class Tuned:
    module: Any  # before any primitive
    target: Any
    trace: Any

    @classmethod
    def from_record(cls, record: Any) -> Tuned:
        return cls(record.workload.mod, record.target, record.trace)

    def lines(self) -> list[str]:
        """One statement for each instruction, about a schedule named `sch`."""
        return [str(line) for line in self.trace.as_python()]

    def arguments(self) -> list[Any]:
        """Integers are zero, since they may be indices."""
        numpy, (function,) = sys.modules["numpy"], versions.functions_of(self.module)
        random, arrays = numpy.random.RandomState(0), []
        for buffer in (versions.parameter_buffer(function, each) for each in function.params):
            shape, dtype = [int(size) for size in buffer.shape], versions.dtype_of(buffer)
            arrays.append((random.random_sample(shape) if "float" in dtype else numpy.zeros(shape)).astype(dtype))
        return arrays

    def rules(self, task: Any) -> dict[int, str]:
        """By the index of an instruction. Rules apply in turn, so the first few alone give the start of a trace."""
        if task is None or type(task.space_generator).__name__ != "PostOrderApply":
            return {}
        indices = [index for index, each in enumerate(self.trace.insts) if not each.kind.is_pure]
        wanted, makers = _effects(self.trace), list[str]()
        rules = list(task.space_generator.sch_rules)
        for count, rule in enumerate(rules, 1):
            starts = [each for each in self._designs(rules[:count]) if each == wanted[: len(each)]]
            makers += [_name(rule)] * (max(map(len, starts), default=0) - len(makers))
        if wanted[len(makers) : len(makers) + 1] not in ([], [_POSTPROCESSING]):
            return {}
        played = versions.schedule_module().Schedule(self.module)
        self.trace.apply_to_schedule(played, remove_postproc=True)
        played.enter_postproc()
        makers.append("")
        for postprocessor in task.space_generator.postprocs:
            postprocessor.apply(played)
            makers += [_name(postprocessor)] * (len(_effects(played.trace)) - len(makers))
        return dict(zip(indices, makers))

    def _designs(self, rules: list[Any]) -> list[list[str]]:
        ms = versions.meta_schedule()
        space = ms.space_generator.PostOrderApply(sch_rules=rules, postprocs=[], mutator_probs={})
        context = ms.TuneContext(self.module, target=self.target, space_generator=space, num_threads=1)
        return [_effects(each.trace) for each in context.generate_design_space()]


def _effects(trace: Any) -> list[str]:
    return [str(each.kind.name) for each in trace.insts if not each.kind.is_pure]


def _name(rule: Any) -> str:
    """One that is written in Python comes back from C++ under a common type. Its own shows when C++ calls it."""
    owners = []

    def note(frame: FrameType, event: str, _argument: Any) -> None:
        if event == "call" and frame.f_code.co_name == "clone":
            owners.append(frame.f_locals.get("self"))

    sys.setprofile(note)
    try:
        rule.clone()
    finally:
        sys.setprofile(None)
    return type(owners[1] if len(owners) > 1 else rule).__name__
