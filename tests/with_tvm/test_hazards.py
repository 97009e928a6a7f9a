"""Which operands have a shape that no pass makes known."""

import pytest
import tvm
from tvm import relax

from reducer.probe.audits import hazards


@pytest.mark.parametrize(("first", "expected"), [(relax.op.exp, set()), (relax.op.unique, {"add"})])
def test_an_allocation_has_a_known_shape_although_lowering_erases_it(first, expected):
    builder = relax.BlockBuilder()
    x, y = relax.Var("x", relax.TensorType([tvm.tirx.Var("n", "int64")])), relax.Var("y", relax.TensorType([2]))
    with builder.function("main", [x, y]):
        builder.emit_func_output(builder.emit(relax.op.add(builder.emit(first(x)), y)))
    with tvm.target.Target("llvm"):
        lowered = relax.get_pipeline("default_build")(builder.get())
    assert "R.add(" in lowered.script()
    assert hazards.shapeless(lowered) == expected
