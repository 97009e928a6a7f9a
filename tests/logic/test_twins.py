"""What may count as a twin, and which changes are tried for one."""

import pytest

from reducer.inputs.runners import with_runner
from strategies.changes import distance, questions
from strategies.changes.neighbours import MUTATIONS, neighbours_of
from strategies.core.script import Script

BOUNDS = "case = ((n * 320 + 255) % 256, (63, 255))\nfound = bound(case[0])\nassert found == case[1]\n"


def test_the_distance_is_in_tokens():
    assert distance.between("f(a, 'float16')", "f(a, 'float32')") == 1
    assert distance.in_words("f(a, b=2)", "f(a)") == "Replace `f(a, b=2)` with `f(a)`."
    assert distance.in_words("f()\ng()\nf(1)", "f()\ng()\nf()") == "Replace `f(1)` with `f()`."
    assert distance.in_words("h()\ng(f(a, a))", "h()\ng(a) + 1") == "Replace `g(f(a, a))` with `g(a) + 1`."
    assert not distance.is_near("f()", "f()")
    assert not distance.is_near("f(1, 2, 3, 4, 5, 6, 7, 8, 9, 10)", "f()")


def test_what_a_check_expects_is_never_bent():
    texts = [each.text for each in neighbours_of(Script(BOUNDS), MUTATIONS, True, {"(63, 255)", "(255, 191)"})]
    assert any("n * 320 + 63" in text for text in texts)
    assert all("(63, 255)" in text and "assert found == case[1]" in text for text in texts)


def test_nor_is_an_expected_module():
    text = "def before():\n    f(4)\ndef expected():\n    f(8)\nassert_structural_equal(simplify(before), expected)\n"
    texts = [each.text for each in neighbours_of(Script(text), MUTATIONS, for_twin=True)]
    assert texts
    assert all("f(8)" in each.partition("def expected")[2] for each in texts)


@pytest.mark.parametrize(
    ("script", "other", "is_asked"),
    [
        ("build(f(1)).export('a')", "build(f(2)).export('a')", True),
        ("build(f(1)).export('a')", "build(f(1))", False),
        ("x = run(1)\nassert x == 2", "x = run(1)\nassert x == 1", False),
        ("try:\n    f(1)\nexcept E:\n    pass", "try:\n    f(2)\nexcept E:\n    pass", False),
        ("n = 1\nif n:\n    crash()", "n = 0\nif n:\n    crash()", False),
        ("x = run(1)\nif x:\n    raise Wrong", "x = run(2)\nif x:\n    raise Wrong", True),
    ],
)
def test_a_twin_still_asks_the_question(script, other, is_asked):
    assert questions.is_still_asked(Script(script), Script(other), may_lose_calls=False) is is_asked


@pytest.mark.parametrize(
    ("text", "gets_one"),
    [
        ("class TestNet:\n    def main(self): ...\ndef test_a():\n    TestNet().main()\n", True),
        ("def test_a(): ...\ndef test_b():\n    test_a()\n", True),
        ("class TestNet(nn.Module): ...\nNET = TestNet()\ndef test_a(): ...\n", True),
        ("class TestNet(nn.Module): ...\nrun(TestNet())\n", False),
        ("def test_a(): ...\ndef go():\n    test_a()\ngo()\n", False),
        ("def test_a(): ...\nif __name__ == '__main__':\n    tvm.testing.main()\n", False),
    ],
)
def test_a_test_file_gets_a_runner_whatever_its_helpers_are_called(text, gets_one):
    assert ("pytest.main" in with_runner(text)) is gets_one
