"""Write a chain of recorded steps as statements."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace

from strategies.flatten.origin import Origin
from strategies.shared.record import Build, Export, Load, Passes, Primitive, Record, Reparse, Run, Schedule, Step

_PLAIN = Step()  # for a line to which no PassContext or target matters
# A pipeline of the script's own runs up to here; the default one then finds little left to do.
_LOWERING = ("BindTarget", "VMShapeLower", "ToNonDataflow", "RemovePurityChecking", "CallTIRRewrite")


class StepWriter:
    """`variable` holds each module in turn, and `result` the `output` of the run that ends the chain."""

    def __init__(self, record: Record, origin: Origin, variable: str, result: str = "", output: int = 0) -> None:
        self._record, self._origin = record, origin
        self._variable, self._result, self._output = variable, result, output
        self.current = origin.module  # an expression for what the next step works on
        self._lines: list[tuple[Step, str]] = []  # each with the step whose PassContext and target it runs under

    def write(self, chain: Sequence[Step]) -> StepWriter:
        """The first step is the one that the origin stands for."""
        if run := self._origin.whole_run:
            self._lines.append((_PLAIN, f"{self._result} = {run}.cpu().numpy()" if self._result else run))
            return self
        if isinstance(chain[0], Schedule | Primitive) and len(chain) > 1 and isinstance(chain[1], Primitive):
            self._step(next(each for each in self._record.chain(chain[0].id) if isinstance(each, Schedule)))
        for step in chain[1:]:
            self._step(step)
        return self

    def _step(self, step: Step) -> None:
        if isinstance(step, Passes):
            self._passes(step, self._record.passes.get(step.id, ()))
        elif isinstance(step, Schedule):
            self._add(_PLAIN, "sch", f"{step.function}({self.current})")
            self.current = "sch.mod"
        elif isinstance(step, Primitive) and step.call is not None:
            self._lines.append((_PLAIN, f"sch.{step.function}({step.call})"))
        elif isinstance(step, Reparse):
            self._add(_PLAIN, self._variable, f"{step.core}.script.from_source({self.current}.script({step.printing}))")
        elif isinstance(step, Build):
            self._build(step)
        elif isinstance(step, Export):
            self._lines.append((_PLAIN, f"{self.current}.export_library({step.arguments})"))
        elif isinstance(step, Load):
            self._add(_PLAIN, "vm", f"tvm.relax.VirtualMachine({self.current}, {step.device})")
        elif isinstance(step, Run):
            self._run(step)

    def _add(self, step: Step, name: str, value: str) -> None:
        self._lines.append((step, f"{name} = {value}"))
        self.current = name

    def _passes(self, step: Step, passes: Sequence[str]) -> None:
        for made in passes:
            self._add(step, self._variable, f"{made}({self.current})")

    def _build(self, step: Build) -> None:
        if step.pipeline and self._origin.is_faithful:
            step = replace(step, options={**step.options, "relax_pipeline": step.pipeline})
        elif step.own_pipeline:
            passes = self._record.passes.get(step.id, ())
            own = itertools.takewhile(lambda made: not any(name in made for name in _LOWERING), passes)
            self._passes(replace(step, scope=step.scope or step.target), list(own))
        options = {name: text for name, text in step.options.items() if text != "'default'"}
        is_usual = step.function.startswith("tvm.") and not step.options.keys() - {"relax_pipeline", "tir_pipeline"}
        is_usual &= not self._origin.is_faithful
        arguments = [self.current, step.target, *(f"{name}={text}" for name, text in options.items())]
        self._add(
            step, "executable", f"{'tvm.compile' if is_usual else step.function}({', '.join(filter(None, arguments))})"
        )

    def _run(self, step: Run) -> None:
        inputs, device = self._origin.inputs, f", {step.device}" if step.device else ""
        if not all(value.is_tensor for value in step.arguments):
            tensors = f"[{step.wrapper}(x{device}) if hasattr(x, 'dtype') else x for x in {inputs}]"
        else:
            tensors = f"[{step.wrapper}(x{device}) for x in {inputs}]" if device else f"map({step.wrapper}, {inputs})"
        function = f"{self.current}[{step.function!r}]" if step.function else self.current
        if not self._result:
            self._lines.append((_PLAIN, f"{function}(*{tensors})"))
        elif self.current == "vm":
            self._add(_PLAIN, self._result, f"{function}(*{tensors}){self._origin.result}.numpy()")
        else:  # a TIR function writes into its arguments
            self._lines += [(_PLAIN, f"buffers = list({tensors})"), (_PLAIN, f"{function}(*buffers)")]
            self._add(_PLAIN, self._result, f"buffers[{self._output}].numpy()")

    def lines(self, keeps_result: bool = True) -> list[str]:
        """Neighbours that ran under the same PassContext and target share one `with`."""
        written = list(self._lines)
        if written and not keeps_result:
            written[-1] = (written[-1][0], written[-1][1].removeprefix(f"{self.current} = "))
        lines = []
        for managers, group in itertools.groupby(written, lambda line: _managers(line[0])):
            lines += [f"{'    ' * depth}with {manager}:" for depth, manager in enumerate(managers)]
            lines += ["    " * len(managers) + text for _, text in group]
        return lines


def _managers(step: Step) -> list[str]:
    managers = []
    if step.context:
        managers.append(f"{step.core}.transform.PassContext({step.context})")
    if step.scope:
        managers.append(f"{step.core}.target.Target({step.scope})")
    return managers
