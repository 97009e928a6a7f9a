"""Each graph edit, in each of the three forms."""

import pytest
from support.proposals import assert_offers, tensors

from strategies.core.facts import Facts, Value
from strategies.graph.tensors import tensor_source


def written(form, inputs, nodes, outputs):
    """One graph in one form. `inputs` maps a name to a shape, a dtype and a content; a node is (name, op, operand)."""
    library = "torch" if form == "torch" else "np"
    given = {
        name: tensor_source(Value(shape, dtype, data=data), shape, library, fill, True)
        for name, (shape, dtype, fill, data) in inputs.items()
    }
    head = "import numpy as np\nimport torch\nnp.random.seed(0)\ntorch.manual_seed(0)\n"
    run = f"vm['main'](*[{', '.join(given.values())}])"
    if form == "onnx":
        kinds = {"float32": "float", "float64": "double"}
        typed = ", ".join(f"{kinds[dtype]}{list(shape)} {name}" for name, (shape, dtype, *_) in inputs.items())
        shape, dtype, *_ = next(iter(inputs.values()))
        results = ", ".join(f"{kinds[dtype]}[{', '.join('?' * len(shape))}] {name}" for name in outputs)
        body = "".join(f"    {name} = {op}({operand})\n" for name, op, operand in nodes)
        model = f"<ir_version: 9>\nmain ({typed}) => ({results}) {{\n{body}}}"
        return f"{head}parse_model({model!r})\n{run}"
    prefix = "torch" if form == "torch" else "R"
    lines = [*(f"{name} = {prefix}.{op}({operand})" for name, op, operand in nodes), f"return {', '.join(outputs)}"]
    body = "".join(f"        {line}\n" for line in lines)
    if form == "torch":
        forward = f"    def forward(self, {', '.join(inputs)}):\n{body}"
        return (
            f"{head}class main(torch.nn.Module):\n{forward}torch.export.export(main(), ({', '.join(given.values())},))"
        )
    typed = ", ".join(f"{name}: R.Tensor({shape}, {dtype!r})" for name, (shape, dtype, *_) in inputs.items())
    return f"{head}class M:\n    @R.function\n    def main({typed}):\n{body}{run}"


def given(fill="random", shape=(4, 8), dtype="float32", data=None):
    return shape, dtype, fill, data


X = {"x": given()}
CHAIN = [("a", "exp", "x"), ("b", "abs", "a"), ("c", "sin", "b")]
ONE = [("a", "exp", "x")]
GRAPH_EXAMPLES = [
    ("cut", (X, CHAIN, "c"), (X, CHAIN[:2], "b")),
    ("cut", (X, CHAIN, "c"), ({"a": given()}, CHAIN[1:], "c")),
    ("cut, feeding zeros", (X, CHAIN, "c"), ({"a": given("zeros")}, CHAIN[1:], "c")),
    ("bypass", (X, CHAIN, "c"), (X, [CHAIN[0], ("c", "sin", "a")], "c")),
    ("drop outputs", (X, CHAIN, "ac"), (X, ONE, "a")),
    ("drop inputs", ({**X, "w": given()}, ONE, "a"), (X, ONE, "a")),
    ("feed ones", (X, ONE, "a"), ({"x": given("ones")}, ONE, "a")),
    ("feed zeros", (X, ONE, "a"), ({"x": given("zeros")}, ONE, "a")),
    ("feed random values", ({"x": given("ones")}, ONE, "a"), (X, ONE, "a")),
    ("shrink shapes", (X, ONE, "a"), ({"x": given(shape=(2, 2))}, ONE, "a")),
    ("shrink shapes", (X, ONE, "a"), ({"x": given(shape=(8,))}, ONE, "a")),
    ("simplify types", ({"x": given(dtype="float64")}, ONE, "a"), (X, ONE, "a")),
    (
        "write out values",
        ({"x": given(shape=(2,))}, ONE, "a"),
        ({"x": given("real", (2,), data=(0.5, -3.0))}, ONE, "a"),
    ),
]
FORMS = ["relax", "torch", "onnx"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("name", "before", "after"), GRAPH_EXAMPLES, ids=[each[0] for each in GRAPH_EXAMPLES])
def test_every_form(form, name, before, after):
    shape, dtype, *_ = before[0]["x"]
    arguments = (Value(shape, dtype, data=after[0].get("x", given())[3]),)
    facts = tensors("main", shape, dtype, executes=True, arguments=arguments)
    assert_offers(f"{form}: {name}", written(form, *before), written(form, *after), facts)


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


def test_a_cut_gives_the_new_input_the_shape_that_the_node_had():
    facts = Facts(values={"main": {"x": Value((4, 8), "float32"), "a": Value((32,), "float64")}}, executes=True)
    before = written("torch", X, [("a", "flatten", "x"), ("b", "abs", "a")], "b")
    after = written("torch", {"a": given(shape=(32,), dtype="float64")}, [("b", "abs", "a")], "b")
    assert_offers("torch: cut", before, after, facts)
