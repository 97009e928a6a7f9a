"""Make a test file fail as a script wherever one of its tests does.

A file that starts no runner gets a call of one, and each call of pytest gets a plugin that keeps failures in sight.
Both are in the script's text, so that a run by hand does what ours do.
"""

from __future__ import annotations

import ast

from strategies.changes.source import SourceText, Splice
from strategies.core.syntax import argument, dotted, find, reads
from strategies.shared import family

_PYTEST = "import pytest\n\n    raise SystemExit(pytest.main([__file__]))"
_UNITTEST = "import unittest\n\n    unittest.main()"
_TESTING_MAINS = {f"{member.root}.testing.main" for member in family.MEMBERS}
PLUGIN = "PlainRun"
# Set as values, since a flag such as `-n 0` is an error where the plugin that defines it is not installed.
_PLUGIN_SOURCE = f'''class {PLUGIN}:
    """Run each test once and in this process. Let those that are expected to fail do so, after the others."""

    def pytest_cmdline_main(self, config):
        config.option.runxfail = True
        vars(config.option).update(numprocesses=0, dist="no", forked=False, reruns=0, lf=False, stepwise=False)

    def pytest_collection_modifyitems(self, items):
        items.sort(key=lambda item: item.get_closest_marker("xfail") is not None)


'''


def _is_test_case(node: ast.stmt) -> bool:
    return isinstance(node, ast.ClassDef) and any(dotted(base).endswith("TestCase") for base in node.bases)


def _is_helper(node: ast.FunctionDef | ast.ClassDef) -> bool:
    """A class that is only named like a test, such as `TestModel`."""
    methods = (each.name for each in node.body if isinstance(each, ast.FunctionDef))
    inherits = isinstance(node, ast.ClassDef) and any("." not in dotted(base) for base in node.bases)
    return isinstance(node, ast.ClassDef) and not inherits and not any(name.startswith("test") for name in methods)


def _reached(tree: ast.Module, definitions: list[ast.FunctionDef | ast.ClassDef]) -> list[ast.stmt]:
    """The statements that run when the file does, and the definitions that those name."""
    reached = [each for each in tree.body if each not in definitions]
    for statement in reached:
        names = {name.id for name in reads(statement)}
        reached += [each for each in definitions if each.name in names and each not in reached]
    return reached


def with_runner(text: str) -> str:
    tree = ast.parse(text)
    definitions = [each for each in tree.body if isinstance(each, ast.FunctionDef | ast.ClassDef)]
    tests = [each for each in definitions if each.name.lower().startswith("test") or _is_test_case(each)]
    if not tests:
        return text
    started = _reached(tree, definitions)
    imported = _imported_names(tree)
    called = (_full_name(call, imported) for node in started for call in find(node, ast.Call))
    if any(name.endswith(".main") for name in called) or all(map(_is_helper, tests)):
        return text
    if any(test in started and not _is_helper(test) for test in tests):
        return text
    runner = _UNITTEST if all(_is_test_case(each) for each in tests if not _is_helper(each)) else _PYTEST
    return f'{text.rstrip()}\n\n\nif __name__ == "__main__":\n    {runner}\n'


def with_plain_pytest(text: str) -> str:
    """Give the plugin to each `pytest.main`, and write `tvm.testing.main()` as the call of it that it makes."""
    if ("pytest" not in text and "testing" not in text) or f"class {PLUGIN}" in text:
        return text
    source = SourceText(text)
    imported = _imported_names(source.tree)
    splices: list[Splice] = []
    definitions = _PLUGIN_SOURCE
    for call in find(source.tree, ast.Call):
        name = _full_name(call, imported)
        if name == "pytest.main":
            splices.append((*source.span(call), _with_plugin(source, call)))
        elif name in _TESTING_MAINS and not call.args and not call.keywords:
            exiting = f"sys.exit(pytest.main([__file__, *sys.argv[1:]], plugins=[{PLUGIN}()]))"
            splices.append((*source.span(call), exiting))
            definitions = f"import sys\n\nimport pytest\n\n\n{_PLUGIN_SOURCE}"
    if not splices:
        return text
    first = next(each for each in source.tree.body if source.span(each)[1] >= min(splices)[0])
    line = min(each.lineno for each in (first, *getattr(first, "decorator_list", ())))
    lines = source.spliced(splices).split("\n")
    lines[line - 1] = definitions + lines[line - 1]
    return "\n".join(lines)


def _imported_names(tree: ast.Module) -> dict[str, str]:
    """Return the full name of what each import binds under a shorter one."""
    names = {alias.asname: alias.name for each in find(tree, ast.Import) for alias in each.names if alias.asname}
    for each in find(tree, ast.ImportFrom):
        names |= {alias.asname or alias.name: f"{each.module}.{alias.name}" for alias in each.names}
    return names


def _full_name(call: ast.Call, imported: dict[str, str]) -> str:
    head, dot, rest = dotted(call).partition(".")
    return imported.get(head, head) + dot + rest


def _with_plugin(source: SourceText, call: ast.Call) -> str:
    """Return the call with our plugin. As the script's last statement, it also gives the script's exit code."""
    ours = ast.Call(ast.Name(PLUGIN), [], [])
    plugins: list[ast.expr] = [ours]
    if given := argument(call, 1, "plugins"):
        plugins.insert(0, ast.Starred(ast.BoolOp(ast.Or(), [given, ast.List([])])))
    keywords = [each for each in call.keywords if each.arg != "plugins"]
    written = ast.unparse(ast.Call(call.func, call.args[:1], [*keywords, ast.keyword("plugins", ast.List(plugins))]))
    last = source.tree.body[-1]
    if isinstance(last, ast.If):
        last = last.body[-1]
    if isinstance(last, ast.Expr) and last.value is call:
        return f"raise SystemExit({written})"
    return written
