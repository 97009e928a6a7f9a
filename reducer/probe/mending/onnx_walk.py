"""The import of an ONNX model, beside the values of onnxruntime."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Collection, Iterator
from typing import Any, ClassVar

from .. import versions
from ..models import onnx_running
from ..models.nodes import OnnxNode
from ..models.onnx_model import OnnxModel
from ..patching import Call
from .block import Block
from .onnx_types import StatedTypes
from .walk import RefusedError, Site, Walk


class OnnxWalk(Walk):
    MEANS: ClassVar[dict[str, str]] = {
        "folded": "Compute {} during the import.",
        "typed": "State the dtype and the shape of the result of {}.",
        "on_constants": "Compute the constant operands of {} during the import.",
        "on_tensors": "Give {} its operands as tensors of stated shapes.",
        "broadcast": "Broadcast the operands of {} when the model runs.",
        "widened": "Compute {} in a wider dtype.",
        "by_its_body": "Replace {} by its function body.",
        "in_a_later_opset": "Convert {} to a later opset.",
        "in_onnxruntime": "Run {} in onnxruntime.",
        "in_the_evaluator": "Run {} in ONNX's reference evaluator.",
    }
    OUTSIDE: ClassVar[dict[str, str]] = {
        "in_onnxruntime": "onnxruntime",
        "in_the_evaluator": "ONNX's reference evaluator",
    }

    def __init__(self, call: Call, model: OnnxModel, inputs: list[list[Any]]) -> None:
        self.block, self._call, self._model, self._inputs = Block("onnx_means"), call, model, inputs
        self._onnx, self._graph = sys.modules["onnx"], model.proto.graph
        self._importer: Any = None
        self._operands, self._results = self.block.functions["operands_of"], self.block.functions["results_of"]
        self._last_users = {name: index for index, node in enumerate(self._graph.node) for name in self._operands(node)}
        self._types = StatedTypes(self._alone)
        self.total = len(self._graph.node)

    def run(self, convert: Callable[[Site], Any]) -> None:
        steps, known = (
            self._steps(self._inputs),
            sys.modules["tvm.relax.frontend.onnx.onnx_frontend"]._get_convert_map(),
        )

        def follow(node: Any, importer: Any) -> Any:
            self.values = next(steps)
            if self._importer is None:
                self._importer = importer
                self._types.begin(self.inputs(), self.values)
            self._types.state(node, self._operands(node), self.values)
            converted = convert(self._site(node, node.op_type in (*known, "If")))
            results = [converted] if len(self._results(node)) == 1 else converted
            self._types.learn(dict(zip(self._results(node), results)), self.values)
            return results

        self.block.functions.update(convert=follow, stated_types=lambda: self._types)
        self.block.functions["import_model"](self._call.plain, self._call[0], **self._call.after(0))

    def _steps(self, sets: list[list[Any]]) -> Iterator[list[dict[str, Any]]]:
        """Yield the values just after each node, among which are still its operands."""
        weights = {each.name: each for each in self._graph.initializer}
        values = [dict(zip(onnx_running.input_names(self._model.proto), each)) for each in sets]
        for index, node in enumerate(self._graph.node):
            for name in (each for each in self._operands(node) if each not in values[0]):
                array = self._onnx.numpy_helper.to_array(weights[name])
                for live in values:
                    live[name] = array
            for live, results in zip(values, self._computed(node, values)):
                live.update(zip(self._results(node), results))
            yield values
            for name in (each for each in self._operands(node) if self._last_users[each] == index):
                for live in values:
                    del live[name]

    def _computed(self, node: Any, values: list[dict[str, Any]]) -> list[list[Any]]:
        names = self._operands(node)
        feeds = [{name: live[name] for name in names} for live in values]
        if len(feeds) > 1 and all(each[name] is feeds[0][name] for each in feeds for name in names):
            return self._computed(node, values[:1]) * len(values)
        model = self._alone([node], {name: self._type(value) for name, value in feeds[0].items()})
        with contextlib.suppress(Exception):  # onnxruntime is missing, or lacks a kernel
            session = onnx_running.session(model)
            return [session.run(None, each) for each in feeds]
        results: list[list[Any]] = []
        try:
            results.extend(onnx_running.run(model, list(each.values())) for each in feeds)
        except Exception as error:  # each library has its own
            raise RefusedError(len(results), error) from error
        return results

    def _type(self, value: Any, shape: Any = None) -> Any:
        helper = self._onnx.helper
        if isinstance(value, list):
            return helper.make_sequence_type_proto(
                self._type(value[0]) if value else helper.make_tensor_type_proto(1, None)
            )
        return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), shape)

    def _alone(self, nodes: list[Any], inputs: dict[str, Any], constants: dict[str, Any] | None = None) -> Any:
        """Return a model of some nodes, whose outputs are the results that none of them uses."""
        helper, whole = self._onnx.helper, self._model.proto
        used = {name for node in nodes for name in self._operands(node)}
        graph = helper.make_graph(
            nodes,
            "main",
            [helper.make_value_info(name, kind) for name, kind in inputs.items()],
            [
                helper.make_empty_tensor_value_info(name)
                for each in nodes
                for name in self._results(each)
                if name not in used
            ],
            [self._onnx.numpy_helper.from_array(array, name) for name, array in (constants or {}).items()],
        )
        version = max(whole.ir_version, 4)  # the first in which an initializer need not be an input
        return helper.make_model(graph, ir_version=version, opset_imports=whole.opset_import, functions=whole.functions)

    def _site(self, node: Any, has_converter: bool) -> Site:
        nodes, results = self._importer._nodes, self._results(node)
        known = OnnxNode(node, [nodes.get(name) for name in node.input], self._importer.bb, self._model)
        attributes = b"".join(each.SerializeToString() for each in node.attribute)
        slots = [bool(name) for name in (*node.input, *node.output)]
        form = f"{node.op_type} {slots} {hash(attributes)}"
        if node.op_type == "Constant":  # there are hundreds, and only their kind matters
            form = f"Constant {node.attribute[0].name} {node.attribute[0].t.data_type}"
        operands = {name: nodes[name] for name in self._operands(node)}
        is_used = any(name in self._last_users for name in results)
        is_output = any(each.name in results for each in self._graph.output)
        return Site(
            known,
            node,
            results[:1],
            form,
            operands,
            results,
            node.name or results[0],
            has_converter,
            is_used,
            is_output,
        )

    def converted(self, site: Site, means: str, builder: Any = None, operands: dict[Any, Any] | None = None) -> Any:
        if operands is not None:
            self._importer.bb = builder
            self._importer._nodes.update(operands)
        results = self.block.functions[means](site.raw, self._importer)
        return results[0] if site.node.has_one_result else results

    def inputs(self) -> dict[Any, Any]:
        return {name: self._importer._nodes[name] for name in onnx_running.input_names(self._model.proto)}

    def as_array(self, value: Any) -> Any:
        return value if value is None or isinstance(value, list) else sys.modules["numpy"].asarray(value)

    def expected(self, site: Site, index: int) -> list[Any]:
        live, outputs = self.values[index], {each.name for each in self._graph.output}
        return [
            self.as_array(live[name]) if name in self._last_users or name in outputs else None for name in site.results
        ]

    def is_repeatable(self, site: Site) -> bool:
        return not site.node.operator.startswith(("Random", "Bernoulli", "Multinomial"))

    def text(self, table: list[str]) -> str:
        tables = {"mends": table, "stated_types": self._types.lines()}
        return self.block.text(tables, "return functools.partial(import_model, importer)")

    def replay(self, index: int) -> Iterator[dict[Any, Any]]:
        return (values[0] for values in self._steps([self._inputs[index]]))

    def save(self, sites: Collection[Site], values: dict[Any, Any], folder: str) -> str:
        made = {name for site in sites for name in site.results}
        outer = {name: value for site in sites for name, value in site.operands.items() if name not in made}
        constants = {name: values[name] for name, value in outer.items() if versions.constant_array(value) is not None}
        symbols: dict[str, str] = {}
        inputs = {}
        for name in (each for each in outer if each not in constants):
            sizes = versions.sizes_in(versions.type_of(outer[name])) or ()
            shape = list(values[name].shape)
            for axis, size in enumerate(sizes[: len(shape)]):
                if not hasattr(size, "value"):
                    shape[axis] = symbols.setdefault(f"{size} {shape[axis]}", f"n{len(symbols)}")
            inputs[name] = self._type(values[name], shape)
        model = self._alone([site.raw for site in sites], inputs, constants)
        for output in model.graph.output:
            output.type.CopyFrom(self._type(values[output.name], [None] * values[output.name].ndim))
        self._onnx.save(model, f"{folder}/model.onnx")
        os.mkdir(f"{folder}/test_data_set_0")
        for index, name in enumerate(inputs):
            tensor = self._onnx.numpy_helper.from_array(values[name], name)
            self._onnx.save_tensor(tensor, f"{folder}/test_data_set_0/input_{index}.pb")
        return "model.onnx"
