"""One node of a model, as its importer meets it: the types that its frontend states, and the values it computes."""

from __future__ import annotations

import abc
import operator
import sys
from typing import Any

from .. import versions
from ..shared import values
from . import onnx_running
from .literals import as_array
from .onnx_model import OnnxModel
from .torch_model import as_tensor


class Node(abc.ABC):
    """A size in a stated type is a number, an expression in the frontend's symbols, or "?"."""

    frontend: str
    operator: str
    name: str  # in the user's own model
    builder: Any
    has_one_result = True

    @abc.abstractmethod
    def stated(self) -> list[values.Value]:
        """Return the type of each result. It is unknown for one that nothing uses, which a converter may leave out."""

    @abc.abstractmethod
    def operands(self) -> list[tuple[Any, values.Value]]:
        """Return what the importer has made of each operand, with the type that the frontend states for it."""

    def inputs(self) -> list[tuple[Any, values.Value]]:
        """Return the same for the inputs of the whole graph, where an operand may have a size that is derived."""
        return []

    @abc.abstractmethod
    def compute(self, operands: list[Any]) -> list[Any]:
        """Return the frontend's results as NumPy arrays, given a plain value for each operand."""

    def size(self, text: str, symbols: dict[str, Any]) -> Any:
        """Return a stated size as an expression of TVM's, or None where it has a symbol that TVM does not know."""
        return symbols.get(text)


def is_torch_operator(node: Any) -> bool:
    return type(node).__name__ == "Node" and str(node.op).startswith("call_")


def torch_operator(node: Any) -> str:
    if node.op == "call_module":
        return type(node.graph.owning_module.get_submodule(node.target)).__name__
    return str(getattr(node.target, "__name__", node.target)).partition(".")[0]


def _torch_type(tensor: Any) -> values.Value:
    if not hasattr(tensor, "shape"):
        return values.Value()
    sizes = (size if isinstance(size, int) else str(size) for size in tensor.shape)
    shape = tuple(int(size) if str(size).isdigit() else size for size in sizes)
    return values.Value(shape, str(tensor.dtype).removeprefix("torch."))


class TorchNode(Node):
    frontend = "PyTorch"

    def __init__(self, node: Any, importer: Any) -> None:
        self._node, self._importer, self.builder = node, importer, importer.block_builder
        self.operator = torch_operator(node)
        # The importer decomposes the graph first, and each new node remembers the one that it came from.
        self.name = str(getattr(next(iter(node.meta.get("from_node", ())), node), "name", node.name))
        self.has_one_result = not isinstance(node.meta.get("val"), (tuple, list))

    def stated(self) -> list[values.Value]:
        results = self._node.meta.get("val")
        if self.has_one_result:
            return [_torch_type(results)]
        used = {user.args[1] for user in self._node.users if user.target is operator.getitem}
        return [_torch_type(each if index in used else None) for index, each in enumerate(results)]

    def operands(self) -> list[tuple[Any, values.Value]]:
        return list(map(self._imported, self._node.all_input_nodes))

    def inputs(self) -> list[tuple[Any, values.Value]]:
        return [self._imported(each) for each in self._node.graph.nodes if each.op == "placeholder"]

    def _imported(self, node: Any) -> tuple[Any, values.Value]:
        return self._importer.env.get(node), _torch_type(node.meta.get("val"))

    def size(self, text: str, symbols: dict[str, Any]) -> Any:
        functions = {"Max": versions.tir().max, "Min": versions.tir().min, "__builtins__": {}}
        try:
            return eval(text, functions, symbols)
        except (NameError, TypeError, RuntimeError):
            return None

    def compute(self, operands: list[Any]) -> list[Any]:
        torch, node = sys.modules["torch"], self._node
        given = {each: _for_torch(value, each.meta.get("val")) for each, value in zip(node.all_input_nodes, operands)}
        args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), given.get)
        interpreter = torch.fx.Interpreter(node.graph.owning_module, garbage_collect_values=False)
        with torch.no_grad():
            results = getattr(interpreter, node.op)(node.target, args, kwargs)
        return list(map(as_array, results if isinstance(results, (tuple, list)) else [results]))


def _for_torch(value: Any, traced: Any) -> Any:
    if not hasattr(value, "dtype"):
        return value
    if traced is not None and not hasattr(traced, "shape"):  # the importer has made a tensor of a number
        return value.item()
    tensor = as_tensor(value)
    return tensor if traced is None else tensor.to(traced.dtype)


class OnnxNode(Node):
    frontend = "ONNX"

    def __init__(self, node: Any, inputs: list[Any], builder: Any, model: OnnxModel) -> None:
        self._node, self._inputs, self.builder, self._model = node, inputs, builder, model
        self.operator, self.name = str(node.op_type), str(node.output[0])
        self.has_one_result = len(node.output) == 1

    def stated(self) -> list[values.Value]:
        return [self._model.type_of(name) for name in self._node.output]

    def operands(self) -> list[tuple[Any, values.Value]]:
        return [(each, self._model.type_of(name)) for name, each in zip(self._node.input, self._inputs) if name]

    def compute(self, operands: list[Any]) -> list[Any]:
        helper, numpy = sys.modules["onnx"].helper, sys.modules["numpy"]
        feeds = {}
        for name, value in zip(filter(None, self._node.input), operands):
            feeds[name] = numpy.asarray(value, self._model.type_of(name).dtype or None)
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in feeds.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in self._node.output if name]
        whole = self._model.proto
        alone = helper.make_model(
            helper.make_graph([self._node], "node", inputs, outputs),
            ir_version=whole.ir_version,
            opset_imports=whole.opset_import,
        )
        return onnx_running.run(alone, list(feeds.values()))
