"""Find the ways to misuse TIR that TVM's verifier lets pass, and that then fail as a real bug does."""

from __future__ import annotations

import ast

from strategies.core import spellings
from strategies.core.script import Script
from strategies.core.syntax import callee, dotted, find, reads

_DIVIDES = (ast.Div, ast.FloorDiv, ast.Mod)
_DIVISIONS = ("div", "floordiv", "floormod", "truncdiv", "truncmod")
_CHOICES = ("if_then_else", "Select")


def is_added(before: Script, after: Script) -> bool:
    """Return whether an edit has made the script misuse TIR in one more place."""
    if _stray_jumps(after) > _stray_jumps(before) or _unguarded_divisions(after) > _unguarded_divisions(before):
        return True
    return before.facts.compares and _idle_blocks(after) > _idle_blocks(before)


def _idle_blocks(script: Script) -> int:
    """Count the blocks that write nothing, or that a schedule may join although they share no data."""
    blocks = [script.statement_of(call) for name in ("block", "sblock") for call in script.calls(name)]
    written = {block: _buffers(block, ast.Store) for block in blocks}
    read = {block: _buffers(block, ast.Load) for block in blocks}

    def is_joined(block: ast.stmt) -> bool:
        others = (other for other in blocks if other is not block)
        return any(written[block] & read[other] or written[other] & read[block] for other in others)

    must_join = len(blocks) > 1 and bool(script.calls("Schedule"))
    return sum(not written[block] or (must_join and not is_joined(block)) for block in blocks)


def _buffers(block: ast.stmt, access: type[ast.expr_context]) -> set[str]:
    return {dotted(each.value) for each in find(block, ast.Subscript) if isinstance(each.ctx, access)}


def _unguarded_divisions(script: Script) -> int:
    """Count the divisions whose divisor may be zero, for all that the text shows."""
    divisors = [node.right for node in script.nodes if isinstance(node, ast.BinOp) and isinstance(node.op, _DIVIDES)]
    divisors += [call.args[1] for name in _DIVISIONS for call in script.calls(name) if len(call.args) == 2]
    return sum(script.in_tir(each) and not _is_guarded(script, each) for each in divisors)


def _is_guarded(script: Script, divisor: ast.expr) -> bool:
    names = {each.id for each in reads(divisor)} - spellings.DIALECTS
    if not names:
        return any(each.value for each in find(divisor, ast.Constant))
    if callee(divisor) in ("max", *_CHOICES) or isinstance(divisor, ast.IfExp):
        return True
    tests = (
        each.args[0] if isinstance(each, ast.Call) and callee(each) in _CHOICES else getattr(each, "test", None)
        for each in script.ancestors(divisor)
    )
    return any(name.id in names for test in tests if test for name in reads(test))


def _stray_jumps(script: Script) -> int:
    """Count the jumps that are in no loop."""
    if "_loop(" not in script.text:
        return 0
    jumps = (node for node in script.nodes if callee(node) in ("break_loop", "continue_loop"))
    return sum(not any(isinstance(each, ast.For | ast.While) for each in script.ancestors(jump)) for jump in jumps)
