"""A check of the script's own that fits no property: find all that must stay for it to mean the same.

That is the check, the statements that give it its operands, and so on backwards. Arrays, IR and long texts end the
walk, since their content pins them better than the code that made them.
"""

from __future__ import annotations

import ast
import contextlib
import hashlib
import inspect
import re
from collections.abc import Iterator
from types import FrameType
from typing import Any

from .. import protocol, state
from ..models.literals import as_array
from ..shared import family
from . import given

_LONG_TEXT = 200
_EXITS = ("exit", "_exit", "fail")
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)


def describe(stack: list[tuple[FrameType, int]], is_comparison: bool) -> protocol.Check | None:
    """`stack` holds the script's frames, innermost first. None where the failing statement is no check."""
    frame, line = stack[0]
    with open(frame.f_code.co_filename, encoding="utf-8") as file:
        tree = ast.parse(file.read())
    around = _around(tree, line)
    if not around or not (is_comparison or _is_check(around[-1])):
        return None
    walk = _Walk(tree, pins_text=not _is_about_presence(around[-1]))
    walk.freeze(_guarded(around), frame, _scope(tree, around))
    if walk.reads_parameters and len(stack) > 1:  # a helper such as `check(actual, expected)`
        caller, at = stack[1]
        calling = _around(tree, at)
        walk.freeze(calling[-1], caller, _scope(tree, calling))
    check = _guarded(around)
    question = _question(check)
    values = () if _is_about_presence(around[-1]) else tuple(_plain_values(question, frame))
    statements, contents = ({ast.unparse(check)}, set()) if state.watch().is_loose else (walk.statements, walk.contents)
    if not state.watch().is_loose and not _is_about_presence(around[-1]):
        contents = {*contents, given.described().encode()}
    digest = hashlib.sha256(repr((ast.unparse(question), values, sorted(contents))).encode()).hexdigest()[:16]
    return protocol.Check(
        tuple(sorted(statements)),
        digest,
        values,
        _asks_tvm(check, frame, _scope(tree, around), tree),
        _is_about_presence(around[-1]),
    )


def _question(check: ast.stmt) -> ast.AST:
    """A message is no part of what is checked."""
    if isinstance(check, (ast.Assert, ast.If)):
        return check.test
    return ast.Pass() if isinstance(check, ast.Raise) else check


def _plain_values(node: ast.AST, frame: FrameType) -> Iterator[str]:
    """Of each name, attribute or item that the check reads."""
    if isinstance(node, (ast.Name, ast.Attribute, ast.Subscript)) and not any(
        isinstance(each, ast.Call) for each in ast.walk(node)
    ):
        with contextlib.suppress(Exception):  # a comprehension's variable has gone, and a property may raise
            value = eval(ast.unparse(node), frame.f_globals, frame.f_locals)
            if _is_plain(value):
                yield repr(value)
        return
    for part in ast.iter_child_nodes(node):
        yield from _plain_values(part, frame)


def _is_plain(value: Any) -> bool:
    """Not a float, which differs from run to run more easily; nor a long text, which `content` pins."""
    if type(value) in (list, tuple):
        return all(map(_is_plain, value))
    return type(value) in (bool, int, type(None)) or (
        type(value) is str and len(value) <= _LONG_TEXT and "/" not in value
    )


def _asks_tvm(check: ast.stmt, frame: FrameType, scope: ast.AST, tree: ast.Module) -> bool:
    """Whether a name in the check, or in a statement that leads up to it, is something of TVM's."""
    names, known = sorted(_names(check)), {**frame.f_globals, **frame.f_locals}
    for name in names:
        value = known.get(name)
        home = value.__name__ if inspect.ismodule(value) else type(value).__module__
        if str(home).partition(".")[0] in ("tvm_ffi", *(member.root for member in family.MEMBERS)):
            return True
        setters = _setters(scope, name) or _setters(tree, name)
        names += sorted({each for setter in setters for each in _names(setter)}.difference(names))
    return False


def _around(tree: ast.Module, line: int) -> list[ast.stmt]:
    """The statements that hold a line, outermost first."""
    return [n for n in ast.walk(tree) if isinstance(n, ast.stmt) and n.lineno <= line <= (n.end_lineno or 0)]


def _scope(tree: ast.Module, around: list[ast.stmt]) -> ast.AST:
    return next((each for each in reversed(around) if isinstance(each, ast.FunctionDef)), tree)


def _is_check(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        name = ast.unparse(statement.value.func).rpartition(".")[2]
        return name in _EXITS or name.startswith("assert")
    return isinstance(statement, (ast.Assert, ast.Raise))


def _is_about_presence(check: ast.stmt) -> bool:
    """`assert "x" not in source` fails for as long as the text holds that, however the rest of it changes."""
    test = getattr(check, "test", None)
    return isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.NotIn)


def _guarded(around: list[ast.stmt]) -> ast.stmt:
    """A `raise` or an exit means nothing without the `if` that leads to it."""
    has_own_test = isinstance(around[-1], ast.Assert)
    guards = [each for each in around[:-1] if isinstance(each, ast.If) and "__name__" not in ast.unparse(each.test)]
    return guards[-1] if guards and not has_own_test else around[-1]


def _names(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _root(node: ast.AST) -> str:
    while isinstance(node, (ast.Attribute, ast.Subscript, ast.Call)):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def _sets(statement: ast.AST, name: str) -> bool:
    if isinstance(statement, _DEFINITIONS):
        return statement.name == name
    if isinstance(statement, ast.Expr):  # such as `analyzer.update(...)`
        return isinstance(getattr(statement.value, "func", None), ast.Attribute) and _root(statement.value) == name
    if isinstance(statement, (ast.AugAssign, ast.AnnAssign)):
        return _root(statement.target) == name
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    return any(_root(each) == name for target in targets for each in getattr(target, "elts", [target]))


def _setters(holder: ast.AST, name: str) -> list[ast.stmt]:
    """Those in one scope. One that sets a flag stands with its `if`."""
    found = []
    for child in ast.iter_child_nodes(holder):
        if isinstance(child, ast.stmt) and _sets(child, name):
            is_flag = isinstance(holder, ast.If) and "__name__" not in ast.unparse(holder.test)
            found.append(holder if isinstance(holder, ast.If) and is_flag else child)
        elif not isinstance(child, (*_DEFINITIONS, ast.expr)):
            found += _setters(child, name)
    return found


def content(value: Any) -> bytes | None:
    """None for a value that says too little about where it came from."""
    if isinstance(value, (list, tuple)) and value:
        parts = [content(each) for each in value]
        return None if None in parts else b"".join(filter(None, parts))
    if isinstance(value, str):
        return re.sub(r"0x\w+", "", value).encode() if len(value) > _LONG_TEXT else None
    if hasattr(type(value), "script") or (hasattr(type(value), "astype") and hasattr(type(value), "same_as")):
        return str(value).encode()
    if hasattr(type(value), "shape") and hasattr(type(value), "dtype") and len(value.shape):
        return bytes(as_array(value).tobytes())
    return None


class _Walk:
    def __init__(self, tree: ast.Module, pins_text: bool) -> None:
        self._tree, self._pins_text = tree, pins_text
        self._followed: set[tuple[int, str]] = set()
        self.statements: set[str] = set()
        self.contents: set[bytes] = set()
        self.reads_parameters = False

    def freeze(self, statement: ast.stmt, frame: FrameType, scope: ast.AST) -> None:
        self.statements.add(ast.unparse(statement))
        for name in sorted(_names(statement)):
            is_local = name in frame.f_locals and not isinstance(statement, _DEFINITIONS)
            if is_local or name in frame.f_globals:
                value = frame.f_locals[name] if is_local else frame.f_globals[name]
                self._follow(name, value, frame, scope if is_local else self._tree)

    def _follow(self, name: str, value: Any, frame: FrameType, scope: ast.AST) -> None:
        if inspect.ismodule(value) or (id(scope), name) in self._followed:
            return
        self._followed.add((id(scope), name))
        setters, held = _setters(scope, name), content(value)
        self.reads_parameters |= not setters and scope is not self._tree
        if held is None:
            if isinstance(value, (bool, int, float, str)) and not setters:  # a parameter, or a loop's variable
                self.contents.add(repr(value).encode())
            for setter in setters:
                self.freeze(setter, frame, scope)
        elif hasattr(type(value), "script") or (isinstance(value, str) and self._pins_text):
            self.contents.add(held)
            self._keep(setters if isinstance(value, str) else [])
        else:
            self.contents.update([] if isinstance(value, str) else [held])
            self._keep(setters)

    def _keep(self, setters: list[ast.stmt]) -> None:
        """They stay, with the reference code that they call, but what they are given may shrink."""
        for setter in setters:
            self.statements.add(ast.unparse(setter))
            for definition in (each for name in _names(setter) for each in _setters(self._tree, name)):
                if isinstance(definition, ast.FunctionDef) and not re.search(r"tvm|relax", ast.unparse(definition)):
                    self.statements.add(ast.unparse(definition))
