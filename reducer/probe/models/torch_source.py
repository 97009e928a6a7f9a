"""Write a torch graph as straight-line Python: one operator a line."""

from __future__ import annotations

import collections
import inspect
import operator
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from ..shared import graphs
from .literals import Identifiers, Source, UnwritableError, call_arguments, describe, literal

_INFIX = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**"}
_INFIX |= {"matmul": "@", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!=", "and_": "&", "or_": "|"}
_INFIX |= {"xor": "^", "lshift": "<<", "rshift": ">>"}
_PREFIX = {"neg": "-", "pos": "+", "invert": "~", "not_": "not "}
_HOMES = ("torch.nn.functional", "torch", "torch.linalg", "torch.special", "torch.fft", "math", "builtins")
# Exporting makes these again: the first two for `torch.tensor(...)`, the others for conversions and sizes.
_OF_LITERALS = ("aten::lift_fresh_copy", "aten::detach_")
_IMPLIED = ("aten::_assert_tensor_metadata", "aten::sym_constrain_range_for_size")
_FRAME = re.compile(r'File "([^"]+)", line (\d+)')


class Writer:
    """Collects the lines of one flattened `forward`, whose tensors are on `device` unless a line says otherwise."""

    def __init__(self, device: str = "cpu") -> None:
        self.device = device
        self.names = Identifiers("math", "round", "abs", "complex")
        self.places: dict[str, str] = {}
        self._literals: set[str] = set()
        self.text: dict[Any, Any] = {}  # for each node, the Source that stands for it
        self.lines: list[str] = []
        self.layers: dict[str, str] = {}
        self._counts: collections.Counter[str] = collections.Counter()

    def fresh(self, node: Any, stem: str) -> str:
        self._counts[stem] += 1
        self.text[node] = Source(self.names(node, f"{stem}_{self._counts[stem]}"))
        if place := place_of(node):
            self.places[str(self.text[node])] = place
        return str(self.text[node])

    def constant(self, node: Any, tensor: Any) -> None:
        name = self.fresh(node, "constant")
        self._literals.add(name)
        self.lines.append(f"{name} = torch.tensor({literal(tensor.tolist())}, dtype={tensor.dtype})")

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
        elif hasattr(value, "shape"):
            name = self.names(node.target, node.target)
            self.layers[name] = _weight(value)
            self.text[node] = Source(f"self.{name}")
        else:
            raise UnwritableError(f"the graph reads {node.target}, a {type(value).__name__}, which is no tensor")

    def _call(self, node: Any, module: Any, indent: str) -> None:
        args, kwargs, target = self.resolved(node.args), self.resolved(dict(node.kwargs)), node.target
        name, qualified = _target_name(node), getattr(getattr(target, "_schema", None), "name", "")
        if qualified in _IMPLIED:
            return
        if qualified in _OF_LITERALS and args[0] in self._literals:
            self.text[node] = args[0]
        elif qualified == "aten::_assert_scalar":
            self.lines.append(f"{indent}torch._check({literal(args[0])})")
        elif name == "wrap_with_autocast" and not args[2]:  # disabled, as around the rotary embedding of many models
            self.text.update(zip(placeholders(args[4]), args[5:]))
            self.text[node] = self.write(args[4], indent)
        elif name == "wrap_with_set_grad_enabled":
            self.text.update(zip(placeholders(args[1]), args[2:]))
            self.text[node] = self.write(args[1], indent)
        elif target is operator.getitem and isinstance(args[0], list):
            self.text[node] = args[0][args[1]]
        elif node.users or target is not operator.getitem:
            args = [self._function(item, indent) if hasattr(item, "graph") else item for item in args]
            call = self._expression(node, module, args, kwargs)
            self.lines.append(f"{indent}{self.fresh(node, name.strip('_'))} = {call}")

    def _function(self, module: Any, indent: str) -> Source:
        name = self.fresh(module, "branch")
        parameters = [self.fresh(node, "operand") for node in placeholders(module)]
        self.lines.append(f"{indent}def {name}({', '.join(parameters)}):")
        results = self.write(module, indent + "    ")
        is_single = type(list(module.graph.nodes)[-1].args[0]).__name__ == "Node"
        self.lines.append(f"{indent}    return {literal(results[0] if is_single else tuple(results))}")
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
            given = _without_defaults(target._schema, args, kwargs, self.device)
            return f"torch.ops.{target}({call_arguments(*given)})"
        if target.__name__ == "wrap_with_autocast":
            return f"torch.autocast({call_arguments(args[:4], {})})({args[4]})({call_arguments(args[5:], {})})"
        if target is operator.getitem:
            return f"{args[0]}[{literal(args[1])}]"
        if target is getattr:
            return f"{args[0]}.{args[1]}"
        if target.__module__ == "_operator" and target.__name__ in _INFIX:
            return f"({literal(args[0])}) {_INFIX[target.__name__]} ({literal(args[1])})"
        if target.__module__ == "_operator" and target.__name__ in _PREFIX:
            return f"{_PREFIX[target.__name__]}{args[0]}"
        return f"{_public_name(target)}({call_arguments(args, kwargs)})"

    def result(self, inputs: list[graphs.TorchInput], module: Any) -> graphs.TorchGraph:
        outputs = tuple(literal(output) for output in self.write(module))
        device = "" if self.device == "cpu" else self.device
        variables = {node.name: str(self.text[node]) for node in module.graph.nodes if node in self.text}
        return graphs.TorchGraph(tuple(inputs), self.layers, tuple(self.lines), outputs, self.places, variables, device)


def _public_name(function: Any) -> str:
    name = function.__name__
    if isinstance(function, sys.modules["torch"]._ops.HigherOrderOperator):
        return "torch.cond" if name == "cond" else f"torch.ops.higher_order.{name}"
    for home in _HOMES:
        for spelling in (name, name.lstrip("_")):
            if getattr(sys.modules[home], spelling, None) is function:
                return f"{home}.{spelling}".removeprefix("builtins.")
    raise UnwritableError(f"the graph calls {function.__module__}.{name}, which is not a function of torch")


def place_of(node: Any) -> str:
    """The path of the innermost module, and the innermost line that is not torch's own."""
    meta, own = getattr(node, "meta", {}), os.path.dirname(sys.modules["torch"].__file__ or "") + os.sep
    paths = [path for path, _ in (meta.get("nn_module_stack") or {}).values()]
    path = re.sub(r"^L\['self'\]\.?", "", paths[-1]) if paths else ""
    if path.startswith("_empty_nn_module_stack"):  # torch's mark on a node that it has added itself, such as a size
        return ""
    frames = [(file, line) for file, line in _FRAME.findall(meta.get("stack_trace") or "") if not file.startswith(own)]
    line = f"{os.path.basename(frames[-1][0])}:{frames[-1][1]}" if frames else ""
    if path and line:
        return f"{path} ({line})"
    return f"module {path}" if path else line  # a layer in a bare Sequential has no line, and a number for its path


def _weight(tensor: Any) -> str:
    torch, shape = sys.modules["torch"], literal(tuple(tensor.shape))
    dtype = "" if tensor.dtype == torch.float32 else f", dtype={tensor.dtype}"
    if tensor.is_floating_point():
        made = f"torch.rand({shape}{dtype})"
    elif (data := describe(tensor).data) is not None:
        made = f"torch.tensor({literal(list(data))}{dtype}).reshape({shape})"
    else:
        made = f"torch.zeros({shape}{dtype})"
    return f"torch.nn.{'Parameter' if tensor.requires_grad else 'Buffer'}({made})"


def _constructor(layer: Any) -> str:
    """From its attributes, since a layer's `repr` leaves arguments out."""
    torch, given = sys.modules["torch"], {}
    if getattr(torch.nn, type(layer).__name__, None) is not type(layer):
        raise UnwritableError(f"the graph calls a {type(layer).__name__}, which is not a layer of torch.nn")
    for name, parameter in inspect.signature(type(layer)).parameters.items():
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD and hasattr(layer, name):
            value = getattr(layer, name)
            value = value is not None if name == "bias" and not isinstance(value, bool) else value
            if value != parameter.default:
                given[name] = value
    dtype = next((weight.dtype for weight in layer.parameters()), torch.float32)
    converted = "" if dtype == torch.float32 else f".to({dtype})"
    return f"torch.nn.{type(layer).__name__}({call_arguments((), given)}){converted}"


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


def _without_defaults(
    schema: Any, args: list[Any], kwargs: dict[str, Any], device: str
) -> tuple[list[Any], dict[str, Any]]:
    usual = {"device": device, "pin_memory": "False", "layout": "torch.strided"}
    given = {**dict(zip((parameter.name for parameter in schema.arguments), args)), **kwargs}
    positional: list[Any] = []
    named: dict[str, Any] = {}
    for index, parameter in enumerate(schema.arguments):
        if parameter.name not in given:
            continue
        value = given[parameter.name]
        optional = parameter.has_default_value()
        if optional and (value == parameter.default_value or str(value) == usual.get(parameter.name)):
            continue
        if index == len(positional) and not parameter.kwarg_only and (not optional or isinstance(value, Source)):
            positional.append(value)
        else:
            named[parameter.name] = value
    return positional, named
