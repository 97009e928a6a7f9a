"""Find the ways to misuse TIR that TVM's verifier lets pass, and that then fail as a real bug does."""

from __future__ import annotations

import ast

from strategies.core.script import Script
from strategies.core.syntax import callee, dotted, find


def is_added(before: Script, after: Script) -> bool:
    """Return whether an edit has made the script misuse TIR in one more place."""
    if _stray_jumps(after) > _stray_jumps(before):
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


def _stray_jumps(script: Script) -> int:
    """Count the jumps that are in no loop."""
    if "_loop(" not in script.text:
        return 0
    jumps = (node for node in script.nodes if callee(node) in ("break_loop", "continue_loop"))
    return sum(not any(isinstance(each, ast.For | ast.While) for each in script.ancestors(jump)) for jump in jumps)
