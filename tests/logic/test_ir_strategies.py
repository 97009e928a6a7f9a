"""Relax and TIR: an input, and one result that each strategy must offer."""

import textwrap
from dataclasses import replace

import pytest
from support.proposals import assert_offers, normal, offered, tensors

from strategies.core.facts import Facts
from strategies.shared.values import Value

FACTS = Facts(
    values={function: dict.fromkeys("bd", Value((2,), "int8")) for function in ("main", "helper")},
    arguments=(Value((2,), "float32", data=(0.5, 3.0)),),
)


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


def staged(*stages):
    nests = (BLOCK.replace("'b'", repr(name)).replace("A[v] = 1", f"{name}[v] = {value}") for name, value in stages)
    return tir("B = T.alloc_buffer((4,)); " + "; ".join(nests))


def launched(header, body):
    return tir(f"with T.Kernel({header}:\n    {body}")


def called(argument):
    return (
        "import numpy as np\nnp.random.seed(0)\n" + tir("A[0] = 1") + f"tvm.compile(main)(*map(tensor, [{argument}]))"
    )


def te_stages(*lines):
    return "\n".join(["a = te.placeholder((4,))", *lines, "build(c)"])


def compared(first, second):
    """Return a test that compares two functions, each given as its parameters and its statements."""
    text = ""
    for name, (decorator, parameters, body) in {"Before": first, "After": second}.items():
        lines = "".join(f"        {line}\n" for line in body.split("; "))
        text += f"@I.ir_module\nclass {name}:\n    @{decorator}\n    def main({parameters}):\n{lines}"
    return f"{text}assert_structural_equal(f(Before), After)"


def graphs(first, second, parameters="x: R.Tensor"):
    return compared(("R.function", parameters, first), ("R.function", parameters, second))


def kernels(first, second):
    return compared(("T.prim_func", "A: T.Buffer((4,))", first), ("T.prim_func", "A: T.Buffer((4,))", second))


TWO_STEPS = graphs("y = R.exp(x); z = R.sin(y); return z", "y = R.exp(x); z = R.cos(y); return z")
UNUSED = "    @R.function\n    def unused(x: R.Tensor):\n        return x\n"
EXAMPLES = [
    ("both: cut", TWO_STEPS, graphs("y = R.exp(x); return y", "y = R.exp(x); return y")),
    ("both: bypass", TWO_STEPS, graphs("z = R.sin(x); return z", "z = R.cos(x); return z")),
    ("both: drop inputs", graphs("return x", "return x", "x: R.Tensor, w: R.Tensor"), graphs("return x", "return x")),
    ("both: drop statements", kernels("A[0] = 1; A[1] = 2", "A[0] = 1; A[1] = 3"), kernels("A[1] = 2", "A[1] = 3")),
    (
        "both: drop attributes",
        kernels("T.func_attr({'a': 1}); A[1] = 2", "T.func_attr({'a': 1}); A[1] = 3"),
        kernels("A[1] = 2", "A[1] = 3"),
    ),
    (
        "both: drop functions",
        graphs("return x", "return x").replace("    @R.function", UNUSED + "    @R.function"),
        graphs("return x", "return x"),
    ),
    ("tir: feed ones", called("x"), called("np.ones(2, 'float32')")),
    ("tir: feed zeros", called("x"), called("np.zeros(2, 'float32')")),
    ("tir: feed a range", called("x"), called("np.arange(2, dtype='float32')")),
    ("tir: feed random values", called("x"), called("np.random.randn(2).astype('float32')")),
    ("tir: write out values", called("x"), called("np.array([0.5, 3.0], 'float32')")),
    (
        "tir: skip stages",
        staged(("B", "1"), ("A", "B[v] * 2")),
        tir(BLOCK.replace("'b'", "'B'")),
    ),
    ("tir: shrink launches", launched("4, 2, threads=8) as (x, y)", "A[x] = y"), launched("threads=8)", "A[0] = 0")),
    ("tir: shrink launches", launched("4, 2) as (x, y)", "A[x] = y"), launched("4) as x", "A[x] = 0")),
    ("tir: use whole buffers", tir("T.copy(A[0:2], A)"), tir("T.copy(A, A)")),
    ("tir: use operands", tir("T.copy(A[A[0] + 1 : 2], A)"), tir("T.copy(A[A[0] : 2], A)")),
    (
        "tir: remove loops",
        tir("for i, j in T.Parallel(4, 2):\n    A[i] = j"),
        tir("for i in T.Parallel(4):\n    A[i] = 0"),
    ),
    ("tir: remove loops", tir("for i in range(1, 4):\n    A[i] = 0"), tir("A[1] = 0")),
    (
        "respell as te",
        staged(("B", "1"), ("A", "B[v] * 2")),
        "from tvm import te\nB = te.compute((4,), lambda i: 1.0, 'B')\n"
        "A = te.compute((4,), lambda i: B[i] * 2, 'A')\nmain = te.create_prim_func([A])",
    ),
    (
        "name loops",
        "sch.split(sch.get_loops('B')[0], [None, 4])\nsch.split(sch.get_loops('B')[1], [None, 2])\n"
        "sch.reorder(sch.get_loops('B')[2], sch.get_loops('B')[1])\nsch.compute_at('A', sch.get_loops('B')[1])\n"
        "sch.unroll(sch.get_loops('B')[0])",
        "i, j = sch.split(sch.get_loops('B')[0], [None, 4])\nk, l = sch.split(j, [None, 2])\n"
        "sch.reorder(l, k)\nsch.compute_at('A', l)\nsch.unroll(sch.get_loops('B')[0])",
    ),
    (
        "unwrap a lone buffer",
        "buffers = list(map(tensor, [ones(2)]))\nrun(*buffers)\nuse(buffers[0])",
        "buffer = tensor(ones(2))\nrun(buffer)\nuse(buffer)",
    ),
    (
        "te: drop parameters",
        "a = te.placeholder((2,))\nb = te.compute((2,), f)\nargs = [x, y]\n"
        "tvm.compile(te.create_prim_func([a, b]))(*args)\nuse(args[1])",
        "b = te.compute((2,), f)\nargs = [y]\ntvm.compile(te.create_prim_func([b]))(*args)\nuse(args[0])",
    ),
    (
        "use our reference",
        "def slow(x):\n    return x\nassert_allclose(slow(a), out.numpy(), rtol=0.1)",
        "assert_allclose(out.numpy(), ..., rtol=0.1)",
    ),
    (
        "te: skip stages",
        te_stages("b = te.compute((4,), lambda i: a[i] + 1)", "c = te.compute((4,), lambda i: b[i] * 2)"),
        te_stages("c = te.compute((4,), lambda i: a[i] * 2)"),
    ),
    (
        "return one result",
        relax("return (R.exp(x), x)") + "out = vm['main'](a)\nuse(out[1])",
        relax("return x") + "out = vm['main'](a)\nuse(out)",
    ),
    (
        "relax: add inputs",
        module(relax("b = R.exp(v); return R.sin(b)", "v", "helper"), CALLER),
        module(
            relax("return R.sin(b)", "b: R.Tensor((2,), 'int8')", "helper"),
            relax("a = M.helper(helper_b); return a", "x, helper_b: R.Tensor((2,), 'int8')"),
        ),
    ),
    (
        "relax: add inputs",
        relax("if x:\n    b = R.exp(x)\n    c = R.sin(b)\nelse:\n    c = x; return c"),
        relax("if x:\n    c = R.sin(b)\nelse:\n    c = x; return c", "x, b: R.Tensor((2,), 'int8')"),
    ),
    (
        "relax: add inputs",  # at once, and with no input for what only the others used
        relax("if x:\n    d = R.abs(x)\n    b = R.exp(d)\n    c = R.sin(b)\nelse:\n    c = x; return c"),
        relax("if x:\n    c = R.sin(b)\nelse:\n    c = x; return c", "x, b: R.Tensor((2,), 'int8')"),
    ),
    ("call the primfunc directly", THROUGH_RELAX, DIRECTLY),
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
    ("inline ir functions", module(HELPER, CALLER), module(relax("a = R.exp(x); return a"))),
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
    (
        "tir: drop scopes",
        tir("B = T.alloc_buffer((1,), scope='shared'); A[0] = B[0]"),
        tir("B = T.alloc_buffer((1,)); A[0] = B[0]"),
    ),
    (
        "te: share placeholders",
        "a = te.placeholder((1,))\nb = te.placeholder((2,))\nte.create_prim_func([a, b, topi.take(a, b)])",
        "a = te.placeholder((1,))\nte.create_prim_func([a, topi.take(a, a)])",
    ),
    ("tir: use operands", tir("A[0] = T.max(A[1], A[2])"), tir("A[0] = A[2]")),
    ("tir: drop parameters", tir("A[0] = 1", "B: T.handle, A: T.Buffer((4,))"), tir("A[0] = 1")),
    ("tir: drop parameters", tir("A = T.match_buffer(a, (4,)); A[0] = 1", "a: T.handle"), tir("A[0] = 1")),
    ("tir: use scalars", tir("T.evaluate(A[0] % A[1])"), tir("T.evaluate(A % A)", "A: T.float32")),
    ("tir: simplify buffers", tir("A[1, 2] = 1", "A: T.Buffer((2, 4))"), tir("A[2] = 1")),
]


@pytest.mark.parametrize(("name", "text", "expected"), EXAMPLES, ids=[each[0] for each in EXAMPLES])
def test_offers(name, text, expected):
    assert_offers(name, text, expected, replace(FACTS, executes=text == THROUGH_RELAX, has_own_reference=True))


@pytest.mark.parametrize(
    ("function", "buffer"), [("T.function", "Tensor"), ("Ts.function", "Tensor"), ("Ts.prim_func", "Buffer")]
)
@pytest.mark.parametrize(("name", "text", "expected"), [each for each in EXAMPLES if each[0].startswith("tir: ")])
def test_newer_spellings_are_edited_alike(function, buffer, name, text, expected):
    def respelt(source):
        return source.replace("T.prim_func", function).replace("T.Buffer", f"T.{buffer}")

    if "match_buffer" not in text:  # the newer spellings have none
        assert_offers(name, respelt(text), respelt(expected), FACTS)


def test_an_output_keeps_its_place_when_an_earlier_argument_goes():
    run = "buffers = list(map(tensor, [{}]))\ntvm.compile(main)(*buffers)\nactual = buffers[{}].numpy()"
    before = tir("A[0] = 1", "B: T.Buffer((2,)), A: T.Buffer((4,))") + run.format("b, a", 1)
    assert offered("tir: drop parameters", before) == [normal(tir("A[0] = 1") + run.format("a", 0))]


def test_a_symbol_is_fixed_at_the_size_that_it_had():
    before = "n = T.dynamic('n')\n" + tir("A[0] = n", "A: T.Buffer((n,))")
    facts = Facts(arguments=(Value((7,), "float32"),))
    assert_offers("fix symbolic dimensions", before, tir("A[0] = 7", "A: T.Buffer((7,))"), facts)


def test_no_edit_makes_an_extent_or_a_divisor_zero():
    text = tir("for i in T.parallel(0, A[0] + 1):\n    A[i] = 4 // A[1]")
    found = offered("tir: use constants", text) + offered("drop arguments", text)
    assert found
    assert not [each for each in found if "// 0" in each or "parallel(0)" in each or "parallel(0, 0)" in each]


def test_a_compared_result_keeps_its_relax_function():
    assert not offered("call the primfunc directly", THROUGH_RELAX, Facts(executes=True, compares=True))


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


def test_a_block_of_a_wrong_result_is_not_left_idle():
    idle = normal(tir(BLOCK.replace("v = T.axis.spatial(4, i)\n        A[v] = 1", "pass")))
    assert idle in offered("tir: drop statements", tir(BLOCK))
    assert idle not in offered("tir: drop statements", tir(BLOCK), Facts(compares=True))


def test_a_stage_with_no_name_gives_way_to_a_tensor_that_it_calls():
    before = "a = topi.abs(x)\nte.create_prim_func([x, te.compute(x.shape, lambda *i: a(*i))])"
    assert_offers("te: skip stages", before, "a = topi.abs(x)\nte.create_prim_func([x, a])")
