"""Take the trigger of one failure out of a whole model, so that the failures behind it can show."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from strategies.core.facts import Facts
from strategies.core.script import Script
from strategies.core.strategy import candidate
from strategies.flatten.origin import CannotFlattenError
from strategies.flatten.scripts import Goal, flattened
from strategies.graph import structure
from strategies.graph.dataflow import Graph, Node
from strategies.graph.forms import all_graphs
from strategies.shared.graphs import TorchGraph
from strategies.shared.record import Build, Load, Record, Run, Step
from strategies.shared.values import Value


@dataclass(frozen=True)
class Removal:
    text: str  # empty where no operator is left
    places: int
    others: list[str]  # variables of the same operator that stay


def whole_model(record: Record, facts: Facts, last: int | None, target: str, script_builds: bool) -> str:
    """The flattened script, taken on through a build and, where any inputs will do, a run.

    A script that builds nothing has not said which sizes it would fix first, so a dynamic model of its is not built.
    """
    chain = record.chain(last)
    if not chain:
        raise CannotFlattenError("the failure is in no step that we follow")
    inputs = _inputs(record, facts, chain[0])
    more: list[Step] = []
    if script_builds or all(map(_is_static, inputs)):
        more.append(Build(function="tvm.compile", target=target if "{" in target else repr(target)))
    built = next((step.target for step in chain if isinstance(step, Build)), repr(target))
    if inputs and all(map(_is_any_input, inputs)) and "llvm" in built:
        arguments = tuple(inputs) if chain[0].kind == "module" else ()
        more += [Load(device="tvm.cpu()"), Run(function="main", wrapper="tvm.runtime.tensor", arguments=arguments)]
    steps = dict(record.steps)
    for step in more:
        if step.kind not in [each.kind for each in chain]:
            chain.append(replace(step, id=max(steps) + 1, input=chain[-1].id))
            steps[chain[-1].id] = chain[-1]
    return next(flattened(replace(record, steps=steps), Goal(chain[-1].id)))


def _inputs(record: Record, facts: Facts, first: Step) -> list[Value]:
    graph = record.graphs.get(first.id)
    if isinstance(graph, TorchGraph):
        return [replace(each.value, dynamic=tuple(each.dims)) for each in graph.inputs if not each.weight]
    printed = Script(next(flattened(record, Goal(first.id))), facts)
    return [
        each.value(name) for each in all_graphs(printed) if each.function.name == "main" for name in each.parameters
    ]


def _is_static(value: Value) -> bool:
    return value.shape is not None and all(isinstance(size, int) for size in value.shape) and not value.dynamic


def _is_any_input(value: Value) -> bool:
    """A made-up tensor of this type is as good as the real one: it is no index, divisor or size."""
    return _is_static(value) and "float" in value.dtype


def without_trigger(script: Script, variables: Sequence[str], everywhere: bool) -> Removal | None:
    """`variables` are those that a reduction kept. The last one goes, with each that has operands like its own."""
    for graph in all_graphs(script):
        kept = [node for node in graph.nodes if set(node.outputs) & set(variables)]
        if not kept or graph.callers:
            continue
        same = [node for node in graph.nodes if node.operator == kept[-1].operator]
        chosen = [node for node in same if everywhere or _operands(graph, node) == _operands(graph, kept[-1])]
        removed = _with_dependants(graph, chosen)
        others = [node.outputs[0] for node in same if node not in removed and node.outputs]
        if len(removed) == len(graph.nodes):
            return Removal("", len(chosen), [])
        plan = structure.without(graph, list(removed))
        if plan and (smaller := candidate(script, graph.write(plan))):
            return Removal(smaller.text, len(chosen), others)
    return None


def _operands(graph: Graph, node: Node) -> list[tuple[object, ...]]:
    found: list[tuple[object, ...]] = []
    for name in node.inputs:
        value, maker = graph.value(name), graph.producers.get(name)
        found.append((maker and maker.operator, value.dtype, len(value.shape or ()), _is_static(value)))
    return found


def _with_dependants(graph: Graph, chosen: list[Node]) -> set[Node]:
    """A value that no input can stand for takes its users with it."""
    removed = set(chosen)
    for node in graph.nodes:
        lost = [name for name in node.inputs if graph.producers.get(name) in removed]
        if not all(_is_any_input(graph.value(name)) for name in lost):
            removed.add(node)
    return removed
