"""A test file that only a runner starts would pass when run as a script, so it gets a call of that runner."""

from __future__ import annotations

import ast

from strategies.core.syntax import callee, dotted, find, reads

_PYTEST = 'import pytest\n\n    raise SystemExit(pytest.main([__file__, "-p", "no:cacheprovider"]))'
_UNITTEST = "import unittest\n\n    unittest.main()"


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
    runs = (call for node in started for call in find(node, ast.Call) if isinstance(call.func, ast.Attribute))
    if any(callee(call) == "main" for call in runs) or all(map(_is_helper, tests)):
        return text
    if any(test in started and not _is_helper(test) for test in tests):
        return text
    runner = _UNITTEST if all(_is_test_case(each) for each in tests if not _is_helper(each)) else _PYTEST
    return f'{text.rstrip()}\n\n\nif __name__ == "__main__":\n    {runner}\n'
