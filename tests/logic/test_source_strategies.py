"""Plain Python, PassContext options and pass lists: an input, and one result that each strategy must offer."""

import textwrap

import pytest
from support.proposals import BY_NAME, assert_offers, offered

from strategies.core.facts import Facts

FACTS = Facts(context="config={'a': 1}", seen={"config.width": "48", "size": "2", "x.shape": "(4, 8)"})
PARAMETRIZED = "@pytest.mark.parametrize('a, b', [{}])\ndef test_it(a, b):\n    run(a, b)\npytest.main()"
KERNEL = """\
    @T.prim_func
    def kernel(A: T.Tensor((n, 8))):
        with T.Kernel():
            A[0, 0] = 1
    return kernel
"""
LOWERED = "import tilelang\nfrom tvm.target import Target\n{}with {}Target('cuda'):\n    tilelang.lower({})"
PASSES = [f"relax.transform.{name}()" for name in ("LegalizeOps", "FuseOps", "FuseTIR")]
EXAMPLES = [
    (
        "only lower",
        f"import tilelang\n@tilelang.jit(pass_configs=c)\ndef make(n):\n{KERNEL}k = make(4)\nk(torch.ones(4).cuda())",
        LOWERED.format(f"def make(n):\n{KERNEL}", "tilelang.transform.PassContext(opt_level=3, config=c), ", "make(4)"),
    ),
    ("only lower", "import tilelang\ntilelang.compile(f, [1], target='cuda')(x)", LOWERED.format("", "", "f")),
    (
        "only lower",
        "import tilelang\n@tilelang.jit\ndef make(A):\n    n = T.const('n')\n    A: T.Tensor((n, 8))\n"
        "    with T.Kernel():\n        A[0, 0] = 1\nx = torch.ones(4, 8, device='cuda')\nmake(x)",
        LOWERED.format(f"def make():\n    n = 4\n{KERNEL}", "", "make()"),
    ),
    ("drop options", "tl.compile(f, pass_configs={'a': 1, 'b': 2})", "tl.compile(f, pass_configs={'b': 2})"),
    ("drop parameter sets", PARAMETRIZED.format("(1, 2), (3, 4), (5, 6)"), PARAMETRIZED.format("(3, 4), (5, 6)")),
    ("call the test directly", PARAMETRIZED.format("(1, 2)"), "def test_it(a, b):\n    run(a, b)\ntest_it(1, 2)"),
    ("use seen values", "def f(config):\n    run(config.width)", "def f(config):\n    run(48)"),
    ("unwrap blocks", "for size in [1, 2, 3]:\n    run(size)", "size = 2\nrun(size)"),
    ("inline functions", "def timed(f, *args):\n    return f(*args)\ntimed(run, 1, 2)", "run(1, 2)"),
    (
        "dynamo: compile once",
        "f = torch.compile(g)\nfor n in (1, 2):\n    f(n)",
        "f = torch.compile(g, dynamic=True)\nn = 2\nf(n)",
    ),
    (
        "dynamo: use a function",
        "class M(Module):\n    def forward(self, x):\n        return x.view(1)\ntorch.compile(M())(a)",
        "torch.compile(lambda x: x.view(1))(a)",
    ),
    ("unpack assignments", "a, b = 1, 2\nrun(a, b)", "a = 1\nb = 2\nrun(a, b)"),
    ("shrink related numbers", "run(200, threads=128)", "run(3, threads=2)"),
    ("shrink related numbers", "run(96, 32)", "run(3, 1)"),
    ("drop sizes", "run(200, threads=128)", "run(200)"),
    ("replace random tensors", "run(torch.randn(2, 3))", "run(torch.arange(6.0).reshape(2, 3))"),
    (
        "replace random tensors",
        "import numpy as np\nrun(rng.uniform(1, 2, n), np)",
        "import numpy as np\nrun(np.ones(n), np)",
    ),
    ("round data", "np.array([0.31, -1.7], 'float32')", "np.array([0, -2], 'float32')"),
    ("round data", "torch.tensor([0.31, -0.2])", "torch.tensor([2.0, -1.0])"),
    ("use a named pipeline", f"Sequential([{', '.join(PASSES)}])(m)", "relax.get_pipeline('zero')(m)"),
    ("use a named pipeline", "".join(f"m = {each}(m)\n" for each in PASSES), "m = relax.get_pipeline('zero')(m)"),
    ("delete prints", "run()\nprint('done')", "run()"),
    ("delete statements", "import os\nkeep()\nos.sync()", "keep()"),
    ("delete statements alone", "import os\nkeep()\nos.sync()", "import os\nkeep()"),
    ("keep only imports", "import a\ndef f():\n    import b\nimport c\nf()", "import a\nimport b\nimport c"),
    ("delete imported names", "from a import b, c\nb()", "from a import b\nb()"),
    ("merge imports", "from a import b\nfrom a import c\nb(c)", "from a import b, c\nb(c)"),
    ("unwrap blocks", "try:\n    run()\nexcept Exception:\n    log()", "run()"),
    ("unwrap blocks", "for size in [1, 2, 3]:\n    run(size)", "size = 3\nrun(size)"),
    ("unwrap blocks", "if a:\n    b()\nelse:\n    c()", "c()"),
    ("drop targets", "result = run()", "run()"),
    ("drop arguments", "run(a, fast=True)", "run(a)"),
    ("drop arguments", "@T.prim_func()\ndef f():\n    pass", "@T.prim_func\ndef f():\n    pass"),
    ("drop elements", "run([a, b], {1: c})", "run([b], {1: c})"),
    ("drop declarations", "def f(a, b):\n    g(b)\nf(1, 2)", "def f(b):\n    g(b)\nf(2)"),
    ("hoist expressions", "run(Schedule(main).mod)", "run(main)"),
    ("hoist expressions", "run(wrap(inner()) + 1)", "run(inner() + 1)"),
    ("hoist expressions", "run(IRModule({'main': make()}))", "run(make())"),
    ("fold constants", "run(2 * 8)", "run(16)"),
    ("fold constants", "run((1, *(2, 3)))", "run((1, 2, 3))"),
    (
        "inline functions",
        "def f():\n    x = g()\n    return h(x)\nx = data()\nrun(f(), x)",
        "x = data()\nx_ = g()\nrun(h(x_), x)",
    ),
    ("fold constants", "options = {'level': 3}\nrun(**options)", "run(level=3)"),
    ("inline functions", "def f(a, b=2):\n    return g(a, b)\nrun(f(1))", "run(g(1, 2))"),
    (
        "inline classes",
        "class C:\n    n = 2\n    def f(self, a):\n        run(a)\nC().f(C.n)",
        "n = 2\ndef f(a):\n    run(a)\nf(n)",
    ),
    ("unwrap blocks", "with a(), b():\n    run()", "with b():\n    run()"),
    (
        "inline functions",
        f"def make(n):\n{KERNEL}with target:\n    lower(make(4))",
        textwrap.dedent(KERNEL).replace("(n,", "(4,").replace("return kernel", "with target:\n    lower(kernel)"),
    ),
    ("inline threads", "t = Thread(target=f, args=a)\nt.start()\nt.join()", "f(*a)"),
    ("inline variables used once", "size = f(4)\nrun(size)", "run(f(4))"),
    ("inline variables", "size = 4\nrun(size, size)", "run(4, 4)"),
    ("shrink literals", "run(100, 7)", "run(50, 7)"),
    ("shrink equal numbers", "run(64, 64, 3)", "run(2, 2, 3)"),
    (
        "shorten names",
        "@R.function\ndef main(lv12, mask):\n    return R.add(lv12, mask)",
        "@R.function\ndef main(x, mask):\n    return R.add(x, mask)",
    ),
    (
        "drop options",
        "with PassContext(config={'a': {'b': 1, 'c': 2}}):\n    run()",
        "with PassContext(config={'a': {'c': 2}}):\n    run()",
    ),
    ("drop options", "with PassContext(config={'a': {'b': 1}}):\n    run()", "run()"),
    ("drop options", "PassContext(opt_level=3, config={'a': 1})", "PassContext(config={'a': 1})"),
    ("evaluate options", "PassContext(**gather())", "PassContext(config={'a': 1})"),
    ("simplify the target", "tvm.compile(m, {'kind': 'cuda', 'arch': 'sm_80'})", "tvm.compile(m, 'cuda')"),
    ("simplify the target", "Target('llvm -mcpu=x -opt-level=2')", "Target('llvm -opt-level=2')"),
    (
        "drop disabled passes",
        "off = ['A', 'B']\nPassContext(disabled_pass=off)",
        "off = ['B']\nPassContext(disabled_pass=off)",
    ),
    ("drop disabled passes", "PassContext(opt_level=1, required_pass=['A'])", "PassContext(opt_level=1)"),
    ("drop passes", "run(transform.A()(transform.B()(m)))", "run(transform.A()(m))"),
    ("drop passes", "Sequential([transform.A(), transform.B()])", "Sequential([transform.B()])"),
    ("unwrap sequential", "Sequential([transform.A()])(m)", "transform.A()(m)"),
    ("drop schedule primitives", "s = Schedule(m)\ns.unroll(a)\ns.fuse(b)", "s = Schedule(m)\ns.fuse(b)"),
]


@pytest.mark.parametrize(("name", "text", "expected"), EXAMPLES, ids=[each[0] for each in EXAMPLES])
def test_offers(name, text, expected):
    assert_offers(name, text, expected, FACTS)


@pytest.mark.parametrize(("body", "use"), [("run(self.n)", "C().f()"), ("run()", "export(C())")])
def test_a_class_whose_instance_matters_stays(body, use):
    assert offered("inline classes", f"class C:\n    def f(self):\n        {body}\n{use}") == []


def test_a_size_shrinks_before_it_is_dropped():
    assert offered("drop arguments", "run(threads=128)") == []


@pytest.mark.parametrize("name", BY_NAME)
def test_a_check_is_only_ever_deleted_whole(name):
    checks = [
        "np.testing.assert_allclose(wrap(actual)[4], ..., rtol=0.5 * 8, atol=limit)",
        "assert abs(actual - 16).max() < limit",
    ]
    for text in offered(name, "\n".join(["limit = 8", "actual = run(4)", *checks]), FACTS):
        kept = [line.replace("limit", "8") for line in text.splitlines() if "assert" in line]
        assert set(kept) <= {line.replace("limit", "8") for line in checks}
        assert "limit" not in text or "limit = 8" in text


def test_what_tvm_computed_is_not_replaced_with_its_value():
    text = "import tvm\nerrors = []\nerrors.append(tvm.run(c.n))\nworst = max(errors)\nassert worst < 1"
    facts = Facts(seen={"c.n": "4", "max(errors)": "2.5", "tvm.run(c.n)": "2.5"})
    assert offered("use seen values", text, facts) == [text.replace("c.n", "4") + "\n"]


def test_a_definition_in_use_is_not_deleted():
    assert offered("delete statements", "a = make()\nuse(a)") == ["a = make()\n"]


def test_an_import_that_was_never_used_is_no_leftover():
    assert "import trigger\nkeep()\n" in offered("delete statements", "import trigger\nkeep()\nother()")


@pytest.mark.parametrize("name", ["drop arguments", "shrink literals", "shrink equal numbers", "hoist expressions"])
def test_tolerances_and_seeds_stay(name):
    assert offered(name, "np.random.seed(42)\nnp.testing.assert_allclose(a, b, rtol=0.001, atol=0.001)") == []
