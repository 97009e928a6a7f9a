"""Changes to the user's own script leave the rest of it as it was; and the rules that variations support."""

import pytest

from reducer.findings.trigger import rule
from strategies.changes import remedies


@pytest.mark.parametrize(
    ("remedy", "arguments", "before", "after"),
    [
        (
            remedies.without_option,
            ["a.b.c", "config"],
            "f({\n    'x': 1,  # é\n    'a.b': {'c': 2},\n})\n",
            "f({\n    'x': 1,  # é\n})\n",
        ),
        (
            remedies.without_option,
            ["Off", "disabled_pass"],
            "f(disabled_pass=['On', 'Off'])",
            "f(disabled_pass=['On'])",
        ),
        (remedies.without_option, ["key", "config"], "if fast:\n    config['key'] = 1\n", "if fast:\n    pass\n"),
        (
            remedies.without_option,
            ["Off", "disabled_pass"],
            "PassContext(disabled_pass=flags.skip.split())",
            'PassContext(disabled_pass=[name for name in flags.skip.split() if name != "Off"])',
        ),
        (
            remedies.without_option,
            ["a", "config"],
            "PassContext(config=base | more)",
            'PassContext(config={key: value for key, value in (base | more).items() if key != "a"})',
        ),
        (remedies.without_config, [["a"]], "PassContext(opt_level=3, config=made())", "PassContext(opt_level=3)"),
        (remedies.without_config, [["a"]], "PassContext(**options)", 'PassContext(**{**(options), "config": {}})'),
        (remedies.without_option, ["B", "disabled_pass"], 'off = ("A", "B")', 'off = ("A",)'),
        (
            remedies.without_option,
            ["opt_level=3", ""],
            "module_pass(opt_level=0)\nPassContext(opt_level=3)",
            "module_pass(opt_level=0)\nPassContext()",
        ),
        (
            remedies.without_option,
            ["key", "config"],
            "with PassContext(config={'key': given['key']}):\n    build(mod)\n",
            "with PassContext(config={}):\n    build(mod)\n",
        ),
        (
            remedies.without_primitive,
            ["split"],
            "for target in names.split():\n    sch.split(i)\n    build(target)\n",
            "for target in names.split():\n    build(target)\n",
        ),
        (
            remedies.without_primitive,
            ["fuse"],
            "if a:\n    b\n    c\nelse:\n    s.fuse(i)\n",
            "if a:\n    b\n    c\nelse:\n    pass\n",
        ),
        (remedies.without_pass, ["Bad"], "a = 1\nmod = t.Bad()(mod)\nb = 2\n", "a = 1\nb = 2\n"),
        (remedies.without_pass, ["Bad"], "run(Bad()(Good()(mod)))", "run(Good()(mod))"),
        (remedies.without_pass, ["Bad"], "Sequential([Bad(), Good()])", "Sequential([Good()])"),
        (remedies.without_primitive, ["fuse"], "s.split(i)\ns.fuse(i)\n", "s.split(i)\n"),
        (
            remedies.with_pass_disabled,
            ["P", "tvm"],
            "PassContext(opt_level=3)",
            'PassContext(opt_level=3, disabled_pass=["P"])',
        ),
        (
            remedies.with_pass_disabled,
            ["P", "tvm"],
            "import tvm\nif a:\n  tvm.compile(m)\n",
            'import tvm\nif a:\n  with tvm.transform.PassContext(disabled_pass=["P"]):\n      tvm.compile(m)\n',
        ),
        (
            remedies.with_pass_disabled,
            ["P", "tvm"],
            "PassContext(**given)",
            'PassContext(**{**given, "disabled_pass": [*(given.get("disabled_pass") or []), "P"]})',
        ),
        (
            remedies.with_importer_flag,
            [],
            "from_exported_program(p)",
            "from_exported_program(p, run_ep_decomposition=False)",
        ),
        (remedies.with_static_shapes, [{}], "export(m, a, dynamic_shapes=d)", "export(m, a)"),
    ],
)
def test_a_remedy(remedy, arguments, before, after):
    assert next(remedy(before, *arguments)).text == after


@pytest.mark.parametrize(
    ("outcomes", "sentence"),
    [
        (
            {"3": True, "4": False, "5": True, "6": True, "8": False},
            "each width tried that is no multiple of 4 (3, 5, 6).",
        ),
        ({"3": True, "4": False}, "the width 3, and passes for 4."),
        ({"3": True, "10": True}, "each width tried (3, 10)."),
    ],
)
def test_a_rule_says_no_more_than_the_rows_do(outcomes, sentence):
    assert rule("width", outcomes) == f"It fails for {sentence}"


def test_no_remedy_hides_a_pass_context_behind_a_new_one():
    text = "with PassContext(config=given):\n    tvm.compile(m)\n"
    assert [each.text.count("PassContext") for each in remedies.with_pass_disabled(text, "P", "tvm")] == [1]


def test_a_remedy_knows_what_it_drops():
    text = "PassContext(config={'a': 1, 'b': 2})\nexport(m, dynamic_shapes=d)\n"
    made = [remedies.without_option(text, "a", "config"), remedies.without_config(text, ["a", "b"])]
    assert [each.drops for each in map(next, made)] == [("a",), ("a", "b")]
