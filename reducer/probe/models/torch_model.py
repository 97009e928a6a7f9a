"""A PyTorch model that was exported or traced: its inputs, its outputs and the values within it."""

from __future__ import annotations

import dataclasses
import sys
from typing import Any

from .. import events
from ..shared import graphs
from .literals import Source, as_array, describe, leaves, literal
from .torch_source import Writer, operator_names, placeholders

_SMALL_CONSTANT = 8


def _store_values(graph: Any, writer: Writer, inputs: list[Any]) -> None:
    torch = sys.modules["torch"]
    interpreter = torch.fx.Interpreter(graph)
    run_node = interpreter.run_node

    def run_and_store(node: Any) -> Any:
        value, name = run_node(node), writer.text.get(node)
        if torch.is_tensor(value) and isinstance(name, Source):
            events.report_stored(name, describe(value, name))
        return value

    interpreter.run_node = run_and_store
    with torch.no_grad():
        interpreter.run(*inputs)


class ExportedModel:
    def __init__(self, program: Any, eager: Any) -> None:
        self.program, self.eager = program, eager

    def operators(self) -> list[str]:
        return list(operator_names(self.program.graph_module))

    def _inputs(self, given: list[Any]) -> dict[Any, tuple[Any, bool]]:
        """For each placeholder, its value and whether it is a weight."""
        program, remaining = self.program, iter(given)
        weights = {**program.state_dict, **program.constants}
        specs = zip(placeholders(program.graph_module), program.graph_signature.input_specs)
        values = {}
        for node, spec in specs:
            if spec.kind.name != "USER_INPUT":
                values[node] = (weights[spec.target], True)
            else:
                values[node] = (next(remaining) if hasattr(node.meta["val"], "shape") else node.meta["val"], False)
        return values

    def _examples(self) -> list[Any]:
        torch = sys.modules["torch"]
        return [leaf for leaf in torch.utils._pytree.tree_leaves(self.program.example_inputs) if torch.is_tensor(leaf)]

    def _write(self, writer: Writer) -> graphs.TorchGraph:
        inputs = []
        for node, (value, is_weight) in sorted(self._inputs(self._examples()).items(), key=lambda item: item[1][1]):
            if not hasattr(value, "shape"):
                writer.text[node] = value
            elif node.name.startswith("c_") and is_weight and value.numel() <= _SMALL_CONSTANT:
                constant = f"torch.tensor({literal(value.tolist())}, dtype={value.dtype})"
                writer.lines.append(f"{writer.fresh(node, 'constant')} = {constant}")
            elif node.users or not is_weight:
                name = writer.text[node] = Source(writer.names(node, node.name))
                inputs.append(graphs.TorchInput(name, describe(value), is_weight, dict(self._dims(node))))
        graph = writer.result(inputs, self.program.graph_module)
        kinds = (spec.kind.name for spec in self.program.graph_signature.output_specs)
        return dataclasses.replace(
            graph, outputs=tuple(name for name, kind in zip(graph.outputs, kinds) if kind == "USER_OUTPUT")
        )

    def written(self) -> graphs.TorchGraph:
        return self._write(Writer())

    def _dims(self, node: Any) -> list[tuple[int, str]]:
        dims = []
        for axis, size in enumerate(node.meta["val"].shape):
            if isinstance(size, int):
                continue
            bounds = self.program.range_constraints.get(size.node.expr) if size.node.expr.is_Symbol else None
            if bounds is None:
                dims.append((axis, "torch.export.Dim.AUTO"))
            else:
                upper = f", max={bounds.upper}" if bounds.upper.is_Integer else ""
                dims.append((axis, f"torch.export.Dim('{size}', min={bounds.lower}{upper})"))
        return dims

    def _tensors(self, inputs: list[Any]) -> list[Any]:
        torch = sys.modules["torch"]
        return [torch.tensor(array).to(example.dtype) for array, example in zip(inputs, self._examples())]

    def outputs(self, inputs: list[Any]) -> list[Any]:
        torch, remaining = sys.modules["torch"], iter(self._tensors(inputs))
        examples = self.program.example_inputs
        args, kwargs = torch.utils._pytree.tree_map_only(torch.Tensor, lambda _: next(remaining), examples)
        model = self.program.module() if self.eager is None else self.eager
        with torch.no_grad():
            return [as_array(leaf) for leaf in leaves(model(*args, **kwargs))]

    def store_values(self, _function: str, inputs: list[Any]) -> None:
        self._write(writer := Writer())
        values = [value for value, _ in self._inputs(self._tensors(inputs)).values()]
        _store_values(self.program.graph_module, writer, values)


class TracedModel:
    """The input of `from_fx`. Its layers are written with new weights."""

    def __init__(self, graph: Any, input_info: Any) -> None:
        self.graph, self.input_info = graph, input_info

    def operators(self) -> list[str]:
        return list(operator_names(self.graph))

    def examples(self) -> list[Any]:
        torch = sys.modules["torch"]
        return [
            torch.zeros([int(size) for size in shape], dtype=getattr(torch, str(dtype).removeprefix("torch.")))
            for shape, dtype in self.input_info
        ]

    def written(self) -> graphs.TorchGraph:
        return self._write(Writer())

    def _write(self, writer: Writer) -> graphs.TorchGraph:
        inputs = []
        for node, example in zip(placeholders(self.graph), self.examples()):
            name = writer.text[node] = Source(writer.names(node, node.name))
            inputs.append(graphs.TorchInput(name, describe(example), False, {}))
        return writer.result(inputs, self.graph)

    def outputs(self, inputs: list[Any]) -> list[Any]:
        torch = sys.modules["torch"]
        with torch.no_grad():
            return [as_array(leaf) for leaf in leaves(self.graph(*map(torch.tensor, inputs[: len(self.input_info)])))]

    def store_values(self, _function: str, inputs: list[Any]) -> None:
        self._write(writer := Writer())
        _store_values(self.graph, writer, list(map(sys.modules["torch"].tensor, inputs[: len(self.input_info)])))
