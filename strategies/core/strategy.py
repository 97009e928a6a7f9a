"""Strategies propose; the engine searches.

A strategy is a pure function from a script to a list of edits, any subset of which it can apply. It is
deterministic, lists the edit to try first first, and does not loop to its own fixpoint. It need not prove that
an edit is valid or smaller: `candidate` and the judge decide that.
"""

from __future__ import annotations

import ast
import itertools
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from strategies.core import tags
from strategies.core.leftovers import without_leftovers
from strategies.core.script import Patch, Script, patched, source
from strategies.core.syntax import changed, describe, is_import, statement

Axis = Literal["model", "ir", "config", "passes", "python"]
_IMPLICIT = {"T", "R", "op", "tensor"}  # text in strings uses these without importing them


@dataclass(frozen=True)
class Edit:
    """One change that a strategy proposes."""

    label: str  # the engine recognises an edit that failed before by this
    patch: Patch
    keeps_meaning: bool = False  # it only puts one spelling of a value for another, which even a check allows


@dataclass(frozen=True)
class Edits:
    """All that a strategy proposes for one script. `combine` makes one patch of those at the given indices."""

    labels: Sequence[str]
    combine: Callable[[Sequence[int]], Patch]


Propose = Callable[[Script], Edits]


@dataclass(frozen=True)
class Strategy:
    """One kind of edit, and how the engine should search it."""

    id: str  # such as `tir.drop_noise`
    axis: Axis
    propose: Propose
    bulk: bool = False  # most edits succeed, so start with all of them and halve; otherwise start with one and grow
    tidy: bool = True  # also remove what the edits leave unused
    finds_cures: bool = False  # it changes how the program is compiled, so an edit that once cured it is never made
    sets_up: bool = False  # it changes what every program needs, so a script that passes has to bear the same edit
    faithful: bool = False  # every operator that remains has the inputs that it had
    loosens: bool = False  # it lifts a constraint, so the edits that failed under it are tried again at once

    @property
    def title(self) -> str:
        return self.id.replace(".", ": ").replace("_", " ")


def remove(node: ast.AST) -> Edit:
    return Edit(describe(node), {node: None})


def replace(node: ast.AST, new: ast.AST | Sequence[ast.AST]) -> Edit:
    shown = describe(new) if isinstance(new, ast.AST) else describe(new[0]) if new else ""
    return Edit(f"{describe(node)} -> {shown}", {node: new})


def independent(find: Callable[[Script], Iterable[Edit]]) -> Propose:
    """For edits that are ready-made patches. Of two that touch the same node, the earlier wins."""

    def propose(script: Script) -> Edits:
        edits = [edit for edit in find(script) if _is_allowed(script, edit)]

        def combine(chosen: Sequence[int]) -> Patch:
            patch: dict[Any, Any] = {}
            for index in chosen:
                if patch.keys().isdisjoint(edits[index].patch):
                    patch.update(edits[index].patch)
            return patch

        return Edits([edit.label for edit in edits], combine)

    return propose


def _is_allowed(script: Script, edit: Edit) -> bool:
    return script.frozen.isdisjoint(edit.patch) if edit.keeps_meaning else script.allows(edit.patch)


def with_imports(script: Script, lines: Sequence[str]) -> dict[Any, Any]:
    """A patch that adds these statements after the script's leading imports, unless it has them."""
    present = {ast.unparse(each) for each in script.tree.body if is_import(each)}
    needed = [statement(line) for line in lines if line not in present]
    imports = list(
        itertools.takewhile(is_import, script.tree.body[1:] if ast.get_docstring(script.tree) else script.tree.body)
    )
    if not needed:
        return {}
    if imports:
        return {imports[-1]: [imports[-1], *needed]}
    return {script.tree: changed(script.tree, body=[*needed, *script.tree.body])}


def candidate(script: Script, patch: Patch, tidy: bool = True) -> Script | None:
    """The patched script, or None where it cannot run: broken syntax, or a name that is no longer bound."""
    if not patch:
        return None
    try:
        tree = patched(script.tree, patch)
        tree = without_leftovers(tree, script.names) if tidy else tree
        text = source(tree)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(text, "candidate", "exec", dont_inherit=True)
        result = Script(text, tags=tags.collect(tree) if script.tags else ())
    except (SyntaxError, ValueError, RecursionError):
        return None
    unbound = script.names.unbound | _IMPLICIT if script.names.unbound else set()
    return None if result.names.unbound - unbound else result
