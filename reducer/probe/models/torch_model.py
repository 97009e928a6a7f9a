"""A PyTorch model that was exported or traced: its inputs, its outputs and the values within it."""

from __future__ import annotations

import abc
import dataclasses
import numbers
import sys
from collections.abc import Iterator
from typing import Any

from .. import events, state
from ..model import Exposed, Model, Operation, traits_of
from ..shared import graphs, values
from . import signatures, torch_values
from .literals import Source, UnwritableError, as_array, describe, is_readable, leaves, literal
from .torch_dims import Dims
from .torch_eager import Frozen
from .torch_source import Writer, operator_names, placeholders

_SMALL_CONSTANT = 8  # elements of a constant that is written where it is used
_SMALL_WEIGHT = 64  # and of a weight whose contents are recorded
_ALIGNMENT = 64  # bytes, which TVM asks of a tensor that it shares
_HOLDERS = {"PARAMETER": "Parameter", "BUFFER": "Buffer", "CONSTANT_TENSOR": ""}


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


def as_tensor(array: Any) -> Any:
    """PyTorch cannot read the narrow types of ml_dtypes, all of whose values float32 holds."""
    return sys.modules["torch"].tensor(array.astype("float32") if array.dtype.kind == "V" else array)


def is_unaligned(weight: Any) -> bool:
    return "strided" in str(weight.layout) and bool(weight.data_ptr() % _ALIGNMENT)


def _frozen(model: Any) -> Frozen | None:
    with events.own_work("remembering the model's state"):
        return Frozen(model)
    return None


def _frozen_program(program: Any) -> Frozen | None:
    with events.own_work("remembering the model's state"):
        return Frozen(program.module())
    return None


class TorchModel(Model, abc.ABC):
    """An exported and a traced model have this in common."""

    _eager: Frozen | None

    def has_its_weights(self) -> bool:
        return self._eager is None or self._eager.is_as_imported()

    @abc.abstractmethod
    def graph_module(self) -> Any:
        """Return a `torch.fx.GraphModule` that holds the weights, and takes only the user's inputs."""

    @abc.abstractmethod
    def example_call(self) -> Any:
        """Return the positional and the keyword arguments of a call."""

    @abc.abstractmethod
    def weights(self) -> dict[str, Any]: ...

    @abc.abstractmethod
    def outputs(self, inputs: list[Any]) -> list[Any]: ...


def _inputs(program: Any, given: list[Any]) -> Iterator[tuple[Any, Any, str]]:
    """Each placeholder, with its value and its kind. `given` has the values of the user's tensors."""
    remaining, weights = iter(given), {**program.state_dict, **program.constants}
    for node, spec in zip(placeholders(program.graph_module), program.graph_signature.input_specs):
        kind, traced = spec.kind.name, node.meta.get("val")
        if kind in _HOLDERS:
            yield node, weights[spec.target], kind
        elif kind == "USER_INPUT":
            yield node, next(remaining) if hasattr(traced, "shape") else getattr(spec.arg, "value", traced), kind
        else:
            raise UnwritableError(f"the graph takes a {kind.lower().replace('_', ' ')}, which is no tensor")


def placeholder_values(program: Any, inputs: list[Any]) -> dict[Any, Any]:
    """Return the value of each placeholder, given an array for each of the user's tensors."""
    found = {}
    for node, value, kind in _inputs(program, inputs):
        is_array = kind == "USER_INPUT" and hasattr(value, "dtype")
        found[node] = as_tensor(value).to(node.meta["val"].device, node.meta["val"].dtype) if is_array else value
    return found


class ExportedModel(TorchModel):
    """The input of `from_exported_program`, and the module that it was exported from, where that is known."""

    def __init__(self, program: Any, eager: Any) -> None:
        self.program, self._eager = program, None if eager is None else _frozen(eager)
        if self._eager is None and state.watch().audit:
            self._eager = _frozen_program(program)

    def operators(self) -> list[str]:
        return list(operator_names(self.program.graph_module))

    def traits(self) -> set[str]:
        found = set()
        for node in (each for each in self.program.graph.nodes if hasattr(each.target, "_schema")):
            parameters = node.target._schema.arguments
            given = {**{each.name: value for each, value in zip(parameters, node.args)}, **node.kwargs}
            defaults = {each.name: each.default_value for each in parameters if each.has_default_value()}
            attributes = [name for name, default in defaults.items() if given.get(name, default) != default]
            dtypes = [str(getattr(each.meta.get("val"), "dtype", "")) for each in node.all_input_nodes]
            name = node.target.__name__.partition(".")[0]
            found |= traits_of(name, attributes, (each.removeprefix("torch.") for each in dtypes))
        return found

    def text(self) -> str:
        return str(self.program.graph)

    def graph_module(self) -> Any:
        return self.program.module()

    def example_call(self) -> Any:
        return self.program.example_inputs

    def weights(self) -> dict[str, Any]:
        return {**self.program.state_dict, **self.program.constants}

    def _traced_inputs(self) -> list[Any]:
        users = set(self.program.graph_signature.user_inputs)
        return [node.meta.get("val") for node in placeholders(self.program.graph_module) if node.name in users]

    def input_types(self, function: str) -> list[values.Value]:
        return [
            signatures.tensor_type(each.shape, each.dtype) for each in self._traced_inputs() if hasattr(each, "shape")
        ]

    def require_sizes(self, inputs: list[Any]) -> None:
        self.outputs(inputs, as_exported=True)

    def operations(self, inputs: list[Any]) -> Iterator[Operation]:
        return torch_values.operations(self.program, inputs)

    def exposed(self, inputs: list[Any]) -> Exposed:
        return torch_values.exposed(self.program, inputs)

    def examples(self) -> list[Any]:
        torch = sys.modules["torch"]
        if self.program.example_inputs is not None:
            given = torch.utils._pytree.tree_leaves(self.program.example_inputs)
            return [leaf for leaf in given if torch.is_tensor(leaf)]
        return [
            torch.zeros(
                [size if isinstance(size, int) else size.node.hint or 2 for size in fake.shape], dtype=fake.dtype
            )
            for fake in self._traced_inputs()
        ]

    def _write(self) -> tuple[Writer, graphs.TorchGraph]:
        examples, dims = self.examples(), Dims(self.program)
        writer = Writer(str(examples[0].device) if examples else "cpu")
        inputs = []
        for node, value, kind in sorted(_inputs(self.program, examples), key=lambda item: item[2] in _HOLDERS):
            if kind == "CONSTANT_TENSOR" and 0 < value.numel() <= _SMALL_CONSTANT and is_readable(value):
                writer.constant(node, value)
            elif node.users or kind == "USER_INPUT":
                name = writer.text[node] = Source(writer.names(node, node.name))
                if hasattr(value, "shape"):
                    described = describe(value, with_data=kind in _HOLDERS and value.numel() <= _SMALL_WEIGHT)
                    holder = _HOLDERS.get(kind, "")
                    is_astray = kind in _HOLDERS and is_unaligned(value)
                    inputs.append(
                        graphs.TorchInput(name, described, kind in _HOLDERS, dims.dynamic_axes(node), holder, is_astray)
                    )
                else:  # its value is fixed within the graph, but the importer still meets the input
                    writer.text[node] = value
                    inputs.append(graphs.TorchInput(name, values.Value(text=literal(value)), False, {}))
        graph = writer.result(inputs, self.program.graph_module)
        kinds = (spec.kind.name for spec in self.program.graph_signature.output_specs)
        outputs = tuple(name for name, kind in zip(graph.outputs, kinds) if kind == "USER_OUTPUT")
        return writer, dataclasses.replace(graph, outputs=outputs, lines=(*graph.lines, *self._updates(writer, graph)))

    def _updates(self, writer: Writer, graph: graphs.TorchGraph) -> Iterator[str]:
        """A decomposed program returns the new value of each buffer or input that the module wrote to."""
        signature = self.program.graph_signature
        nodes = zip(placeholders(self.program.graph_module), signature.input_specs)
        names = {spec.target or node.name: writer.text.get(node) for node, spec in nodes}
        for result, spec in zip(graph.outputs, signature.output_specs):
            if spec.kind.name.endswith("_MUTATION") and names.get(spec.target):
                yield f"{names[spec.target]}.copy_({result})"

    def written(self) -> graphs.TorchGraph:
        return self._write()[1]

    def _tensors(self, inputs: list[Any]) -> list[Any]:
        pairs = zip(inputs, self.examples())
        return [as_tensor(array).to(example.device, example.dtype) for array, example in pairs]

    def outputs(self, inputs: list[Any], as_exported: bool = False) -> list[Any]:
        torch, remaining = sys.modules["torch"], iter(self._tensors(inputs))
        examples = self.program.example_inputs
        args, kwargs = torch.utils._pytree.tree_map_only(torch.Tensor, lambda _: next(remaining), examples)
        model = self._eager if self._eager and not as_exported else Frozen(self.program.module())
        return [as_array(leaf) for leaf in leaves(torch.utils._pytree.tree_leaves(model(*args, **kwargs)))]

    def store_values(self, function: str, inputs: list[Any]) -> None:
        given = [value for _, value, _ in _inputs(self.program, self._tensors(inputs))]
        _store_values(self.program.graph_module, self._write()[0], given)


def _example_size(size: Any) -> int:
    size = getattr(size, "value", size)  # TIR's integer
    return int(size) if isinstance(size, numbers.Integral) else 2


class TracedModel(TorchModel):
    """The input of `from_fx`. Its layers are written with new weights."""

    def __init__(self, graph: Any, input_info: Any) -> None:
        self.graph, self.input_info, self._eager = graph, input_info, _frozen(graph)

    def operators(self) -> list[str]:
        return list(operator_names(self.graph))

    def text(self) -> str:
        return str(self.graph.graph)

    def graph_module(self) -> Any:
        return self.graph

    def example_call(self) -> Any:
        return tuple(self.examples()), {}

    def weights(self) -> dict[str, Any]:
        return dict(self.graph.state_dict())

    def input_types(self, function: str) -> list[values.Value]:
        return [signatures.tensor_type(each.shape, each.dtype) for each in self.examples()]

    def examples(self) -> list[Any]:
        torch = sys.modules["torch"]
        return [
            torch.zeros(
                [_example_size(size) for size in shape], dtype=getattr(torch, str(dtype).removeprefix("torch."))
            )
            for shape, dtype in self.input_info
        ]

    def arguments(self, tensors: list[Any]) -> list[Any]:
        """What the graph is called with."""
        return tensors

    def written(self) -> graphs.TorchGraph:
        return self._write(Writer())

    def _write(self, writer: Writer) -> graphs.TorchGraph:
        inputs = []
        for node, example in zip(placeholders(self.graph), self.examples()):
            name = writer.text[node] = Source(writer.names(node, node.name))
            inputs.append(graphs.TorchInput(name, describe(example), False, {}))
        return writer.result(inputs, self.graph)

    def _given(self, inputs: list[Any]) -> list[Any]:
        return self.arguments(list(map(sys.modules["torch"].tensor, inputs[: len(self.input_info)])))

    def outputs(self, inputs: list[Any]) -> list[Any]:
        model = self._eager or Frozen(self.graph)
        return [as_array(leaf) for leaf in leaves(model(*self._given(inputs)))]

    def store_values(self, function: str, inputs: list[Any]) -> None:
        self._write(writer := Writer())
        _store_values(self.graph, writer, self._given(inputs))


def _traced_value(node: Any) -> Any:
    return node.meta.get("example_value")


def takes_sizes(graph: Any) -> bool:
    return any(type(_traced_value(node)).__name__ == "SymInt" for node in placeholders(graph))


class RecompiledModel(TracedModel):
    """What `torch.compile` makes of a model that has met a second shape. Each size that varies is an input of it."""

    def __init__(self, graph: Any, input_info: Any) -> None:
        super().__init__(graph, input_info)
        self._tensors = [node for node in placeholders(graph) if hasattr(_traced_value(node), "shape")]

    def _axis_of(self, size: Any) -> tuple[int, int]:
        """The first tensor that has the size which this input stands for, and which of its axes that is."""
        for index, node in enumerate(self._tensors):
            for axis, length in enumerate(_traced_value(node).shape):
                if str(length) == str(_traced_value(size)):
                    return index, axis
        raise UnwritableError("the graph takes a number that is the size of no tensor")

    def examples(self) -> list[Any]:
        zeros, fakes = sys.modules["torch"].zeros, map(_traced_value, self._tensors)
        return [
            zeros([n if isinstance(n, int) else n.node.hint for n in each.shape], dtype=each.dtype) for each in fakes
        ]

    def arguments(self, tensors: list[Any]) -> list[Any]:
        given = dict(zip(self._tensors, tensors))
        for node in placeholders(self.graph):
            if node not in given:
                index, axis = self._axis_of(node)
                given[node] = tensors[index].shape[axis]
        return [given[node] for node in placeholders(self.graph)]

    def _write(self, writer: Writer) -> graphs.TorchGraph:
        inputs = []
        for node, example in zip(self._tensors, self.examples()):
            name = writer.text[node] = Source(writer.names(node, node.name.removeprefix("l_").replace("self_", "")))
            is_weight = isinstance(_traced_value(node), sys.modules["torch"].nn.Parameter)
            inputs.append(graphs.TorchInput(name, describe(example), is_weight, {}, "Parameter" if is_weight else ""))
        for node in placeholders(self.graph):
            if node not in self._tensors and node.users:
                index, axis = self._axis_of(node)
                writer.text[node] = Source(f"{inputs[index].name}.size({axis})")
        return dataclasses.replace(writer.result(inputs, self.graph), is_recompiled=True)
