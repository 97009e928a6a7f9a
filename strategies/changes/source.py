"""A user's own script, edited as text, so that its layout and comments stay as they are."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from typing import Any

Splice = tuple[int, int, str]  # from one byte to another, and what takes their place


class SourceText:
    def __init__(self, text: str) -> None:
        self.tree, self._data = ast.parse(text), text.encode()
        self._starts = [0, *(match.end() for match in re.finditer(b"\n", self._data)), len(self._data)]
        self.parents = {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}

    def span(self, node: Any) -> tuple[int, int]:
        return self._starts[node.lineno - 1] + node.col_offset, self._starts[node.end_lineno - 1] + node.end_col_offset

    def text_of(self, node: ast.AST) -> str:
        return self._data[slice(*self.span(node))].decode()

    def statement_of(self, node: ast.AST) -> ast.stmt:
        while not isinstance(node, ast.stmt):
            node = self.parents[node]
        return node

    def removal(self, first: ast.AST, last: ast.AST) -> Splice:
        """Of an item among others, with its comma; and with its line, where it has that to itself."""
        start, end = self.span(first)[0], self.span(last)[1]
        if comma := re.match(rb"\s*, *", self._data[end:]):
            end += comma.end()
        elif comma := re.search(rb", *$", self._data[max(start - 8, 0) : start]):
            start -= len(comma[0])
        line = self._data.rfind(b"\n", 0, start) + 1
        rest = re.match(rb" *(#.*)?\n", self._data[end:])
        return (line, end + rest.end(), "") if rest and not self._data[line:start].strip() else (start, end, "")

    def element_removal(self, element: ast.expr) -> Splice:
        holder = self.parents[element]
        if isinstance(holder, ast.Tuple) and len(holder.elts) == 2:  # what is left still needs a comma
            other = next(each for each in holder.elts if each is not element)
            return (*self.span(holder), f"({self.text_of(other)},)")
        return self.removal(element, element)

    def own_statement(self, node: ast.AST) -> ast.stmt | None:
        """The statement that is there only for this call or store. One that also builds or checks has to stay."""
        statement = self.statement_of(node)
        if isinstance(statement, ast.Expr) and statement.value is node:
            return statement
        if isinstance(statement, ast.Assign) and node in statement.targets:
            return statement
        if isinstance(statement, ast.Assign) and isinstance(node, ast.Call) and statement.value is node:
            return statement
        return None

    def statement_removal(self, statement: ast.stmt) -> Splice:
        blocks = (value for _, value in ast.iter_fields(self.parents[statement]) if isinstance(value, list))
        if any(statement in block and len(block) > 1 for block in blocks):
            return self.removal(statement, statement)
        return (*self.span(statement), "pass")

    def added_argument(self, call: ast.Call, argument: str) -> Splice:
        given = [*call.args, *call.keywords]
        end = max(self.span(each)[1] for each in given) if given else self.span(call)[1] - 1
        return end, end, f", {argument}" if given else argument

    def end_of_line(self, node: ast.stmt) -> int:
        return self._starts[node.end_lineno or node.lineno]

    def after_opening(self, call: ast.Call) -> int:
        return self._data.index(b"(", self.span(call.func)[1]) + 1

    def spliced(self, splices: Sequence[Splice]) -> str:
        data = self._data
        for start, end, new in sorted(set(splices), reverse=True):
            data = data[:start] + new.encode() + data[end:]
        return data.decode()
