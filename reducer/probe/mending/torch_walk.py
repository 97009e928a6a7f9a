"""The import of an exported program, beside PyTorch's values."""

from __future__ import annotations

import inspect
import operator
import sys
from collections.abc import Callable, Collection, Iterator
from typing import Any, ClassVar

from ..models.nodes import TorchNode
from ..models.torch_model import is_unaligned, placeholder_values
from ..models.torch_source import place_of
from ..patching import Call, wrap
from .block import Block
from .walk import Site, Walk


class TorchWalk(Walk):
    MEANS: ClassVar[dict[str, str]] = {
        "folded": "Compute {} during the import.",
        "typed": "Give the result of {} the dtype and the shape that it has in PyTorch.",
        "promoted": "Cast the operands of {} to the dtype in which PyTorch computes it.",
        "spelt_out": "Give the converter of {} every argument, and no negative axis or index.",
        "widened": "Compute {} in a wider dtype.",
        "by_strides": "Copy the elements of {} from where PyTorch's strides say that they are.",
        "decomposed": "Replace {} by PyTorch's decomposition of it.",
        "in_pytorch": "Run {} in PyTorch.",
    }
    OUTSIDE: ClassVar[dict[str, str]] = {"in_pytorch": "PyTorch"}

    def __init__(self, call: Call, inputs: list[list[Any]]) -> None:
        self.block, self._call, self._inputs = Block("torch_means"), call, inputs
        self._torch = sys.modules["torch"]
        self._program: Any = None  # as the importer has decomposed it
        self._importer: Any = None
        self._aligns_weights = False

    def run(self, convert: Callable[[Site], Any]) -> None:
        def begin(plain: Any, importer: Any, program: Any, /, *args: Any, **kwargs: Any) -> Any:
            self._program, self._importer = program, importer
            known, passes = set(importer.convert_map), list(map(self._steps, self._inputs))
            self.total = sum(each.op == "call_function" for each in program.graph.nodes)

            def follow(node: Any) -> Any:
                self.values = [next(live for done, live in each if done is node) for each in passes]
                return convert(self._site(node, node.target.__name__ in known))

            for node in program.graph.nodes:
                if node.op == "call_function":
                    importer.convert_map[node.target.__name__] = follow
            return plain(importer, program, *args, **kwargs)

        translator = sys.modules["tvm.relax.frontend.torch.exported_program_translator"]
        wrap(translator.ExportedProgramImporter, "from_exported_program", begin)
        self._call()

    def _steps(self, inputs: list[Any]) -> Iterator[tuple[Any, dict[Any, Any]]]:
        """Yield each node with the values just after it, among which are still its operands."""
        graph = self._program.graph_module
        live = placeholder_values(self._program, inputs)
        last_users = {operand: node for node in graph.graph.nodes for operand in node.all_input_nodes}
        for node in graph.graph.nodes:
            if node.op == "get_attr":
                live[node] = getattr(graph, node.target)
            elif node.op == "call_function":
                live[node] = self._computed(node, live)
                yield node, live
                for operand in (each for each in node.all_input_nodes if last_users[each] is node):
                    del live[operand]

    def _computed(self, node: Any, live: dict[Any, Any]) -> Any:
        args, kwargs = self._torch.fx.node.map_arg((node.args, node.kwargs), live.get)
        with self._torch.no_grad():
            return node.target(*args, **kwargs)

    def _site(self, node: Any, has_converter: bool) -> Site:
        keys = self.block.functions["forms_of"](node)
        operands = {each: self._importer.env[each] for each in node.all_input_nodes}
        used = [str(user.args[1]) for user in node.users if user.target is operator.getitem]
        is_used = any(user.op != "output" for user in node.users)
        is_output = any(user.op == "output" for user in node.users)
        known = TorchNode(node, self._importer)
        return Site(
            known,
            node,
            keys,
            " ".join([keys[0], *used]),
            operands,
            [node],
            place_of(node),
            has_converter,
            is_used,
            is_output,
        )

    def converted(self, site: Site, means: str, builder: Any = None, operands: dict[Any, Any] | None = None) -> Any:
        importer, followed = self._importer, self._importer.convert_map
        if operands is not None:
            importer.block_builder = builder
            importer.env.update(operands)
        importer.convert_map = importer.create_convert_map()  # for the branches of a `cond`
        try:
            return self.block.functions[means](site.raw, importer)
        finally:
            importer.convert_map = followed

    def inputs(self) -> dict[Any, Any]:
        return {node: self._importer.env[node] for node in self._program.graph.find_nodes(op="placeholder")}

    def as_array(self, value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return list(map(self.as_array, value))
        is_value = self._torch.is_tensor(value) or isinstance(value, (int, float))
        return self.block.functions["to_numpy"](value) if is_value else None

    def expected(self, site: Site, index: int) -> list[Any]:
        value = self.values[index][site.raw]
        if site.node.has_one_result:
            return [self.as_array(value)]
        used = {user.args[1] for user in site.raw.users if user.target is operator.getitem}
        if index and site.node.operator in ("sort", "topk"):  # our own inputs often have ties, whose order is free
            used &= {0}
        return [self.as_array(each) if position in used else None for position, each in enumerate(value)]

    def is_repeatable(self, site: Site) -> bool:
        is_random = self._torch.Tag.nondeterministic_seeded in getattr(site.raw.target, "tags", ())
        return not is_random and "empty" not in site.node.operator

    def mend_the_rest(self) -> str:
        weights = (*self._call[0].state_dict.values(), *self._call[0].constants.values())
        self._aligns_weights = any(map(is_unaligned, weights))
        return "Give the importer an aligned copy of each weight." if self._aligns_weights else ""

    def text(self, table: list[str]) -> str:
        entry = "import_by_form" if any("(" in line for line in table if line[0] != "#") else "import_model"
        if "custom_convert_map" not in inspect.signature(self._call.plain).parameters:
            entry = "import_by_patching"
        if not self._aligns_weights:
            return self.block.text({"mends": table}, f"return functools.partial({entry}, importer)")
        ending = f"return lambda program, **options: {entry}(importer, with_aligned_weights(program), **options)"
        return self.block.text({"mends": table}, ending)

    def replay(self, index: int) -> Iterator[dict[Any, Any]]:
        return (live for _, live in self._steps(self._inputs[index]))

    def save(self, sites: Collection[Site], values: dict[Any, Any], folder: str) -> str:
        torch, kept = self._torch, [each.raw for each in sites]
        graph, copies = torch.fx.Graph(), {}
        inputs = list(dict.fromkeys(name for each in sites for name in each.operands if name not in kept))
        for node in inputs:
            copies[node] = graph.placeholder(node.name) if torch.is_tensor(values[node]) else values[node]
        for node in kept:
            copies[node] = graph.node_copy(node, copies.get)
        results = [copies[node] for node in kept if not any(user in kept for user in node.users)]
        graph.output(tuple(results))
        tensors = [node for node in inputs if torch.is_tensor(values[node])]
        examples = tuple(values[node].detach().clone(memory_format=torch.contiguous_format) for node in tensors)
        dynamic = [_dynamic_axes(node.meta["val"], torch.export.Dim.AUTO) for node in tensors]
        module = torch.fx.GraphModule(torch.nn.Module(), graph)
        torch.export.save(torch.export.export(module, examples, dynamic_shapes=dynamic or None), f"{folder}/model.pt2")
        return "model.pt2"


def _dynamic_axes(traced: Any, dimension: Any) -> dict[int, Any]:
    return {axis: dimension for axis, size in enumerate(traced.shape) if not str(size).isdigit()}
