"""Draw one-line changes to TVM's Python by seed, and print as JSON those under which a model fails.

It runs in the Python that has TVM. Each change is tried in a fork, so no file of TVM's is touched.
"""

from __future__ import annotations

import ast
import copy
import dataclasses
import gc
import importlib
import json
import os
import random
import signal
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.planted_models import MODELS

_SECONDS = 60  # a change that makes the model hang is not kept
_OPERATORS: dict[type, type] = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Add, ast.Div: ast.Mult}
_OPERATORS |= {ast.FloorDiv: ast.Mult, ast.Mod: ast.FloorDiv, ast.And: ast.Or, ast.Or: ast.And}
_OPERATORS |= {ast.Lt: ast.GtE, ast.LtE: ast.Lt, ast.Gt: ast.LtE, ast.GtE: ast.Gt, ast.Eq: ast.NotEq, ast.NotEq: ast.Eq}


@dataclasses.dataclass(frozen=True)
class Mutation:
    model: str
    file: str  # within the package
    function: str
    line: int
    text: str  # of the changed line

    def applied_to(self, source: str) -> str:
        lines = source.split("\n")
        lines[self.line - 1] = self.text
        return "\n".join(lines)


def _slips(node: ast.AST) -> Iterator[ast.expr]:
    """Yield an expression as a programmer might get it wrong."""
    changed: Any = copy.deepcopy(node)
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        yield ast.Constant(not node.value if isinstance(node.value, bool) else node.value + 1)
    elif isinstance(node, ast.UnaryOp):
        yield node.operand
    elif isinstance(node, ast.BinOp | ast.BoolOp) and type(node.op) in _OPERATORS:
        changed.op = _OPERATORS[type(node.op)]()
        yield changed
    elif isinstance(node, ast.Compare) and type(node.ops[0]) in _OPERATORS:
        changed.ops[0] = _OPERATORS[type(node.ops[0])]()
        yield changed
    elif isinstance(node, ast.Call):
        if node.keywords:
            yield ast.Call(node.func, node.args, node.keywords[:-1])
        if len(node.args) > 1:
            yield ast.Call(node.func, [*node.args[:-2], node.args[-1], node.args[-2]], node.keywords)


def changes_of(source: str, ran: set[int]) -> Iterator[tuple[str, int, str]]:
    """Yield the function, the number and the new text of each change to one of these lines."""
    module, lines = ast.parse(source), source.split("\n")
    bodies = {"": module.body, **{f"{each.name}.": each.body for each in module.body if isinstance(each, ast.ClassDef)}}
    for prefix, body in bodies.items():
        for function in (each for each in body if isinstance(each, ast.FunctionDef)):
            for node in ast.walk(ast.Module(function.body, [])):
                if not isinstance(node, ast.expr) or node.lineno not in ran or node.lineno != node.end_lineno:
                    continue
                line = lines[node.lineno - 1]
                for slip in _slips(node):
                    text = f"{line[: node.col_offset]}({ast.unparse(slip)}){line[node.end_col_offset :]}"
                    yield prefix + function.name, node.lineno, text


def _lines_run(script: str, package: Path) -> dict[str, set[int]]:
    ran: dict[str, set[int]] = {}

    def trace(frame: types.FrameType, _event: str, _argument: Any) -> Any:
        if not frame.f_code.co_filename.startswith(f"{package}/"):
            return None
        ran.setdefault(frame.f_code.co_filename, set()).add(frame.f_lineno)
        return trace

    exec(script, {})  # all that is imported late is imported here, and not traced
    sys.settrace(trace)
    exec(script, {})
    sys.settrace(None)
    return ran


def _code_objects(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for inner in (each for each in code.co_consts if isinstance(each, types.CodeType)):
        yield from _code_objects(inner)


def _makes_it_fail(mutation: Mutation, package: Path) -> bool:
    if child := os.fork():
        status = os.waitpid(child, 0)[1]
        return os.waitstatus_to_exitcode(status) not in (0, -signal.SIGALRM)
    signal.alarm(_SECONDS)
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    path, failed = package / mutation.file, False
    try:
        module = compile(mutation.applied_to(path.read_text()), str(path), "exec")
        changed = {(each.co_name, each.co_firstlineno): each for each in _code_objects(module)}
        for each in gc.get_objects():
            if type(each) is types.FunctionType and each.__code__.co_filename == str(path):
                each.__code__ = changed.get((each.__code__.co_name, each.__code__.co_firstlineno), each.__code__)
        failed = True  # unless the next line ends
        exec(MODELS[mutation.model], {})
        failed = False
    finally:
        os._exit(failed)


def main() -> None:
    seed, count = map(int, sys.argv[1:])
    os.environ.update(OMP_NUM_THREADS="1", TVM_NUM_THREADS="1")  # threads do not survive a fork
    package = Path(importlib.import_module("tvm").__path__[0])
    every: dict[str, list[Mutation]] = {name: [] for name in MODELS}
    for name, script in MODELS.items():
        for file, ran in sorted(_lines_run(script, package).items()):
            within = str(Path(file).relative_to(package))
            every[name] += [Mutation(name, within, *each) for each in changes_of(Path(file).read_text(), ran)]
    chooser, kept = random.Random(seed), 0
    while kept < count:  # the models take turns
        mutation = chooser.choice(every[list(MODELS)[kept % len(MODELS)]])
        if _makes_it_fail(mutation, package):
            print(json.dumps(dataclasses.asdict(mutation)), flush=True)
            kept += 1


if __name__ == "__main__":
    main()
