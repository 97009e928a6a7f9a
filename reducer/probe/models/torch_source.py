"""Write a torch graph as straight-line Python: one operator a line."""

from __future__ import annotations

import collections
import inspect
import operator
import sys
from collections.abc import Iterator
from typing import Any

from ..shared import graphs
from .literals import Names, Source, UnwritableError, call_arguments, literal

_INFIX = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**"}
_INFIX |= {"matmul": "@", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!=", "and_": "&", "or_": "|"}
_ALIASES = ("aten::lift_fresh_copy", "aten::detach_")
_ASSERTIONS = ("aten::_assert_tensor_metadata", "aten::_assert_scalar", "aten::sym_constrain_range_for_size")
_USUAL = {"device": "cpu", "pin_memory": "False", "layout": "torch.strided"}


class Writer:
    def __init__(self) -> None:
        self.names = Names()
        self.text: dict[Any, Any] = {}  # for each node, the Source that stands for it
        self.lines: list[str] = []
        self.layers: dict[str, str] = {}
        self._counts: collections.Counter[str] = collections.Counter()

    def fresh(self, node: Any, stem: str) -> str:
        self._counts[stem] += 1
        self.text[node] = Source(self.names(node, f"{stem}_{self._counts[stem]}"))
        return str(self.text[node])

    def resolved(self, argument: Any) -> Any:
        if isinstance(argument, (list, tuple)):
            return (tuple if isinstance(argument, tuple) else list)(map(self.resolved, argument))
        if isinstance(argument, dict):
            return {key: self.resolved(item) for key, item in argument.items()}
        if isinstance(argument, slice):
            return slice(*self.resolved([argument.start, argument.stop, argument.step]))
        return self.text[argument] if type(argument).__name__ == "Node" else argument

    def write(self, module: Any, indent: str = "") -> list[Any]:
        """Write the body of a graph whose placeholders are named already; return its outputs."""
        for node in module.graph.nodes:
            if node.op == "output":
                return list(sys.modules["torch"].utils._pytree.tree_leaves(self.resolved(node.args[0])))
            if node.op == "get_attr":
                self._attribute(node, operator.attrgetter(node.target)(module))
            elif node.op != "placeholder":
                self._call(node, module, indent)
        return []

    def _attribute(self, node: Any, value: Any) -> None:
        if hasattr(value, "graph"):
            self.text[node] = value
        else:
            name = self.names(node.target, node.target)
            self.layers[name] = f"torch.nn.Parameter(torch.rand({literal(tuple(value.shape))}))"
            self.text[node] = Source(f"self.{name}")

    def _call(self, node: Any, module: Any, indent: str) -> None:
        args, kwargs, target = self.resolved(node.args), self.resolved(dict(node.kwargs)), node.target
        name = target if isinstance(target, str) else target.__name__
        schema = getattr(target, "_schema", None)
        if schema is not None and schema.name in _ASSERTIONS:
            return
        if schema is not None and schema.name in _ALIASES:
            self.text[node] = args[0]
        elif name == "wrap_with_set_grad_enabled":
            self.text.update(zip(placeholders(args[1]), args[2:]))
            self.text[node] = self.write(args[1], indent)
        elif target is operator.getitem and isinstance(args[0], list):
            self.text[node] = args[0][args[1]]
        elif node.users or target is not operator.getitem:
            args = [self._function(item, indent) if hasattr(item, "graph") else item for item in args]
            call = self._expression(node, module, args, kwargs)
            self.lines.append(f"{indent}{self.fresh(node, name.split('.')[0].strip('_'))} = {call}")

    def _function(self, module: Any, indent: str) -> Source:
        name = self.fresh(module, "branch")
        parameters = [self.fresh(node, "operand") for node in placeholders(module)]
        self.lines.append(f"{indent}def {name}({', '.join(parameters)}):")
        self.lines.append(f"{indent}    return {literal(tuple(self.write(module, indent + '    ')))}")
        return Source(name)

    def _expression(self, node: Any, module: Any, args: list[Any], kwargs: dict[str, Any]) -> str:
        target = node.target
        if node.op == "call_method":
            return f"{args[0]}.{target}({call_arguments(args[1:], kwargs)})"
        if node.op == "call_module":
            name = self.names(("layer", target), target)
            self.layers[name] = _constructor(module.get_submodule(target))
            return f"self.{name}({call_arguments(args, kwargs)})"
        if hasattr(target, "_schema"):
            return f"torch.ops.{target}({call_arguments(*_without_defaults(target._schema, args, kwargs))})"
        if target is operator.getitem:
            return f"{args[0]}[{literal(args[1])}]"
        if target is getattr:
            return f"{args[0]}.{args[1]}"
        if target.__module__ == "_operator" and target.__name__ in _INFIX:
            return f"({literal(args[0])}) {_INFIX[target.__name__]} ({literal(args[1])})"
        if target is operator.neg:
            return f"-{args[0]}"
        for home in ("torch.nn.functional", "torch", "torch.linalg", "torch.special"):
            found = getattr(sys.modules[home], target.__name__, None)
            if found is target or (found is not None and target.__name__ == "cond"):
                return f"{home}.{target.__name__}({call_arguments(args, kwargs)})"
        raise UnwritableError(str(target))

    def result(self, inputs: list[graphs.TorchInput], module: Any) -> graphs.TorchGraph:
        outputs = [literal(output) for output in self.write(module)]
        return graphs.TorchGraph(tuple(inputs), self.layers, tuple(self.lines), tuple(outputs))


def _constructor(layer: Any) -> str:
    """From its attributes, since a layer's `repr` leaves arguments out."""
    given = {}
    for name, parameter in inspect.signature(type(layer)).parameters.items():
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD and hasattr(layer, name):
            value = getattr(layer, name)
            value = value is not None if name == "bias" else value
            if value != parameter.default:
                given[name] = value
    return f"torch.nn.{type(layer).__name__}({call_arguments((), given)})"


def placeholders(module: Any) -> list[Any]:
    return [node for node in module.graph.nodes if node.op == "placeholder"]


def operator_names(module: Any) -> Iterator[str]:
    """As TVM's messages spell them, without namespace or overload. Those of a branch precede the call that takes it."""
    for node in module.graph.nodes:
        if node.op == "call_module":
            yield type(module.get_submodule(node.target)).__name__
        elif node.op in ("call_function", "call_method"):
            yield _target_name(node)
        elif node.op == "get_attr" and hasattr(inner := operator.attrgetter(node.target)(module), "graph"):
            yield from operator_names(inner)


def _target_name(node: Any) -> str:
    return str(getattr(node.target, "__name__", node.target)).split(".")[0]


def _without_defaults(schema: Any, args: list[Any], kwargs: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    given = {**dict(zip((parameter.name for parameter in schema.arguments), args)), **kwargs}
    positional: list[Any] = []
    named: dict[str, Any] = {}
    for index, parameter in enumerate(schema.arguments):
        if parameter.name not in given:
            continue
        value = given[parameter.name]
        optional = parameter.has_default_value()
        if optional and (value == parameter.default_value or str(value) == _USUAL.get(parameter.name)):
            continue
        if index == len(positional) and not parameter.kwarg_only and (not optional or isinstance(value, Source)):
            positional.append(value)
        else:
            named[parameter.name] = value
    return positional, named
