"""The hook that reports the values of a script's expressions."""

import builtins
import textwrap

import pytest

from reducer.probe.hooks import seen


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setattr(builtins, "_tvm_reduce_seen", None, raising=False)

    def run(text, **scope):
        reported = {}
        exec(compile(seen.recording(textwrap.dedent(text), reported.update), "script", "exec"), scope)
        return {expression: literal for expression, literal in reported.items() if literal}, scope

    return run


def test_the_last_plain_value_of_each_expression(run):
    found, scope = run("""
        def shape(size):
            return (size * 2, "float32")
        for size in (1, 3):
            made = shape(size), object()
    """)
    assert found == {"size": "3", "size * 2": "6", "shape(size)": "(6, 'float32')"}
    assert scope["made"][0] == (6, "float32")


def test_what_an_ir_function_reads_from_outside_is_seen_without_running_code(run):
    found, scope = run(
        """
        class Config:
            width = 48
            @property
            def threads(self):
                calls.append(1)
        config = Config()
        @prim_func
        def kernel():
            launch(config.width, config.threads)
        """,
        prim_func=id,
        calls=[],
    )
    assert found == {"config.width": "48"}
    assert scope["calls"] == []


def test_a_string_from_outside_the_script_is_not_reported(run):
    found, _ = run("a = outside['key']\nb = 'float' + str(16)", outside={"key": "/home/someone"})
    assert found == {"'float' + str(16)": "'float16'", "str(16)": "'16'"}


def test_a_value_that_keeps_changing_is_withdrawn(run):
    assert run("for step in range(1000):\n    last = step")[0] == {}


def test_code_that_torch_may_compile_is_left_alone(run):
    _, scope = run("def helper(x):\n    return x + 1\ndef forward(x):\n    return helper(x)")
    assert scope["helper"].__code__.co_names == ()


def test_docstrings_annotations_patterns_and_line_numbers_stay(run):
    text = '''"""Doc."""
import enum
class Kind(enum.Enum):
    A = 1
def f(kind: Kind) -> int:
    match kind:
        case Kind.A:
            return f"{kind.value:>{2}}"
result = f(Kind.A)
raise_here = lambda: 1 / 0
'''
    _, scope = run(text)
    assert (scope["__doc__"], scope["result"], scope["f"].__annotations__["return"]) == ("Doc.", " 1", int)
    with pytest.raises(ZeroDivisionError) as caught:
        scope["raise_here"]()
    assert caught.tb.tb_next.tb_lineno == 10
