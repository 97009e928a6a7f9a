"""Replace generated names with short ones. Names that a person chose stay."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterator
from typing import Any

from strategies.core.script import Script
from strategies.core.strategy import Edit, independent
from strategies.core.syntax import assigned_name, changed, find, is_graph_function, is_prim_func, string, writes

_GENERATED = re.compile(r".*\d|.*_\d+_.*|onnx_.*|lv|gv|[pbc]_.*|T_.*|.{16,}")
_INDEX = re.compile(r"v?_?(ax|[ik])\d+.*|.*_\d+_\d+|.*_fused.*")


@independent
def shorten(script: Script) -> Iterator[Edit]:
    patch: dict[Any, Any] = {}
    for function in script.all(ast.FunctionDef):
        if is_graph_function(function) or (is_prim_func(function) and not script.facts.fragile):
            new = _new_names(script, function)
            patch |= {node: changed(node, id=new[node.id]) for node in find(function, ast.Name) if node.id in new}
            patch |= {node: changed(node, arg=new[node.arg]) for node in function.args.args if node.arg in new}
            if script.in_onnx(function):  # its inputs are fed by name
                keys = [key for table in script.all(ast.Dict) for key in table.keys]
                patch |= {key: ast.Constant(new[name]) for key in keys if (name := string(key) or "") in new}
    if patch:
        yield Edit("names", patch)


def _new_names(script: Script, function: ast.FunctionDef) -> dict[str, str]:
    parameters = [each.arg for each in function.args.args]
    local = writes(function)
    taken = {*parameters, *(each.id for each in find(function, ast.Name))}
    quoted = " ".join(string(each) or "" for each in find(function, ast.Constant) if not is_prim_func(function))
    indices = {name for loop in find(function, ast.For) for name in writes(loop.target)}
    constants = {assigned_name(each) for each in find(function, ast.AnnAssign) if script.in_onnx(function)}
    # A cut leaves an input with the name of the operator that made it. A lone input needs no telling apart.
    lone = [name for name in parameters if name != "self"] if len({*parameters} - {"self"}) == 1 else []
    new = {}
    for name in dict.fromkeys([*parameters, *local]):
        if not (_GENERATED.fullmatch(name) or (name in lone and name[1:])) or re.search(rf"\b{name}\b", quoted):
            continue
        if is_prim_func(function):
            prefix = "v" if name.startswith("v") else ""
            choices = [prefix + each for each in "ijkl"] if name in indices or _INDEX.fullmatch(name) else list("ABCDE")
        else:
            stem = re.sub(r"[_\d]+$", "", name).lower()
            meaningful = name not in parameters and 3 < len(stem) < 16 and stem not in ("float", "slice")
            choices = list("xyzw" if name in parameters else "abcd" if name in constants else "yzuv")
            is_alone = len({*local} - constants) == 1
            choices = [stem, *choices] if meaningful and not is_alone else choices
        if chosen := next(itertools.filterfalse(taken.__contains__, choices), None):
            new[name] = chosen
            taken.add(chosen)
    return new
