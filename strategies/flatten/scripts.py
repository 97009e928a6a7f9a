"""Assemble flattened scripts: the module, then each recorded step on a line of its own."""

from __future__ import annotations

import ast
import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from strategies.core.script import Script, source
from strategies.core.strategy import candidate
from strategies.core.syntax import assignment, expression, is_build
from strategies.flatten import models, tvmscript
from strategies.flatten.origin import CannotFlattenError, Origin, Usage
from strategies.flatten.record import Comparison, Record, Snapshot, Step
from strategies.shared.graphs import OnnxGraph, TorchGraph

_Line = tuple[Step, str]  # with the step whose PassContext and target it runs under


def flattened(record: Record, failed: int | None, comparison: Comparison | None = None) -> Iterator[str]:
    """Scripts that do what the recorded one did on its way to the failure; the shortest first."""
    if comparison is None:
        chains = [record.chain(failed)]
    else:
        chains = [record.chain(run) for run in (comparison.other_run, comparison.run) if run is not None]
    if len(chains) == 1:  # start from the latest module that was printed
        chains[0] = chains[0][max((i for i, step in enumerate(chains[0]) if step.module), default=0) :]
    seen = set()
    for faithful in (False, True) if chains and chains[0] else ():
        with contextlib.suppress(CannotFlattenError, SyntaxError):
            text = _script(record, chains, comparison, faithful)
            if text not in seen:
                seen.add(text)
                yield text


def from_snapshot(snapshot: Snapshot) -> Iterator[str]:
    first = Step(0, "module", module=snapshot.module)
    then = Step(1, "passes", 0, snapshot.context, snapshot.scope, passes=snapshot.passes)
    return flattened(Record({0: first, 1: then}), 1)


def with_passes(script: Script, passes: Sequence[str]) -> Script | None:
    """The script with these passes, one a line, in place of its only build."""
    builds = [call for call in script.all(ast.Call) if is_build(call) and call.args]
    if len(builds) != 1 or not passes or not isinstance(site := script.parent(builds[0]), ast.Expr | ast.Assign):
        return None
    lines, module = [], builds[0].args[0]
    for made in passes[:-1]:
        lines.append(assignment(expression("mod"), ast.Call(expression(made), [module], [])))
        module = expression("mod")
    return candidate(script, {site: [*lines, ast.Expr(ast.Call(expression(passes[-1]), [module], []))]})


def _origin(step: Step, usage: Usage) -> Origin:
    if step.module:
        return tvmscript.origin(step.module, usage)
    if isinstance(step.graph, TorchGraph):
        return models.torch_origin(step, step.graph, usage)
    if isinstance(step.graph, OnnxGraph):
        return models.onnx_origin(step, step.graph, usage)
    raise CannotFlattenError("the first module could not be written")


def _script(record: Record, chains: list[list[Step]], comparison: Comparison | None, faithful: bool) -> str:
    last = chains[-1][-1]
    usage = Usage(faithful, stored=dict(record.stored))
    if last.kind == "run":
        output = comparison.output if comparison else None
        usage = replace(usage, function=last.function or "main", arguments=last.arguments, output=output)
    origin = _origin(chains[0][0], usage)
    lines = list(origin.lines)
    names = ["expected", "actual"][-len(chains) :] if comparison else [""]
    for chain, name in zip(chains, names):
        writer = _Writer(origin, name, usage.output, variable="mod" if name != "expected" else "baseline")
        if chain[0].kind in ("schedule", "primitive") and len(chain) > 1 and chain[1].kind == "primitive":
            writer.write(next(each for each in record.chain(chain[0].id) if each.kind == "schedule"))
        for step in chain[1:]:
            writer.write(step)
        lines += writer.lines(is_last=not comparison)
    if comparison:
        expected = "expected" if len(chains) == 2 else origin.reference
        call = f"{comparison.function.replace('numpy.', 'np.')}(actual, {expected}, {comparison.tolerances})"
        lines.append(call if "assert" in comparison.function else f"assert {call}")
    elif lines[-1].startswith("mod = "):
        lines[-1] = lines[-1].removeprefix("mod = ")
    return _with_imports(origin.imports, "\n".join(lines))


def _with_imports(imports: list[str], body: str) -> str:
    used = {"np.": "import numpy as np", "tvm.testing.": "import tvm.testing", "torch.testing.": "import torch"}
    imports = [*imports, *(line for prefix, line in used.items() if prefix in body)]
    if "tvm." in body.replace("tvm.testing.", "") and "import tvm.testing" not in imports:
        imports.append("import tvm")
    imports += [f"import {home}" for home in ("tvm.dlight", "tvm.s_tir.dlight") if f"{home}." in body]
    ordered = sorted(set(imports), key=lambda line: ("__future__" not in line, line.startswith("from"), line))
    seed = ["np.random.seed(0)"] if "np.random." in body else []
    return source(Script("\n".join([*ordered, *seed, body])).tree)


class _Writer:
    def __init__(self, origin: Origin, result: str, output: int | None, variable: str) -> None:
        self._origin, self._result, self._output, self._variable = origin, result, output, variable
        self._current = origin.module  # an expression for what the next step works on
        self._lines: list[_Line] = []

    def write(self, step: Step) -> None:
        if step.kind == "passes":
            self._passes(step, step.passes)
        elif step.kind == "schedule":
            self._add(Step(0, ""), "sch", f"{step.function}({self._current})")
            self._current = "sch.mod"
        elif step.kind == "primitive" and step.call is not None:
            self._lines.append((Step(0, ""), f"sch.{step.function}({step.call})"))
        elif step.kind == "build":
            self._build(step)
        elif step.kind == "load":
            self._add(Step(0, ""), "vm", f"tvm.relax.VirtualMachine({self._current}, {step.device})")
        elif step.kind == "run":
            self._run(step)

    def _add(self, step: Step, name: str, value: str) -> None:
        self._lines.append((step, f"{name} = {value}"))
        self._current = name

    def _passes(self, step: Step, passes: Sequence[str]) -> None:
        for made in passes:
            self._add(step, self._variable, f"{made}({self._current})")

    def _build(self, step: Step) -> None:
        if step.own_pipeline:  # its passes run first; the default pipeline then finds little left to do
            own = itertools.takewhile(lambda made: "BindTarget" not in made and "VMShapeLower" not in made, step.passes)
            lowering = ("ToNonDataflow", "RemovePurityChecking", "CallTIRRewrite")
            own = itertools.takewhile(lambda made: not any(name in made for name in lowering), own)
            self._passes(replace(step, scope=step.scope or step.target), list(own))
        function = "tvm.compile" if not step.options.keys() - {"relax_pipeline", "tir_pipeline"} else step.function
        options = [f"{name}={text}" for name, text in step.options.items() if text != "'default'"]
        self._add(step, "executable", f"{function}({', '.join(filter(None, [self._current, step.target, *options]))})")

    def _run(self, step: Step) -> None:
        plain = Step(0, "")
        tensors = f"map({step.wrapper}, {self._origin.inputs})"
        if not all(value.is_tensor for value in step.arguments):
            tensors = f"[{step.wrapper}(x) if hasattr(x, 'dtype') else x for x in {self._origin.inputs}]"
        function = f"{self._current}[{step.function!r}]" if step.function else self._current
        if not self._result:
            self._lines.append((plain, f"{function}(*{tensors})"))
        elif self._current == "vm":
            self._add(plain, self._result, f"{function}(*{tensors}){self._origin.result}.numpy()")
        else:  # a TIR function writes into its arguments
            self._lines += [(plain, f"buffers = list({tensors})"), (plain, f"{function}(*buffers)")]
            self._add(plain, self._result, f"buffers[{self._output}].numpy()")

    def lines(self, is_last: bool) -> list[str]:
        """Neighbours that ran under the same PassContext and target share one `with`."""
        if is_last and self._lines and self._lines[-1][1].startswith(f"{self._current} = "):
            self._lines[-1] = (self._lines[-1][0], self._lines[-1][1].partition(" = ")[2])
        lines = []
        for (context, scope), group in itertools.groupby(self._lines, lambda line: (line[0].context, line[0].scope)):
            managers = [f"tvm.transform.PassContext({context})"] * bool(context) + [
                f"tvm.target.Target({scope})"
            ] * bool(scope)
            lines += [f"with {each}:" for each in managers[:1]] + [f"    with {each}:" for each in managers[1:]]
            lines += ["    " * len(managers) + text for _, text in group]
        return lines
