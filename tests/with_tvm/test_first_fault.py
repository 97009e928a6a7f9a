"""The first step that goes wrong is the cause, and stays in the repro, wherever the failure shows."""

import pytest
from support.releases import python_with

MODEL = """
    import numpy as np
    import torch
    import tvm
    from tvm.relax.frontend.torch import from_exported_program
    class Model(torch.nn.Module):
        def forward(self, x):
            return {}
    x = {}
    module = from_exported_program(torch.export.export(Model(), (x,)))
    machine = tvm.relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())
    np.testing.assert_allclose(machine["main"](tvm.runtime.tensor(x.numpy()))[0].numpy(), Model()(x), rtol=1e-4)
"""
GROUP_NORM = "torch.native_group_norm(x, x[0, :, 0], x[0, :, 1], 1, 2, 3, 1, 0.1)[1]"


@pytest.mark.parametrize(
    ("result", "given", "operator", "function", "kept"),
    [
        ("torch.log(x.abs() / 2).neg()", "torch.arange(1, 5)", "div", "_binary_op", " / "),
        ("(x + 1)[-1].exp()", "torch.rand(3, 2)", "select", "_select", "-1"),
        (GROUP_NORM, "torch.rand(1, 2, 3)", "native_group_norm", "_native_group_norm", "group_norm"),
    ],
    ids=["a wrong type", "wrong values", "a missing result"],
)
def test_a_converter(place, result, given, operator, function, kept):
    place.write(MODEL.format(result, given))
    place.reduce()
    cause = place.result["cause"]
    assert (cause["stage"], cause["name"]) == ("import", operator)
    assert cause["places"][0]["function"].endswith(function)
    assert kept in place.repro


def test_a_pass_whose_output_a_later_one_rejects(place):
    place.write("""
        import tvm
        from tvm.script import tirx as T
        @T.prim_func(s_tir=True)
        def main(X: T.Buffer((1,)), n: T.int32):
            Sums = T.sblock_alloc_buffer((n, 2))
            for i in range(n // 2):
                Sums[0, 0] = Sums[i * 2, 1]
        tvm.compile(main, "llvm")
    """)
    place.reduce()
    assert place.result["signature"]["pass"] == "tirx.LowerTVMBuiltin"
    assert place.result["cause"]["name"] == "s_tir.CompactBufferAllocation"


@pytest.mark.exhaustive
def test_flattening_does_not_freeze_what_create_prim_func_got_wrong(place):
    place.python = python_with("0.25")
    place.write("""
        import tvm
        from tvm import te, topi
        edges, values = te.placeholder((4,)), te.placeholder((8,))
        tvm.compile(te.create_prim_func([edges, values, topi.searchsorted(edges, values) + 1]), "llvm")
    """)
    place.reduce()
    assert place.result["cause"]["name"] == "create_prim_func"
    assert "create_prim_func" in place.repro
