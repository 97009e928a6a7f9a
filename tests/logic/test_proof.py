"""What keeps a result the same bug: the grades of twins, the guard of the search, and edits that are never made."""

import pytest
from support.simulation import case_after

from reducer.judging import messages
from reducer.judging.identity import Identity
from reducer.judging.requirements import Candidate
from reducer.judging.sighting import Sighting
from reducer.search.guard import spoils_a_passing_script
from strategies.changes.change import Aspect, ScriptChange
from strategies.changes.grades import Grade, grade_of
from strategies.changes.neighbours import neighbours_of
from strategies.core.facts import Facts
from strategies.core.script import Script
from strategies.core.strategy import candidate
from strategies.ir import misuse
from strategies.registry import BY_ID
from strategies.shared.values import Value


def kernel(body):
    return "@T.prim_func\ndef main(A: T.Buffer((4,))):\n" + "".join(f"    {line}\n" for line in body.split("; "))


def graph(body, name="main"):
    lines = "".join(f"    {line}\n" for line in body.split("; "))
    return f"@R.function\ndef {name}(x: R.Tensor((2,), 'int32')):\n{lines}"


def results(strategy, script):
    edits = BY_ID[strategy].propose(script)
    return [each.text for index in range(len(edits.labels)) if (each := candidate(script, edits.combine([index])))]


@pytest.mark.parametrize(
    ("aspect", "old", "new", "grade"),
    [
        (Aspect.TEXT, kernel("A[0] = T.erf(0)"), kernel("A[0] = T.erf(0.0)"), Grade.PROPERTY),
        (Aspect.TEXT, kernel("A[0] = A[1] + A[i]"), kernel("A[0] = A[1] + A[1]"), Grade.PROPERTY),
        (Aspect.TEXT, kernel("A[0] = T.erf(0)"), kernel("A[0] = 0"), None),
        (Aspect.TEXT, kernel("A[0] = A[1] + A[i]"), kernel("pass"), None),
        (Aspect.TEXT, kernel("A[0] = 1; A[1] = 2"), kernel("A[0] = 1"), Grade.ONE_OF_SEVERAL),
        (Aspect.OPERATOR, graph("return R.erf(x)"), graph("return x"), None),
        (Aspect.OPERATOR, graph("y = R.abs(x); return R.erf(y)"), graph("return R.erf(x)"), Grade.ONE_OF_SEVERAL),
        (Aspect.CALL, graph("return R.erf(x)"), graph("return R.abs(x)"), Grade.SWAP),
        (Aspect.PASS, "relax.transform.A()(m)", "m", Grade.SWAP),
        (Aspect.TARGET, "build('cuda')", "build('llvm')", Grade.CIRCUMSTANCE),
    ],
)
def test_a_twin_keeps_what_fails(aspect, old, new, grade):
    assert grade_of(Script(old), ScriptChange(aspect, "", "", new)) is grade


ONNX = '''onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
g (float[] x, int64[1] n) => (float[?] y) {y = Tile(x, n)}""")'''
TYPES = Facts(values={"g": {"x": Value(text="float[]"), "n": Value((1,), "int64"), "y": Value((2,), "float32")}})


@pytest.mark.parametrize(
    ("aspect", "script", "written"),
    [
        (Aspect.KIND_OF_NUMBER, Script(kernel("A[0] = T.erf(0)")), "T.erf(0.0)"),
        (Aspect.OPERAND_ORDER, Script(graph("return R.add(x, R.const(1))")), "R.add(R.const(1), x)"),
        (
            Aspect.DTYPE,
            Script(graph("return R.erf(x)"), Facts(values={"main": {"x": Value((2,), "int32")}})),
            "float32",
        ),
        (Aspect.RANK, Script(ONNX, TYPES), "float[2] x"),
        (Aspect.CONSTANT, Script(ONNX, TYPES), "int64[1] n = {1}"),
    ],
)
def test_the_usual_triggers_are_varied(aspect, script, written):
    assert any(written in each.text for each in neighbours_of(script, [aspect]))


@pytest.mark.parametrize(("needs_the_scope", "is_spoilt"), [(True, True), (False, False)])
def test_an_edit_under_which_a_passing_script_fails_is_refused(needs_the_scope, is_spoilt):
    failing, passing = (f"with target:\n    build({size})\n" for size in (3, 4))

    def fails(text, *_):
        return "3" in text or (needs_the_scope and "with" not in text)

    judge = case_after([("input", failing)], fails).judge
    judge = judge.demanding(signature=Sighting(Identity("signal", "SIGSEGV")))  # so that the error is another failure
    judge.cache.passing.append(passing)
    unwrapped = Candidate(Script("build(3)\n"), Script(failing), "unwrap_blocks", ("with target: 0",))
    assert spoils_a_passing_script(judge, BY_ID["unwrap_blocks"], unwrapped) is is_spoilt


@pytest.mark.parametrize(
    "text", ["tvm.transform.Narrow(32)(make(8))", "bits = 32\ntvm.transform.Narrow(bits)(make(8))"]
)
def test_the_argument_of_a_pass_does_not_shrink(text):
    shrunk = results("shrink_literals", Script(text))
    assert shrunk
    assert all("32" in each for each in shrunk)


@pytest.mark.parametrize(
    ("old", "new", "is_misuse"),
    [
        ("if A[1] != 0: A[0] = 1 // A[1]", "A[0] = 1 // A[1]", True),
        ("A[0] = T.if_then_else(A[1] != 0, 1 // A[1], 0)", "A[0] = 1 // A[1]", True),
        ("A[0] = 1 // T.max(A[1], 1)", "A[0] = 1 // A[1]", True),
        ("if A[1] != 0: A[0] = 1 // 2", "A[0] = 1 // 2", False),
        ("A[0] = 1 // A[1] + 1", "A[0] = 1 // A[1]", False),
    ],
)
def test_a_division_keeps_its_guard(old, new, is_misuse):
    assert misuse.is_added(Script(kernel(old)), Script(kernel(new))) is is_misuse


def test_a_choice_that_is_decided_is_folded():
    assert results("fold_constants", Script("f(a if True else b)")) == ["f(a)\n"]


DUMP = 'ir.Op(span=None, ty=ir.Type(span=None), name="relax.log", arguments=(ir.Info(name="x", about="a (b"),), n=1)'
SOURCE = '#include <a.h>\nextern "C" void main_kernel() {\n}\n\nCompilation error:\n'


@pytest.mark.parametrize(
    ("message", "headline"),
    [
        (f"In {DUMP}, the axis is out of range", "In relax.log, the axis is out of range"),
        (
            f"{SOURCE}/usr/a/scan.h(12): error: static assertion failed\n  x",
            "scan.h(12): error: static assertion failed",
        ),
        (f"{SOURCE}nvcc fatal   : Unsupported gpu architecture", "nvcc fatal   : Unsupported gpu architecture"),
        (f"{SOURCE}/tmp/a/lib0.c:3:4: error: 'inf' undeclared", "lib0.c:3:4: error: 'inf' undeclared"),
    ],
)
def test_a_message_keeps_the_part_that_matters(message, headline):
    assert messages.headline(message) == headline
