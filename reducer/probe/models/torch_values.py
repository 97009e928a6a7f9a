"""Run an exported program node by node, to get at the values within it."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

from ..model import Exposed, Operation
from .literals import as_array


def operations(program: Any, inputs: list[Any]) -> Iterator[Operation]:
    torch, graph, remaining = sys.modules["torch"], program.module(), iter(inputs)
    examples = torch.utils._pytree.tree_leaves(program.example_inputs)
    interpreter = torch.fx.Interpreter(graph)
    interpreter.args_iter = (torch.tensor(next(remaining)) if torch.is_tensor(each) else each for each in examples)
    for node in graph.graph.nodes:
        if node.op == "call_function":
            operands = interpreter.fetch_args_kwargs_from_env(node)[0]
            yield node.target.__name__, [as_array(each) for each in operands[:2]]
        interpreter.env[node] = interpreter.run_node(node)


def exposed(program: Any, given: list[Any]) -> Exposed:
    """Export and import the program again, with every value as an output."""
    torch, graph = sys.modules["torch"], program.module()
    names: list[str] = []
    examples = torch.utils._pytree.tree_leaves(program.example_inputs)
    inputs = given[: sum(map(torch.is_tensor, examples))]

    def forward(_self: Any, *tensors: Any) -> tuple[Any, ...]:
        remaining, interpreter = iter(tensors), torch.fx.Interpreter(graph, garbage_collect_values=False)
        interpreter.run(*(next(remaining) if torch.is_tensor(e) else e for e in examples), enable_io_processing=False)
        found = {n: v for n, v in interpreter.env.items() if n.op == "call_function" and torch.is_tensor(v)}
        names[:] = [node.target.__name__.partition(".")[0] for node in found]
        return tuple(found.values())

    module = type("Exposed", (torch.nn.Module,), {"forward": forward})()
    module.graph_module = graph
    with torch.no_grad():
        expected = [as_array(each).copy() for each in module(*map(torch.tensor, inputs))]
        again = torch.export.export(module, tuple(map(torch.tensor, inputs)))
    return sys.modules["tvm.relax.frontend.torch"].from_exported_program(again), names, inputs, expected
