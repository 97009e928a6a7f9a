"""Give the values of an ONNX model names that both Python and the text format accept."""

from __future__ import annotations

import collections
from typing import Any

from ..shared import graphs
from .literals import Identifiers

_RESERVED = (*graphs.ONNX_DTYPES, "seq", "map", "optional", "sparse_tensor", "tensor", "verbatim", "onnx_graph")


class Renamer:
    """Renames in place. No two values share a name afterwards, not even in different subgraphs."""

    def __init__(self) -> None:
        self._names = Identifiers(*_RESERVED)
        self.places: dict[str, str] = {}  # for each new name, that of its node, or else its own old one
        self.variables: dict[str, str] = {}  # for each old name, the new one

    def model(self, proto: Any) -> dict[str, str]:
        """Returns the new name of each value of the main graph."""
        scope = self._graph(proto.graph, "g", collections.ChainMap())
        for function in proto.functions:
            inner: collections.ChainMap[str, str] = collections.ChainMap()
            function.input[:] = [self._define(name, name, inner) for name in function.input]
            self._nodes(function, inner)
            function.output[:] = [inner.get(name, name) for name in function.output]
            if hasattr(function, "value_info"):
                del function.value_info[:]
        return dict(scope)

    def _define(self, name: str, place: str, scope: collections.ChainMap[str, str]) -> str:
        if not name or name not in scope.maps[0]:  # an initializer may also be listed as an input
            scope[name] = self._names(object(), name or "unused")
            self.places[scope[name]] = place
            self.variables[name] = scope[name]
        return scope[name]

    def _graph(self, graph: Any, name: str, scope: collections.ChainMap[str, str]) -> collections.ChainMap[str, str]:
        graph.name = name
        for named in (*graph.input, *graph.initializer):
            named.name = self._define(named.name, named.name, scope)
        self._nodes(graph, scope)
        for named in (*graph.value_info, *graph.output):
            named.name = self._use(named.name, scope)
        return scope

    def _use(self, name: str, scope: collections.ChainMap[str, str]) -> str:
        return name and (scope[name] if name in scope else self._names(name, name))

    def _nodes(self, holder: Any, scope: collections.ChainMap[str, str]) -> None:
        for node in holder.node:
            node.input[:] = [self._use(name, scope) for name in node.input]
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    self._graph(attribute.g, attribute.name.removesuffix("_branch"), scope.new_child())
            outputs = list(node.output)
            while outputs and not outputs[-1]:
                outputs.pop()
            place = node.name or next(filter(None, outputs), node.op_type)
            node.output[:] = [self._define(name, node.name or name or place, scope) for name in outputs]
