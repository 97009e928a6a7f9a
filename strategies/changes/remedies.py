"""Small changes to a user's own script that may get it past a failure. Its layout and comments stay as they are."""

from __future__ import annotations

import ast
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from strategies.changes.change import Aspect, ScriptChange
from strategies.changes.importers import ONNX, TORCH, importer_calls
from strategies.changes.source import SourceText, Splice
from strategies.core.syntax import callee, find, is_build, keyword, string

_IMPORTER_FLAGS = {
    "from_exported_program": ("run_ep_decomposition=False",),
}


@dataclass(frozen=True)
class Remedy(ScriptChange):
    """A change to the user's script that may get it past the failure.

    Its aspect decides what has to be shown of it, and its name is that of the pass or the importer that it concerns.
    """

    drops: tuple[str, ...] = ()  # the options that it is meant to leave out


def _spliced(
    source: SourceText, splices: Sequence[Splice], words: str, aspect: Aspect, name: str = "", drops: Sequence[str] = ()
) -> Iterator[Remedy]:
    """Yield the remedy that all the splices make together, where there are any and they leave Python."""
    text = source.spliced(splices)
    try:
        ast.parse(text)
    except SyntaxError:
        return
    if splices:
        yield Remedy(aspect, name, words, text, drops=tuple(drops))


def without_option(text: str, label: str, kind: str) -> Iterator[Remedy]:
    """`label` is a config key, with the keys within it joined by dots; a listed pass; or `opt_level=3`.

    `kind` is the argument of `PassContext` that would hold it.
    """
    source, splices = SourceText(text), []
    for node in ast.walk(source.tree):
        name, holder = string(node), source.parents.get(node)
        if isinstance(node, ast.keyword) and callee(holder) == "PassContext" and label.startswith(f"{node.arg}="):
            splices.append(source.removal(node, node))
        if (
            not isinstance(node, ast.expr)
            or holder is None
            or not name
            or not (label == name or label.startswith(f"{name}."))
        ):
            continue
        if isinstance(holder, ast.Dict) and node in holder.keys:
            splices.append(source.removal(node, holder.values[holder.keys.index(node)]))
        elif isinstance(holder, ast.Tuple) and len(holder.elts) == 2 and isinstance(source.parents[holder], ast.List):
            splices.append(source.removal(holder, holder))  # a pair of a key and its value
        elif isinstance(holder, ast.List | ast.Tuple | ast.Set):
            splices.append(source.element_removal(node))
        elif isinstance(holder, ast.Subscript) or callee(holder) in ("append", "add"):
            statement = source.own_statement(holder)
            splices += [source.statement_removal(statement)] if statement else []
    change = f"Leave `{label}` out of the pass options."
    yield from _spliced(source, splices, change, Aspect.OPTION, drops=[label])
    yield from _spliced(source, list(_filtered_options(source, label, kind)), change, Aspect.OPTION, drops=[label])


def _filtered_options(source: SourceText, label: str, kind: str) -> Iterator[Splice]:
    """Filter the options that are computed, or that come from the command line or a file."""
    for context in (call for call in find(source.tree, ast.Call) if callee(call) == "PassContext"):
        option = keyword(context, kind)
        if option is None or isinstance(option.value, ast.List | ast.Dict):
            continue
        given = source.text_of(option.value)
        if not isinstance(option.value, ast.Name | ast.Attribute | ast.Subscript | ast.Call):
            given = f"({given})"
        if kind == "config":
            kept = f'{{key: value for key, value in {given}.items() if key != "{label}"}}'
        else:
            kept = f'[name for name in {given} if name != "{label}"]'
        yield (*source.span(option.value), kept)


def without_config(text: str, keys: Sequence[str]) -> Iterator[Remedy]:
    """Behind the failure of one option may lie that of another. `keys` are all that the script's run had."""
    source, splices = SourceText(text), []
    for context in (call for call in find(source.tree, ast.Call) if callee(call) == "PassContext"):
        for given in context.keywords:
            if given.arg == "config":
                splices.append(source.removal(given, given))
            elif given.arg is None:
                splices.append((*source.span(given.value), f'{{**({source.text_of(given.value)}), "config": {{}}}}'))
    listed = ", ".join(f"`{key}`" for key in keys)
    change = f"Leave the whole config out of the pass options: {listed}."
    return _spliced(source, splices, change, Aspect.OPTION, drops=keys)


def without_pass(text: str, name: str) -> Iterator[Remedy]:
    source, splices = SourceText(text), []
    for made in (call for call in find(source.tree, ast.Call) if callee(call) == name):
        user = source.parents[made]
        if isinstance(user, ast.Call) and user.func is made and user.args:
            statement = source.statement_of(user)
            is_in_place = ast.unparse(statement) == f"{ast.unparse(user.args[0])} = {ast.unparse(user)}"
            unapplied = (*source.span(user), source.text_of(user.args[0]))
            splices.append(source.statement_removal(statement) if is_in_place else unapplied)
        elif isinstance(user, ast.List | ast.Tuple):
            holder = source.parents[user]
            is_labelled = isinstance(user, ast.Tuple) and isinstance(holder, ast.List | ast.Tuple)
            splices.append(source.element_removal(user if is_labelled else made))
        elif isinstance(user, ast.Dict):
            splices.append(source.removal(user.keys[user.values.index(made)] or made, made))
        elif callee(user) == "append" and (appending := source.own_statement(user)):
            splices.append(source.statement_removal(appending))
    return _spliced(source, splices, f"Do not run the pass `{name}`.", Aspect.PASS, name)


def with_pass_disabled(text: str, name: str, core: str) -> Iterator[Remedy]:
    """A new PassContext would hide the options of one that the script has, so it is only for a script with none."""
    source, change = SourceText(text), f"Disable the pass `{name}`."
    calls = find(source.tree, ast.Call)
    if contexts := [call for call in calls if callee(call) == "PassContext"]:
        listings = [each for call in contexts for each in _disabling(source, call, name)]
        yield from _spliced(source, listings, change, Aspect.DISABLED_PASS, name)
        return
    splices = []
    for statement in {source.statement_of(call) for call in calls if is_build(call)}:
        margin = " " * statement.col_offset
        body = textwrap.indent(margin + source.text_of(statement), "    ")
        imports = "" if re.search(rf"(?m)^import {core}\b", text) else f"import {core}\n{margin}"
        wrapped = f'{imports}with {core}.transform.PassContext(disabled_pass=["{name}"]):\n{body}'
        splices.append((*source.span(statement), wrapped))
    yield from _spliced(source, splices, change, Aspect.DISABLED_PASS, name)


def _disabling(source: SourceText, context: ast.Call, name: str) -> Iterator[Splice]:
    spread = [each for each in context.keywords if each.arg is None]
    if listed := keyword(context, "disabled_pass"):
        given = source.text_of(listed.value)
        if not isinstance(listed.value, ast.List | ast.Tuple | ast.Set):
            given = f"({given} or [])"
        yield (*source.span(listed.value), f'[*{given}, "{name}"]')
    elif len(spread) == 1:  # it may hold a list of its own
        given = source.text_of(spread[0].value)
        listing = f'[*(({given}).get("disabled_pass") or []), "{name}"]'
        if isinstance(spread[0].value, ast.Name):
            listing = f'[*({given}.get("disabled_pass") or []), "{name}"]'
        yield (*source.span(spread[0].value), f'{{**{given}, "disabled_pass": {listing}}}')
    else:
        yield source.added_argument(context, f'disabled_pass=["{name}"]')


def without_primitive(text: str, name: str) -> Iterator[Remedy]:
    """Leave out each call alone, the last first, and then all of them."""
    source = SourceText(text)
    calls = [call for call in find(source.tree, ast.Call) if callee(call) == name]
    statements = [statement for statement in map(source.own_statement, calls) if statement]
    for statement in statements[::-1][:3]:
        change = f"Leave out the schedule primitive `{name}` on line {statement.lineno}."
        yield from _spliced(source, [source.statement_removal(statement)], change, Aspect.PRIMITIVE)
    if len(statements) > 1:
        splices = list(map(source.statement_removal, statements))
        yield from _spliced(source, splices, f"Leave out each `{name}`.", Aspect.PRIMITIVE)


def with_importer_flag(text: str) -> Iterator[Remedy]:
    source = SourceText(text)
    for importer, flags in _IMPORTER_FLAGS.items():
        calls = [call for call in find(source.tree, ast.Call) if callee(call) == importer]
        for flag in flags:
            lacking = [call for call in calls if not keyword(call, flag.partition("=")[0])]
            splices = [source.added_argument(call, flag) for call in lacking]
            yield from _spliced(source, splices, f"Give `{flag}` to `{importer}`.", Aspect.IMPORT, importer)


def with_static_shapes(text: str, shapes: Mapping[str, Sequence[int]]) -> Iterator[Remedy]:
    """`shapes` are those of the inputs of an ONNX model. One of PyTorch's is exported with those that it was given."""
    source = SourceText(text)
    splices = [source.removal(each, each) for each in find(source.tree, ast.keyword) if each.arg == "dynamic_shapes"]
    if shapes:
        listed = {name: list(shape) for name, shape in shapes.items()}
        calls = [call for call in importer_calls(source.tree, ONNX) if len(call.args) < 2]
        splices = [
            source.added_argument(each, f"shape_dict={listed}") for each in calls if not keyword(each, "shape_dict")
        ]
    change = "Fix the shapes of the inputs. That gives up dynamic shapes: the model refuses any other size."
    return _spliced(source, splices, change, Aspect.IMPORT, ONNX if shapes else TORCH)
