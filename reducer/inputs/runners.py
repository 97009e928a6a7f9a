"""A test file that only a runner starts would pass when run as a script, so it gets a call of that runner."""

from __future__ import annotations

import ast

from strategies.core.syntax import callee, dotted, find, reads

_PYTEST = 'import pytest\n\n    raise SystemExit(pytest.main([__file__, "-p", "no:cacheprovider"]))'
_UNITTEST = "import unittest\n\n    unittest.main()"


def _is_test_case(node: ast.stmt) -> bool:
    return isinstance(node, ast.ClassDef) and any(dotted(base).endswith("TestCase") for base in node.bases)


def with_runner(text: str) -> str:
    tree = ast.parse(text)
    definitions = [each for each in tree.body if isinstance(each, ast.FunctionDef | ast.ClassDef)]
    tests = [each for each in definitions if each.name.lower().startswith("test") or _is_test_case(each)]
    if not tests:
        return text
    is_used = any(name.id == test.name for name in reads(tree) for test in tests)
    if is_used or any(callee(call) == "main" for call in find(tree, ast.Call) if isinstance(call.func, ast.Attribute)):
        return text
    runner = _UNITTEST if all(map(_is_test_case, tests)) else _PYTEST
    return f'{text.rstrip()}\n\n\nif __name__ == "__main__":\n    {runner}\n'
