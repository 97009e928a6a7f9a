"""The neighbours of a script: the scripts that differ from it in one thing, and that need not be smaller."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial

from strategies.changes import distance, edits, inputs
from strategies.changes.change import Aspect, ScriptChange
from strategies.core.checks import is_check
from strategies.core.script import Script
from strategies.core.strategy import candidate
from strategies.core.syntax import describe, dotted, walk
from strategies.ir import buffers
from strategies.options import config, passes

_Edits = dict[Aspect, Callable[[Script], Iterable[edits.Alteration]]]

# These say how the program is to be compiled.
SETTINGS: _Edits = {
    Aspect.OPTION: partial(edits.removals, config.drop_options),
    Aspect.PASS: partial(edits.removals, passes.drop_passes),
    Aspect.PRIMITIVE: partial(edits.removals, passes.drop_primitives),
    Aspect.SCOPE: partial(edits.removals, buffers.drop_scopes),
    Aspect.DISABLED_PASS: partial(edits.removals, passes.drop_listed, prefix="disabled_pass "),
    Aspect.REQUIRED_PASS: partial(edits.removals, passes.drop_listed, prefix="required_pass "),
}
# Each of these is left out in turn for the controls.
INGREDIENTS: _Edits = {
    Aspect.OPERATOR: edits.operator_removals,
    **SETTINGS,
    Aspect.DYNAMIC_DIMENSION: edits.static_dimensions,
}
# The trigger is told from these, so each varies one thing over a few values.
VARIATIONS: _Edits = {
    Aspect.LAST_DIMENSION: inputs.last_dimensions,
    Aspect.KERNEL_SIZE: edits.kernel_sizes,
    Aspect.DTYPE: inputs.similar_dtypes,
    Aspect.INPUT: inputs.values,
    Aspect.ATTRIBUTE_VALUE: edits.attribute_values,
    Aspect.SIMILAR_OPERATOR: edits.similar_operators,
    Aspect.TARGET: edits.targets,
}
# These may make a script pass where no other change does.
MUTATIONS: _Edits = {
    Aspect.SPECIAL_VALUE: edits.special_values,
    Aspect.RANK: inputs.ranks,
    Aspect.INPUT_DTYPE: inputs.other_dtypes,
    Aspect.ARGUMENT: edits.arguments,
    Aspect.KIND_OF_NUMBER: edits.kinds_of_numbers,
    Aspect.OPERAND_ORDER: edits.operand_orders,
    Aspect.CONSTANT: inputs.constants,
    Aspect.WRITTEN_DTYPE: edits.common_dtypes,
    Aspect.CALL: edits.simpler_calls,
    Aspect.EXPRESSION: edits.arithmetic,
    Aspect.NUMBER: edits.numbers,
    Aspect.BORROWED_NUMBER: edits.borrowed_numbers,
}
_EDITS = INGREDIENTS | VARIATIONS | MUTATIONS
# The name of such a change does not say where it is.
_ANYWHERE = (Aspect.NUMBER, Aspect.BORROWED_NUMBER, Aspect.KIND_OF_NUMBER, Aspect.ARGUMENT, Aspect.SPECIAL_VALUE)


def neighbours_of(
    script: Script, aspects: Iterable[Aspect], for_twin: bool = False, checked_values: Collection[str] = ()
) -> Iterator[ScriptChange]:
    """Yield each neighbour that differs in one of the aspects, once. None is made before it is asked for.

    In search of a twin the aspects take turns, so that the likeliest change of each comes early. A twin may change what
    the search has frozen, but not what a check expects. `checked_values` are those that the check looked at, as source.
    """
    expected: set[ast.AST] = set()
    if for_twin:
        script = Script(script.text, replace(script.facts, frozen=frozenset(), fragile=False))
        expected = _expectations(script, checked_values)
    groups = [zip(itertools.repeat(aspect), _EDITS[aspect](script)) for aspect in aspects if aspect in _EDITS]
    ordered = itertools.zip_longest(*groups) if for_twin else groups
    seen = set()
    for aspect, (was, name, patch, noun) in filter(None, itertools.chain.from_iterable(ordered)):
        new = candidate(script, patch) if expected.isdisjoint(patch) else None
        if new and for_twin and not distance.is_near(script.text, new.text):  # what it leaves unused may have to stay
            new = candidate(script, patch, tidy=False)
        if new and new.text != script.text and (name, new.text) not in seen:
            seen.add((name, new.text))
            what = noun or aspect.value
            where = f" in `{distance.place(script.text, new.text)}`" if aspect in _ANYWHERE else ""
            words = f"Change the {what}{where}: `{was}` becomes `{name}`."
            if not was:
                words = f"Leave out the {what} `{name}`{where}."
            yield ScriptChange(aspect, name, words, new.text, was, noun)


def _expectations(script: Script, values: Collection[str]) -> set[ast.AST]:
    """Return what a check expects. To bend that to what TVM gives would make any script pass."""
    found: set[ast.AST] = set()
    for node in script.nodes:
        is_literal = isinstance(node, ast.Constant | ast.Tuple | ast.List | ast.UnaryOp)
        if is_literal and not isinstance(script.parent(node), ast.BinOp) and describe(node) in values:
            found.update(walk(node))
        if isinstance(node, ast.Name) and node in script.checked:
            for definition in script.names.definitions_of(node):
                only_for_checks = all(use in script.checked for use in script.names.uses_of(definition))
                is_operand = is_check(script.parent(node)) or isinstance(script.parent(node), ast.Compare)
                if only_for_checks and is_operand and _is_written_out(definition):
                    found.update(walk(definition))
    return found


def _is_written_out(definition: ast.AST) -> bool:
    value = getattr(definition, "value", None)
    return not isinstance(value, ast.Call) or dotted(value).startswith(("np.", "numpy.", "torch."))
