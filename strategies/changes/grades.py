"""How much a passing script says about the trigger. The best one keeps the failing thing, and changes one property."""

from __future__ import annotations

import ast
import collections
import enum

from strategies.changes.change import Aspect, ScriptChange
from strategies.core import spellings
from strategies.core.script import Script
from strategies.core.size import is_bare_layer
from strategies.core.syntax import callee, dotted, is_pass

# These calls only declare something, or spell a loop or a number.
_DECLARES = {"range", "float", "func_attr", "Buffer", "Tensor", *spellings.GRIDS, *spellings.SYMBOLS}
_MAY_REMOVE = (Aspect.OPERATOR, Aspect.SIMILAR_OPERATOR, Aspect.CALL, Aspect.EXPRESSION, Aspect.TEXT)
_STATEMENT = "statement"


class Grade(enum.IntEnum):
    """The lower the better."""

    PROPERTY = 0  # a dtype, a rank, a size, an attribute, the order of operands or an option
    CIRCUMSTANCE = 1  # the target, or ordinary values of the inputs
    ONE_OF_SEVERAL = 2  # the failure needs several things together, and the others stay
    SWAP = 3  # another operator or no pass, for where no form of that one passes


def grade_of(script: Script, change: ScriptChange) -> Grade | None:
    """Return None for a change that only deletes what fails."""
    if change.aspect is Aspect.TARGET or (change.aspect is Aspect.INPUT and change.was == "as given"):
        return Grade.CIRCUMSTANCE
    if change.aspect not in (*_MAY_REMOVE, Aspect.PASS, Aspect.PRIMITIVE):
        return Grade.PROPERTY
    old, new = _things(script), _things(Script(change.text))
    lost, gained = old - new, new - old
    if not lost and change.aspect in _MAY_REMOVE and change.aspect is not Aspect.OPERATOR:
        return Grade.PROPERTY
    if gained:
        return Grade.SWAP
    kinds = {kind for kind, _ in lost} - {_STATEMENT} or {_STATEMENT}
    if kinds <= {"pass"}:
        return Grade.ONE_OF_SEVERAL if any(kind == "pass" for kind, _ in new) else Grade.SWAP
    stays = "call" not in kinds and kinds <= {kind for kind, _ in new}
    return Grade.ONE_OF_SEVERAL if stays else None


def _things(script: Script) -> collections.Counter[tuple[str, str]]:
    """Count what TVM may fail on, by kind and name."""
    return collections.Counter(filter(None, (_thing(script, node) for node in script.nodes)))


def _thing(script: Script, node: ast.AST) -> tuple[str, str] | None:
    if is_pass(node) or (isinstance(node, ast.Call) and dotted(node).startswith("sch.") and "get_" not in callee(node)):
        return "pass", callee(node)
    if isinstance(node, ast.Call) and (
        is_bare_layer(script, node) or "topi." in dotted(node) or ".op." in dotted(node)
    ):
        return "operator", callee(node)
    if not isinstance(node, ast.Call | ast.BinOp | ast.stmt | ast.Subscript) or _is_in_a_type(script, node):
        return None
    name = callee(node) if isinstance(node, ast.Call) else type(getattr(node, "op", node)).__name__
    if name in _DECLARES or isinstance(node, ast.Pass | ast.Return):
        return None
    if script.in_graph(node) and not isinstance(node, ast.stmt):
        return "operator", name
    if not script.in_tir(node) or isinstance(node, ast.Subscript):
        return None
    if isinstance(node, ast.Call):
        return "call", name
    is_store = any(isinstance(each, ast.Subscript) for each in getattr(node, "targets", ()))
    return "store" if is_store else "arithmetic" if isinstance(node, ast.BinOp) else _STATEMENT, name


def _is_in_a_type(script: Script, node: ast.AST) -> bool:
    chain = [node, *script.ancestors(node)]
    parts = (getattr(outer, name, None) for outer in chain for name in ("annotation", "returns"))
    decorators = (each for outer in chain for each in getattr(outer, "decorator_list", ()))
    return any(each in chain for each in (*parts, *decorators))
