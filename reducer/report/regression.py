"""`test_repro.py`: a pytest test that fails while the bug is there."""

from __future__ import annotations

import ast
import itertools
import re

from reducer.formatting import formatted
from reducer.privacy.vocabulary import MASK
from reducer.report import wording
from reducer.report.templating import render
from reducer.result import Result

_FLAKY_RUNS = 20
_FRONTEND_TESTS = {
    "from_onnx": "test_frontend_onnx.py",
    "from_exported_program": "test_frontend_from_exported_program.py",
    "from_fx": "test_frontend_from_fx.py",
}


def _literal(script: str) -> str:
    quotes = next((each for each in ('"""', "'''") if each not in script), None)
    return f"r{quotes}\n{script}{quotes}" if quotes else repr(script)


def text(result: Result, holds_scripts: bool = True) -> str:
    """A test that may not hold its scripts reads them, and their arguments, from the files beside it."""
    signature = result.signature
    is_printed = signature.kind in ("exception", "mismatch") and not (signature.fatal or signature.audited)
    # A caught exception leaves the exit code at 0. Its numbers may differ from run to run, but its words do not.
    phrases = re.findall(
        r"[A-Za-z][A-Za-z _]+[A-Za-z]", signature.message.strip().partition("\n")[0].replace(MASK, ",")
    )
    is_plain = (
        holds_scripts and signature.fatal and not (result.needs or result.arguments or "__name__" in result.repro)
    )
    is_in_process = signature.kind in ("exception", "mismatch", "structure") and is_plain
    scripts = {"": result.repro, **({"_control": result.twin.text} if result.twin else {})}
    functions = {suffix: _as_function(script) for suffix, script in scripts.items()}
    if not is_in_process or signature.name == "SystemExit" or not all(body for _, body in functions.values()):
        functions = {}
    return formatted(
        render(
            "test_repro.py",
            result=result,
            title=re.sub(r'["\\]', "'", wording.title(result)),
            name=_name(result),
            home=_home(result),
            imports="\n".join(dict.fromkeys(line for imports, _ in functions.values() for line in imports)),
            bodies={suffix: body for suffix, (_, body) in functions.items()},
            scripts={suffix: _literal(script) for suffix, script in scripts.items() if holds_scripts},
            printed=max(phrases, key=len, default=signature.name) if is_printed else "",
            runs=_FLAKY_RUNS if result.failures < result.trials else 1,
        )
    )


def _name(result: Result) -> str:
    guilty = (result.cause and result.cause.name) or result.signature.place or result.signature.stage
    subjects = [
        guilty.rpartition(".")[2].removeprefix("in "),
        *result.ingredients[:2],
        result.signature.slug.split("-in-")[0],
    ]
    words = re.findall(r"[A-Z]+\d*(?![a-z])|[A-Z]?[a-z0-9]+", " ".join(subjects))
    return "_".join(dict.fromkeys(word.lower() for word in words))[:70].strip("_")


def _home(result: Result) -> str:
    """Where in TVM's repository the test belongs."""
    cause = result.cause
    if cause is None or cause.owner != "tvm":
        return ""
    if cause.stage in ("import", None) and result.build.importer:
        return f"in tests/python/relax/{_FRONTEND_TESTS[result.build.importer]}"
    if cause.stage in ("pass", "schedule") and cause.name:
        return f"in the file that `git grep -l {cause.name.rpartition('.')[2]} tests/python` finds for that step"
    return ""


def _as_function(script: str) -> tuple[list[str], str]:
    """The script's leading imports, and the rest indented. The inside of a string keeps its margin."""
    tree, lines = ast.parse(script), script.splitlines()
    leading = list(itertools.takewhile(lambda each: isinstance(each, ast.Import | ast.ImportFrom), tree.body))
    start = (leading[-1].end_lineno or 0) if leading else 0
    strings = (node for node in ast.walk(tree) if isinstance(node, ast.Constant | ast.JoinedStr))
    inside = {number for node in strings for number in range(node.lineno, node.end_lineno or 0)}
    body = [line if number in inside else f"    {line}" for number, line in enumerate(lines) if number >= start]
    if re.search(r"(?m)^\s*(global |from \S+ import \*)", script):  # these mean something else in a function
        return [], ""
    return list(map(ast.unparse, leading)), "\n".join(itertools.dropwhile(str.isspace, body))
