"""From a record of steps to a script."""

import pytest

from strategies import checks
from strategies.core.facts import Facts
from strategies.flatten import tvmscript
from strategies.flatten.origin import CannotFlattenError, Usage
from strategies.flatten.scripts import Goal, flattened
from strategies.shared.graphs import PrintedModule
from strategies.shared.record import Breach, Build, Comparison, Given, Load, Passes, Record, Reparse, Run
from strategies.shared.values import Value

MODULE = PrintedModule(
    """# from tvm.script import ir as I
# from tvm.script import relax as R
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((1,), dtype="float32")):
        return R.abs(x)
""",
    (),
    True,
)
RUN = Run(4, 3, function="main", wrapper="tensor", arguments=(Value((1,), "float32", data=(-2.0,)),))
STEPS = [
    Given(0),
    Passes(1, 0, "opt_level=3"),
    Build(2, 1, function="tvm.build", target="'llvm'"),
    Load(3, 2, device="cpu"),
    RUN,
]


def body(goal, steps=STEPS, passes=("tvm.First()",)):
    record = Record({step.id: step for step in steps}, {1: passes}, {0: MODULE})
    text = next(flattened(record, goal))
    return text, text.partition("return R.abs(x)\n")[2].splitlines()


def test_only_the_steps_that_lead_to_the_failure_are_written():
    assert body(Goal(2))[1] == [
        "with tvm.transform.PassContext(opt_level=3):",
        "    mod = tvm.First()(Module)",
        "tvm.compile(mod, 'llvm')",
    ]


def test_a_wrong_result_ends_in_an_assertion_whose_value_is_written_out_on_delivery():
    comparison = Comparison("numpy.testing.assert_allclose", "rtol=0.1", "values", run=4)
    text, lines = body(Goal(4, comparison))
    assert lines[-1] == "np.testing.assert_allclose(actual, ..., rtol=0.1)"
    assert checks.with_expected(text, Facts()) is None
    delivered = checks.with_expected(text, Facts(expected=Value((1,), "float32", data=(2.0,))))
    assert delivered.endswith("(actual, np.array([2.0], 'float32'), rtol=0.1)\n")


def test_an_expected_value_is_a_scalar_only_for_a_check_that_broadcasts():
    facts = Facts(expected=Value((2,), "float32", data=(2.0, 2.0)), compares_values=True)
    assert checks.with_expected("np.testing.assert_allclose(y, ...)", facts).endswith("(y, 2.0)")
    assert checks.with_expected("tvm.testing.assert_allclose(y, ...)", facts).endswith("(y, [2.0, 2.0])")


def test_a_round_trip_is_compared_with_what_was_printed():
    breach = Breach("same structure", 1, other_step=0, check="same({other}, {module})")
    assert body(Goal(1, breach=breach), [Given(0), Reparse(1, 0)])[1] == [
        "mod = tvm.script.from_source(Module.script())",
        "assert same(Module, mod), 'the module differs after printing and parsing'",
    ]


def test_a_pass_of_the_scripts_own_keeps_its_source():
    script = "import helper, other\nLEVEL = 2\n@helper.wrap(LEVEL)\nclass Mine:\n    pass\nprint(other)"
    text = body(Goal(1, text=script), passes=("Mine()",))[0]
    assert all(part in text for part in ("LEVEL = 2", "class Mine", "Mine()(Module)"))
    assert "print" not in text


def test_a_failure_outside_every_step_says_why_it_cannot_be_flattened():
    with pytest.raises(CannotFlattenError, match="no step"):
        body(Goal(None))


def test_a_dataflow_block_ends_after_a_variable_that_is_a_shape():
    printed = """# from tvm.script import ir as I
# from tvm.script import relax as R
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((4,), dtype="float32"), n: R.Tensor((1,), dtype="int64")):
        with R.dataflow():
            shape: R.Shape(ndim=1) = R.tensor_to_shape(n)
            y: R.Tensor(shape, dtype="float32") = R.reshape(x, shape)
            R.output(y)
        return y
"""
    (text,) = tvmscript.origin(PrintedModule(printed, (), True), Usage()).lines
    assert (text.count("R.dataflow()"), "R.output(shape)" in text, "R.output(y)" in text) == (2, True, True)


def test_an_expected_nan_is_written_once():
    facts = Facts(expected=Value((2,), "float32", data=(float("nan"), float("nan"))), compares_values=True)
    assert checks.with_expected("np.testing.assert_allclose(y, ...)", facts).endswith("(y, float('nan'))")
