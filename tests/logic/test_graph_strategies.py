"""Each graph edit, in each of the three forms."""

import pytest
from support.proposals import assert_offers, tensors

from strategies.core.facts import Facts
from strategies.graph.tensors import tensor_source
from strategies.shared.values import Value


def written(form, inputs, nodes, outputs):
    """One graph in one form. `inputs` maps a name to a shape, a dtype and a content; a node is (name, op, operand)."""
    nodes = [(name, op.replace("simplest", "Abs" if form == "onnx" else "abs"), x) for name, op, x in nodes]
    library = "torch" if form == "torch" else "np"
    given = {
        name: tensor_source(Value(shape, dtype, data=data), shape, library, fill, True)
        for name, (shape, dtype, fill, data) in inputs.items()
    }
    head = "import numpy as np\nimport torch\nnp.random.seed(0)\ntorch.manual_seed(0)\n"
    run = f"vm['main'](*[{', '.join(given.values())}])"
    if form == "onnx":
        kinds = {"float32": "float", "float64": "double", "float16": "float16"}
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
    ("cut feeding zeros", (X, CHAIN, "c"), ({"a": given("zeros")}, CHAIN[1:], "c")),
    ("bypass", (X, CHAIN, "c"), (X, [CHAIN[0], ("c", "sin", "a")], "c")),
    ("drop outputs", (X, CHAIN, "ac"), (X, ONE, "a")),
    ("drop inputs", ({**X, "w": given()}, ONE, "a"), (X, ONE, "a")),
    ("feed ones", (X, ONE, "a"), ({"x": given("ones")}, ONE, "a")),
    ("feed zeros", (X, ONE, "a"), ({"x": given("zeros")}, ONE, "a")),
    ("feed a range", (X, ONE, "a"), ({"x": given("arange")}, ONE, "a")),
    (
        "feed large values",
        ({"x": given(dtype="float16")}, ONE, "a"),
        ({"x": given("large", dtype="float16")}, ONE, "a"),
    ),
    ("use inputs", (X, CHAIN, "c"), (X, [("c", "sin", "x")], "c")),
    ("simplify operators", (X, CHAIN, "c"), (X, [("a", "simplest", "x"), *CHAIN[1:]], "c")),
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


def test_a_cut_gives_the_new_input_the_shape_that_the_node_had():
    facts = Facts(values={"main": {"x": Value((4, 8), "float32"), "a": Value((32,), "float64")}}, executes=True)
    before = written("torch", X, [("a", "flatten", "x"), ("b", "abs", "a")], "b")
    after = written("torch", {"a": given(shape=(32,), dtype="float64")}, [("b", "abs", "a")], "b")
    assert_offers("torch: cut", before, after, facts)
