"""Write a torch graph as straight-line Python: one operator a line."""

from __future__ import annotations

import collections
import operator
import sys
from typing import Any

from . import events
from .builds import leaves
from .literals import Names, Source, UnwritableError, as_array, call_arguments, describe, literal

_INFIX = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**"}
_INFIX |= {"matmul": "@", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!=", "and_": "&", "or_": "|"}
_ALIASES = ("aten::lift_fresh_copy", "aten::detach_")
_ASSERTIONS = ("aten::_assert_tensor_metadata", "aten::_assert_scalar", "aten::sym_constrain_range_for_size")
_USUAL = {"device": "cpu", "pin_memory": "False", "layout": "torch.strided"}
_SMALL_CONSTANT = 8


class _Writer:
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
            self.text.update(zip(_placeholders(args[1]), args[2:]))
            self.text[node] = self.write(args[1], indent)
        elif target is operator.getitem and isinstance(args[0], list):
            self.text[node] = args[0][args[1]]
        elif node.users or target is not operator.getitem:
            args = [self._function(item, indent) if hasattr(item, "graph") else item for item in args]
            call = self._expression(node, module, args, kwargs)
            self.lines.append(f"{indent}{self.fresh(node, name.split('.')[0].strip('_'))} = {call}")

    def _function(self, module: Any, indent: str) -> Source:
        name = self.fresh(module, "branch")
        parameters = [self.fresh(node, "operand") for node in _placeholders(module)]
        self.lines.append(f"{indent}def {name}({', '.join(parameters)}):")
        self.lines.append(f"{indent}    return {literal(tuple(self.write(module, indent + '    ')))}")
        return Source(name)

    def _expression(self, node: Any, module: Any, args: list[Any], kwargs: dict[str, Any]) -> str:
        target = node.target
        if node.op == "call_method":
            return f"{args[0]}.{target}({call_arguments(args[1:], kwargs)})"
        if node.op == "call_module":
            name = self.names(("layer", target), target)
            self.layers[name] = f"torch.nn.{module.get_submodule(target)!r}"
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

    def result(self, inputs: list[dict[str, Any]], module: Any) -> dict[str, Any]:
        """The fields of strategies.record.TorchGraph."""
        outputs = [literal(output) for output in self.write(module)]
        return {"inputs": inputs, "layers": self.layers, "lines": self.lines, "outputs": outputs}


def _placeholders(module: Any) -> list[Any]:
    return [node for node in module.graph.nodes if node.op == "placeholder"]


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


class ExportedModel:
    def __init__(self, program: Any, eager: Any) -> None:
        self._program, self._eager = program, eager

    def _inputs(self, given: list[Any]) -> dict[Any, tuple[Any, bool]]:
        """For each placeholder, its value and whether it is a weight."""
        program, remaining = self._program, iter(given)
        weights = {**program.state_dict, **program.constants}
        specs = zip(_placeholders(program.graph_module), program.graph_signature.input_specs)
        values = {}
        for node, spec in specs:
            if spec.kind.name != "USER_INPUT":
                values[node] = (weights[spec.target], True)
            else:
                values[node] = (next(remaining) if hasattr(node.meta["val"], "shape") else node.meta["val"], False)
        return values

    def _examples(self) -> list[Any]:
        torch = sys.modules["torch"]
        return [leaf for leaf in torch.utils._pytree.tree_leaves(self._program.example_inputs) if torch.is_tensor(leaf)]

    def _write(self, writer: _Writer) -> dict[str, Any]:
        inputs = []
        for node, (value, is_weight) in sorted(self._inputs(self._examples()).items(), key=lambda item: item[1][1]):
            if not hasattr(value, "shape"):
                writer.text[node] = value
            elif node.name.startswith("c_") and is_weight and value.numel() <= _SMALL_CONSTANT:
                constant = f"torch.tensor({literal(value.tolist())}, dtype={value.dtype})"
                writer.lines.append(f"{writer.fresh(node, 'constant')} = {constant}")
            elif node.users or not is_weight:
                name = writer.text[node] = Source(writer.names(node, node.name))
                inputs.append({"name": name, "value": describe(value), "weight": is_weight, "dims": self._dims(node)})
        graph = writer.result(inputs, self._program.graph_module)
        kinds = (spec.kind.name for spec in self._program.graph_signature.output_specs)
        return {**graph, "outputs": [name for name, kind in zip(graph["outputs"], kinds) if kind == "USER_OUTPUT"]}

    def written(self) -> dict[str, Any]:
        return self._write(_Writer())

    def _dims(self, node: Any) -> list[tuple[int, str]]:
        dims = []
        for axis, size in enumerate(node.meta["val"].shape):
            if isinstance(size, int):
                continue
            bounds = self._program.range_constraints.get(size.node.expr) if size.node.expr.is_Symbol else None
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
        examples = self._program.example_inputs
        args, kwargs = torch.utils._pytree.tree_map_only(torch.Tensor, lambda _: next(remaining), examples)
        model = self._program.module() if self._eager is None else self._eager
        with torch.no_grad():
            return [as_array(leaf) for leaf in leaves(model(*args, **kwargs))]

    def store_values(self, _function: str, inputs: list[Any]) -> None:
        torch, writer = sys.modules["torch"], _Writer()
        self._write(writer)
        interpreter = torch.fx.Interpreter(self._program.graph_module)
        run_node = interpreter.run_node

        def run_and_store(node: Any) -> Any:
            value, name = run_node(node), writer.text.get(node)
            if torch.is_tensor(value) and isinstance(name, Source):
                events.emit("stored", values={name: describe(value, name)})
            return value

        interpreter.run_node = run_and_store
        with torch.no_grad():
            interpreter.run(*[value for value, _ in self._inputs(self._tensors(inputs)).values()])


class TracedModel:
    """The input of `from_fx`. Its layers keep their weights, so no real values are stored for it."""

    def __init__(self, graph: Any, input_info: Any) -> None:
        self._graph, self._input_info = graph, input_info

    def examples(self) -> list[Any]:
        torch = sys.modules["torch"]
        return [
            torch.zeros([int(size) for size in shape], dtype=getattr(torch, str(dtype).removeprefix("torch.")))
            for shape, dtype in self._input_info
        ]

    def written(self) -> dict[str, Any]:
        writer, inputs = _Writer(), []
        for node, example in zip(_placeholders(self._graph), self.examples()):
            name = writer.text[node] = Source(writer.names(node, node.name))
            inputs.append({"name": name, "value": describe(example), "weight": False, "dims": []})
        return writer.result(inputs, self._graph)

    def outputs(self, inputs: list[Any]) -> list[Any]:
        torch = sys.modules["torch"]
        with torch.no_grad():
            return [as_array(leaf) for leaf in leaves(self._graph(*map(torch.tensor, inputs[: len(self._input_info)])))]

    def store_values(self, _function: str, _inputs: list[Any]) -> None:
        return
