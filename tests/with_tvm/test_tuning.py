"""MetaSchedule: a failure of one sampled schedule reduces to its primitives, and one of the search keeps a seed."""

import pytest
from support.releases import python_with

# Each of MetaSchedule's processes otherwise spends most of a minute in `inspect.stack`.
HASTE = """
import inspect

plain = inspect.getmodule
inspect.getmodule = lambda thing, name=None: None if inspect.isframe(thing) else plain(thing, name)
"""
START = """
import tempfile

import numpy as np
import tvm
from tvm import meta_schedule as ms
from tvm import relax, te, topi


@ms.derived_object
class TileTwice(ms.schedule_rule.PyScheduleRule):
    def _initialize_with_tune_context(self, context):
        pass

    def apply(self, sch, block):
        if sch.get(block).name_hint == "total":
            i, k = sch.get_loops(block)
            outer, inner = sch.split(i, sch.sample_perfect_tile(i, n=2))
            sch.annotate(block, "note", 1)
            {fault}
        return [sch]

    def clone(self):
        return TileTwice()


def row_sums(x):
    scaled = te.compute(x.shape, lambda i, j: x[i, j] * 3.0, name="scaled")
    k = te.reduce_axis((0, 8), "k")
    return te.compute((16,), lambda i: te.sum(scaled[i, k], axis=k), name="total")


x = te.placeholder((16, 8), "float32", name="x")
func = te.create_prim_func([x, row_sums(x)])
target = tvm.target.Target("llvm --num-cores=2")
space = ms.space_generator.PostOrderApply(sch_rules=[TileTwice(), ms.schedule_rule.ParallelizeVectorizeUnroll()])
search = dict(num_trials_per_iter=2, cost_model="random", strategy="replay-trace", space=space)
work, data = tempfile.mkdtemp(), np.random.rand(16, 8).astype("float32")
"""
WRONG = 'sch.unsafe_set_dtype(sch.get_block("scaled"), 0, "int32")'
UNBUILDABLE = 'sch.bind(outer, "threadIdx.x")'
OF_A_FUNCTION = """
sch = ms.tir_integration.compile_tir(ms.tune_tir(func, target, work, 2, **search), func, target)
out = tvm.nd.array(np.zeros(16, "float32"))
tvm.compile(sch.mod, target)(tvm.nd.array(data), out)
np.testing.assert_allclose(out.numpy(), (3 * data).sum(1), rtol=1e-5)
"""
OF_A_MODEL = """
builder, given = relax.BlockBuilder(), relax.Var("x", relax.TensorStructInfo((16, 8), "float32"))
with builder.function("main", [given]):
    builder.emit_func_output(builder.emit_te(row_sums, given))
database = ms.relax_integration.tune_relax(builder.get(), {}, target, work, 2, **search)
machine = relax.VirtualMachine(ms.relax_integration.compile_relax(database, builder.get(), target, {}), tvm.cpu())
np.testing.assert_allclose(machine["main"](tvm.nd.array(data)).numpy(), (3 * data).sum(1), rtol=1e-5)
"""
ONLY_TUNES = "print(len(ms.tune_tir(func, target, work, 2, **search)))\n"


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.exhaustive)


@pytest.fixture
def tuning(place):
    place.python = python_with("0.21")
    place.environment["PYTHONPATH"] = str(place.write(HASTE, "site/sitecustomize.py").parent)
    place.write("raise ImportError", "site/torch.py")
    return place


@pytest.mark.parametrize(
    ("fault", "ending", "primitive"),
    [
        (WRONG, OF_A_FUNCTION, "unsafe_set_dtype"),
        slow(WRONG, OF_A_MODEL, "unsafe_set_dtype"),
        slow(UNBUILDABLE, ONLY_TUNES, "bind"),
    ],
    ids=["function", "model", "builder"],
)
def test_one_schedule_at_fault_leaves_no_search(tuning, fault, ending, primitive):
    tuning.write(START.format(fault=fault) + ending)
    tuning.reduce()
    assert "meta_schedule" not in tuning.repro
    assert f"sch.{primitive}(" in tuning.repro
    assert "annotate" not in tuning.repro
    cause = tuning.result["cause"]
    assert f"`{primitive}` from `TileTwice`" in " ".join(cause["evidence"])
    assert cause["owner"] == ("TileTwice" if fault == WRONG else "tvm")


@pytest.mark.exhaustive
def test_a_search_that_fails_stays_and_gets_a_seed(tuning):
    tuning.write(START.format(fault="sch.vectorize(k)") + ONLY_TUNES)
    tuning.reduce()
    assert "seed=0" in tuning.repro
    assert "ParallelizeVectorizeUnroll" not in tuning.repro
