"""Relax and TIR: an input, and one result that each strategy must offer."""

import textwrap

import pytest
from support.proposals import assert_offers, normal, offered, tensors

from strategies.core.facts import Facts


def function(decorator, name, parameters, body):
    return f"@{decorator}\ndef {name}({parameters}):\n" + textwrap.indent(body.replace("; ", "\n"), "    ") + "\n"


def relax(body, parameters="x", name="main", decorator="R.function"):
    return function(decorator, name, parameters, body)


def tir(body, parameters="A: T.Buffer((4,))"):
    return function("T.prim_func", "main", parameters, body)


def module(*functions):
    return "@I.ir_module\nclass M:\n" + textwrap.indent("".join(functions), "    ") + "build(M)\n"


HELPER = relax("return R.exp(v)", "v", "helper", "R.function(private=True)")
CALLER = relax("a = M.helper(x); return a")
BLOCK = "for i in range(4):\n    with T.sblock('b'):\n        v = T.axis.spatial(4, i)\n        A[v] = 1"
KERNEL = function("T.prim_func", "f", "A: T.Buffer((2,)), B: T.Buffer((3,))", "B[0] = A[0]")
THROUGH_RELAX = module(KERNEL, relax("return R.call_tir(M.f, (x,), out_ty=R.Tensor((3,), 'int8'))")).replace(
    "build(M)", "vm = VirtualMachine(tvm.compile(M), cpu)\nvm['main'](tensor(np.ones(2)))"
)
DIRECTLY = module(KERNEL).replace("build(M)", "tvm.compile(M)(tensor(np.ones(2)), tensor(np.zeros((3,), 'int8')))")
EXAMPLES = [
    ("call the PrimFunc directly", THROUGH_RELAX, DIRECTLY),
    ("drop annotations", relax("a: R.Tensor((2,)) = R.exp(x); return a"), relax("a = R.exp(x); return a")),
    (
        "unwrap dataflow blocks",
        relax("with R.dataflow():\n    a = R.exp(x)\n    R.output(a); return a"),
        relax("a = R.exp(x); return a"),
    ),
    ("unpack tuples", relax("t = (x, w); return R.exp(t[1])", "x, w"), relax("return R.exp(w)", "x, w")),
    (
        "erase types",
        relax("return x", "x: R.Tensor((2,), 'int8')"),
        relax("return x", "x: R.Tensor(dtype='int8')"),
    ),
    ("drop functions", module(HELPER, relax("return x")), module(relax("return x"))),
    ("keep one function", module(HELPER, CALLER), module(relax("return R.exp(v)", "v", "helper"))),
    ("inline IR functions", module(HELPER, CALLER), module(relax("a = R.exp(x); return a"))),
    ("drop attributes", relax("R.func_attr({'num_input': 1}); return x"), relax("return x")),
    ("unwrap the module", module(tir("A[0] = 1")), tir("A[0] = 1") + "build(main)"),
    (
        "fix symbolic dimensions",
        relax("n = T.int64(); return R.reshape(x, (n, 1))", "x: R.Tensor(('n',))"),
        relax("return R.reshape(x, (2, 1))", "x: R.Tensor((2,))"),
    ),
    (
        "pass symbolic dimensions",
        "s7 = TypeVar('s7')\n" + tir("A[0] = s7", "A: T.Buffer((s7,))"),
        tir("A[0] = n", "A: T.Buffer((1,)), n: T.int64"),
    ),
    ("tir: drop noise", tir("T.reads(A[0]); A[0] = 1"), tir("A[0] = 1")),
    ("tir: drop noise", tir("A[T.int64(0)] = 1"), tir("A[0] = 1")),
    ("tir: respell jumps", tir("for i in range(4):\n    T.break_loop()"), tir("for i in range(4):\n    break")),
    ("tir: drop statements", tir("B = T.alloc_buffer((4,)); B[0] = 1; A[0] = 2"), tir("A[0] = 2")),
    ("tir: halve long bodies", tir("if A[0]:" + "\n    A[1] = 1" * 8), tir("if A[0]:" + "\n    A[1] = 1" * 4)),
    ("tir: unwrap blocks", tir(BLOCK), tir("for i in range(4):\n    A[i] = 1")),
    ("tir: drop block axes", tir(BLOCK), tir("for i in range(4):\n    with T.sblock('b'):\n        A[0] = 1")),
    ("tir: remove loops", tir("for i, j in T.grid(4, 2):\n    A[i] = j"), tir("for i in range(4):\n    A[i] = 0")),
    ("tir: make loops serial", tir("for i in T.unroll(4):\n    A[i] = 1"), tir("for i in range(4):\n    A[i] = 1")),
    ("tir: use constants", tir("A[0] = A[1] * A[2]"), tir("A[0] = A[1] * 1")),
    ("tir: use operands", tir("A[0] = T.max(A[1], A[2])"), tir("A[0] = A[2]")),
    ("tir: drop parameters", tir("A[0] = 1", "B: T.handle, A: T.Buffer((4,))"), tir("A[0] = 1")),
    ("tir: drop parameters", tir("A = T.match_buffer(a, (4,)); A[0] = 1", "a: T.handle"), tir("A[0] = 1")),
    ("tir: use scalars", tir("T.evaluate(A[0] % A[1])"), tir("T.evaluate(A % A)", "A: T.float32")),
    ("tir: simplify buffers", tir("A[1, 2] = 1", "A: T.Buffer((2, 4))"), tir("A[2] = 1")),
]


@pytest.mark.parametrize(("name", "text", "expected"), EXAMPLES, ids=[each[0] for each in EXAMPLES])
def test_offers(name, text, expected):
    assert_offers(name, text, expected, Facts(executes=text == THROUGH_RELAX))


def test_a_compared_result_keeps_its_relax_function():
    assert not offered("call the PrimFunc directly", THROUGH_RELAX, Facts(executes=True, compares=True))


def test_a_dropped_parameter_leaves_a_direct_call_too():
    before = tir("A[0] = 1", "B: T.Buffer((2,)), A: T.Buffer((4,))") + "tvm.compile(main)(*map(tensor, [b, a]))"
    assert_offers("tir: drop parameters", before, tir("A[0] = 1") + "tvm.compile(main)(*map(tensor, [a]))")


def test_a_module_in_a_string_is_edited_like_any_other():
    def parsed(text):
        return f"tvm.script.from_source({text!r})"

    assert_offers("tir: drop statements", parsed(tir("A[0] = 1; A[1] = 2")), parsed(tir("A[1] = 2")))


def test_a_function_that_is_called_is_not_dropped():
    other = relax("return x", name="other")
    found = offered("drop functions", module(HELPER, CALLER, other))
    assert found == [normal(module(other)), normal(module(HELPER, CALLER))]


@pytest.mark.parametrize("jump", ["break", "T.break_loop()", "T.continue_loop()"])
def test_a_jump_keeps_its_loop(jump):
    assert offered("tir: remove loops", tir(f"for i in range(4):\n    {jump}")) == []


@pytest.mark.parametrize("name", ["tir: drop statements", "tir: use constants", "shrink literals"])
def test_tir_stays_where_a_stray_access_could_imitate_the_failure(name):
    text = tir("A[0] = 3; A[1] = A[0]")
    assert offered(name, text)
    assert not offered(name, text, Facts(fragile=True))


def test_the_count_of_inputs_follows_the_parameters():
    text = relax("R.func_attr({'num_input': 2}); return R.add(w, a)", "x, w, a")
    expected = relax("R.func_attr({'num_input': 1}); return R.add(w, a)", "w, a")
    assert_offers("relax: drop inputs", text, expected, tensors("main"))
