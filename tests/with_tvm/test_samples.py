"""Each way of making a module or a model reduces to its trigger, on each release."""

import pytest
from support.releases import SAMPLES, python_with


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.exhaustive)


@pytest.mark.parametrize("release", ["0.21", slow("0.25"), slow("0.26"), slow("0.27")])
def test_every_release(reduced, release):
    place = reduced("onnx_empty_slice.py", release)
    assert place.result["sizes"]["after"]["model_operators"] == 1
    assert "Slice(" in place.repro
    assert place.result["needs"] == []


@pytest.mark.parametrize(
    ("sample", "trigger", "most_tokens"),
    [
        ("pytest_unroll.py", "break", 80),
        ("topi_schedule.py", "loop_partition", 150),
        ("nn_module_pool.py", "avg_pool2d", 90),
        slow("fx_wrong_result.py", "divisor_override", 190),
        ("onnx_division.py", "Div(", 160),
        slow("transformer.py", "] = ", 130),
        slow("resnet50.py", "divisor_override", 190),
    ],
)
def test_styles(reduced, sample, trigger, most_tokens):
    place = reduced(sample)
    assert trigger in place.repro
    assert "metadata[" not in place.repro
    assert place.result["sizes"]["after"]["tokens"] <= most_tokens


def test_a_crash_that_preloading_hides(reduced):
    place = reduced("import_order/embed.py")
    assert not place.result["forked"]
    assert place.repro == "import tokenizer\nimport tvm\n"
    assert place.result["needs"] == ["tokenizer.c", "tokenizer.py"]


def test_a_batch_joins_one_bug_on_two_targets(place):
    place.python = python_with("0.21")
    place.reduce("--check", SAMPLES / "ptx_segv_cuda.py", given=SAMPLES / "ptx_segv_llvm.py")
    (bucket,) = place.read("summary.json")["buckets"]
    assert len(bucket["inputs"]) == 2


@pytest.mark.exhaustive
def test_a_failure_of_torchs_is_not_reported_to_tvm(place):
    place.write("""
        import torch
        from tvm.relax.frontend.torch import from_exported_program
        class Model(torch.nn.Module):
            def forward(self, x):
                return torch.nn.functional.scaled_dot_product_attention(x, x, x).view(-1)
        from_exported_program(torch.export.export(Model(), (torch.ones(1, 2, 2, 1),)))
    """)
    place.reduce()
    assert place.result["cause"]["owner"] == "torch"
    assert "tvm" not in place.read("repro_upstream.py")
    assert "run_ep_decomposition=False" in place.read("workaround.py")


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "sample", sorted([*SAMPLES.glob("tirx/*.py"), *SAMPLES.glob("tilelang/*.py")]), ids=lambda path: path.stem
)
def test_the_family(place, sample):
    place.python = python_with(sample.parent.name)
    place.reduce(given=sample)
    before, after = place.result["sizes"].values()
    assert after["tokens"] < before["tokens"] / 2
    assert place.result["cause"]["name"] == place.result["signature"]["pass"] is not None
