"""Plain Python, PassContext options and pass lists: an input, and one result that each strategy must offer."""

import pytest
from support.proposals import assert_offers, offered

from strategies.core.facts import Facts

EXAMPLES = [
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
    ("hoist expressions", "run(wrap(inner()) + 1)", "run(inner() + 1)"),
    ("fold constants", "run(2 * 8)", "run(16)"),
    ("fold constants", "options = {'level': 3}\nrun(**options)", "run(level=3)"),
    ("inline functions", "def f(a, b=2):\n    return g(a, b)\nrun(f(1))", "run(g(1, 2))"),
    ("inline threads", "t = Thread(target=f, args=a)\nt.start()\nt.join()", "f(*a)"),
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
    ("unwrap Sequential", "Sequential([transform.A()])(m)", "transform.A()(m)"),
    ("drop schedule primitives", "s = Schedule(m)\ns.unroll(a)\ns.fuse(b)", "s = Schedule(m)\ns.fuse(b)"),
]


@pytest.mark.parametrize(("name", "text", "expected"), EXAMPLES, ids=[each[0] for each in EXAMPLES])
def test_offers(name, text, expected):
    assert_offers(name, text, expected, Facts(context="config={'a': 1}"))


def test_a_definition_in_use_is_not_deleted():
    assert offered("delete statements", "a = make()\nuse(a)") == ["a = make()\n"]


def test_an_import_that_was_never_used_is_no_leftover():
    assert "import trigger\nkeep()\n" in offered("delete statements", "import trigger\nkeep()\nother()")


@pytest.mark.parametrize("name", ["drop arguments", "shrink literals", "shrink equal numbers", "hoist expressions"])
def test_tolerances_and_seeds_stay(name):
    assert offered(name, "np.random.seed(42)\nnp.testing.assert_allclose(a, b, rtol=0.001, atol=0.001)") == []
