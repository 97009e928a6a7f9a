"""Assemble flattened scripts: the module, each recorded step on a line of its own, and then one assertion."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from strategies.core.script import Script, source
from strategies.core.strategy import candidate
from strategies.core.syntax import assignment, expression, is_build
from strategies.flatten import models, tvmscript
from strategies.flatten.definitions import definitions_of
from strategies.flatten.origin import CannotFlattenError, Origin, Usage
from strategies.flatten.steps import StepWriter
from strategies.shared import family
from strategies.shared.graphs import OnnxGraph, TorchGraph
from strategies.shared.record import Breach, Comparison, Given, Import, Passes, Record, Run, Snapshot, Step


@dataclass(frozen=True)
class Goal:
    """What a flattened script has to show."""

    last: int | None  # the step that fails, or that gives what is checked
    comparison: Comparison | None = None
    breach: Breach | None = None
    text: str = ""  # the script that was recorded, for the passes that it defines


def flattened(record: Record, goal: Goal) -> Iterator[str]:
    """Scripts that do what the recorded one did on its way to the failure; the shortest first.

    Raises CannotFlattenError where there is none.
    """
    chain = record.chain(goal.last)
    if not chain:
        raise CannotFlattenError("the failure is in no step that we follow")
    if not goal.comparison and not goal.breach:  # start from the latest module that was printed
        chain = chain[max((index for index, step in enumerate(chain) if step.id in record.modules), default=0) :]
    seen, reason = set(), ""
    for faithful in (False, True):
        for expected in _expectations(goal.comparison, chain[0]):
            try:
                text = _script(record, chain, goal, faithful, expected)
            except (CannotFlattenError, SyntaxError) as error:
                reason = str(error)
                continue
            if text not in seen:
                seen.add(text)
                yield text
    if not seen:
        raise CannotFlattenError(reason)


def from_snapshot(snapshot: Snapshot, core: str) -> Iterator[str]:
    steps = {0: Given(0), 1: Passes(1, 0, snapshot.context, snapshot.scope, core)}
    return flattened(Record(steps, {1: snapshot.passes}, {0: snapshot.module}), Goal(1))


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


def _expectations(comparison: Comparison | None, first: Step) -> list[str]:
    """Where the expected value may come from: the model, our own reference, or the script's other build."""
    if comparison is None:
        return [""]
    ways = ["model", "ours"] if isinstance(first, Import) else ["ours"]
    if comparison.nature == "dtypes":  # ours is then delivered as the name of a dtype, which is shorter
        ways.reverse()
    if comparison.other_run is None:
        return ways
    return ["other build"] if comparison.reference == "another build" else [*ways, "other build"]


def _origin(record: Record, step: Step, usage: Usage, comparison: Comparison | None) -> Origin:
    graph = record.graphs.get(step.id)
    if step.id in record.modules:
        return tvmscript.origin(record.modules[step.id], usage)
    if isinstance(step, Import) and isinstance(graph, TorchGraph):
        return models.torch_origin(step, graph, usage)
    if isinstance(step, Import) and isinstance(graph, OnnxGraph):
        uses_runtime = comparison is not None and comparison.reference == "onnxruntime"
        return models.onnx_origin(replace(step, onnxruntime=uses_runtime), graph, usage)
    raise CannotFlattenError("the first module could not be written")


def _script(record: Record, chain: list[Step], goal: Goal, faithful: bool, expected: str) -> str:
    last, comparison = chain[-1], goal.comparison
    usage = Usage(faithful, stored=dict(record.stored))
    if isinstance(last, Run):
        output = comparison.output if comparison else None
        usage = replace(usage, function=last.function or "main", arguments=last.arguments, output=output)
    origin = replace(_origin(record, chain[0], usage, comparison), is_faithful=faithful)
    if comparison:
        body = _compared(record, chain, comparison, origin, expected)
    elif goal.breach:
        body = _checked(record, chain, goal.breach, origin)
    else:
        body = StepWriter(record, origin, "mod").write(chain).lines(keeps_result=False)
    lines = [*origin.lines, *body]
    if not body and lines[-1].startswith("mod = "):
        lines[-1] = lines[-1].removeprefix("mod = ")
    own = [made.partition("(")[0] for step in chain for made in record.passes.get(step.id, ())]
    definitions = definitions_of(goal.text, [name for name in own if name.isidentifier()])
    return _with_imports(origin.imports, "\n".join([*definitions, *lines]))


def _compared(record: Record, chain: list[Step], comparison: Comparison, origin: Origin, expected: str) -> list[str]:
    lines = []
    if expected == "other build":
        other = StepWriter(record, origin, "baseline", "expected", comparison.output)
        lines += other.write(record.chain(comparison.other_run)).lines()
    lines += StepWriter(record, origin, "mod", "actual", comparison.output).write(chain).lines()
    value = {"model": origin.reference, "ours": "...", "other build": "expected"}[expected]
    call = f"{comparison.function.replace('numpy.', 'np.')}(actual, {value}, {comparison.tolerances})"
    return [*lines, call if "assert" in comparison.function else f"assert {call}"]


def _checked(record: Record, chain: list[Step], breach: Breach, origin: Origin) -> list[str]:
    other_chain = record.chain(breach.other_step)
    is_continued = chain[: len(other_chain)] == other_chain
    other = StepWriter(record, origin, "first").write(other_chain or chain[:1])
    start = replace(origin, module=other.current) if other_chain and is_continued else origin
    name = "result" if start.module == "mod" and other_chain else "mod"
    writer = StepWriter(record, start, name).write(chain[max(len(other_chain) - 1, 0) :] if is_continued else chain)
    check = breach.check.format(module=writer.current, other=other.current)
    return [*other.lines(), *writer.lines(), f"assert {check}, {breach.summary!r}"]


def _with_imports(imports: list[str], body: str) -> str:
    used = {"np.": "import numpy as np", "tvm.testing.": "import tvm.testing", "torch.testing.": "import torch"}
    imports = [*imports, *(line for prefix, line in used.items() if prefix in body)]
    for root in ("tvm_ffi", *family.of_all(lambda member: [member.root])):
        if re.search(rf"(?<![\w.]){root}\.(?!testing)", body) and f"import {root}.testing" not in imports:
            imports.append(f"import {root}")
    imports += [f"import {home}" for home in ("tvm.dlight", "tvm.s_tir.dlight") if f"{home}." in body]
    ordered = sorted(set(imports), key=lambda line: ("__future__" not in line, line.startswith("from"), line))
    seed = ["np.random.seed(0)"] if "np.random." in body else []
    return source(Script("\n".join([*ordered, *seed, body])).tree)
