"""Edits that only a torch or an ONNX model has."""

import pytest
from support.proposals import assert_offers, tensors


def model(*lines, parameters="x", rest=""):
    body = "".join(f"        {line}\n" for line in lines)
    return f"class M(torch.nn.Module):\n    def forward(self, {parameters}):\n{body}export(M(), (given,){rest})"


def onnx(inputs, constants):
    text = f"<ir_version: 9>\nM ({inputs}) => (float[?] a){constants} {{\n    a = Add(x, w)\n}}"
    return f"parse_model({text!r})"


EXAMPLES = [
    ("respell aten calls", model("return torch.ops.aten.relu.default(x)"), model("return torch.relu(x)")),
    ("respell aten calls", model("return torch.ops.aten.mul.Tensor(x, 2)"), model("return x * 2")),
    ("respell aten calls", model("return torch.ops.aten.slice.Tensor(x, 1, 2, 5)"), model("return x[:, 2:5]")),
    *(
        ("respell aten calls", model(f"return torch.ops.aten.{raw}"), model(f"return {public}"))
        for raw, public in {
            "__and__.Tensor(x, x)": "x & x",
            "numpy_T.default(x)": "x.T",
            "linalg_vector_norm.default(x, 3)": "torch.linalg.vector_norm(x, 3)",
            "im2col.default(x, 2)": "torch.nn.functional.unfold(x, 2)",
            "upsample_nearest2d.vec(x, [5, 7], None)": "torch.nn.functional.interpolate(x, size=[5, 7])",
            "upsample_linear1d.vec(x, None, True, [2.0])": (
                "torch.nn.functional.interpolate(x, scale_factor=[2.0], mode='linear', align_corners=True)"
            ),
        }.items()
    ),
    ("use a layer", model("return torch.nn.functional.interpolate(x, 2)"), "export(torch.nn.Upsample(2), (given,))"),
    ("use a layer", model("return torch.nn.functional.avg_pool2d(x, 2)"), "export(torch.nn.AvgPool2d(2), (given,))"),
    (
        "use a layer",
        model("return torch.relu(x)").replace("export(M(), (given,))", "from_fx(symbolic_trace(M()), (given,))"),
        "from_fx(symbolic_trace(torch.nn.Sequential(torch.nn.ReLU())), (given,))",
    ),
    ("drop layers", "nn.Sequential(nn.ReLU(), nn.Tanh())", "nn.Sequential(nn.Tanh())"),
    ("drop layers", model("x = f(x)", "x = g(x)", "return x"), model("x = g(x)", "return x")),
    ("drop dynamic shapes", model("return x", rest=", dynamic_shapes=({0: n},)"), model("return x")),
    (
        "onnx: initializers to inputs",
        onnx("float[2] x", "\n<float[2] w = {1.5, 2.5}>"),
        onnx("float[2] x, float[2] w", ""),
    ),
]


@pytest.mark.parametrize(("name", "text", "expected"), EXAMPLES, ids=[each[0] for each in EXAMPLES])
def test_offers(name, text, expected):
    assert_offers(name, text, expected, tensors("M", (2,)))
