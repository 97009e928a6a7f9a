"""Edits that only a torch or an ONNX model has."""

import pytest
from support.proposals import assert_offers

from strategies.core.facts import Facts
from strategies.shared.values import Value


def model(*lines, parameters="x", rest=""):
    body = "".join(f"        {line}\n" for line in lines)
    return f"class M(torch.nn.Module):\n    def forward(self, {parameters}):\n{body}export(M(), (given,){rest})"


def onnx(inputs, constants):
    text = f"<ir_version: 9>\nM ({inputs}) => (float[?] a){constants} {{\n    a = Add(x, w)\n}}"
    return f"parse_model({text!r})"


def graph(inputs, body, outputs="float[?] a", functions=""):
    text = f"<ir_version: 9> M ({inputs}) => ({outputs}) {body} {functions}"
    return f"parse_model({text!r})"


def branching(then, otherwise="q = Abs(x)", inputs="bool k, float[2] x"):
    return graph(
        inputs, f"{{a = If(k) <then_branch = t () => (p) {{{then}}}, else_branch = e () => (q) {{{otherwise}}}>}}"
    )


def looping(first, parameters, results, body, targets="a"):
    loop = f"{targets} = Loop(n, , {first}) <body = b (int64 i, bool go, {parameters}) => (go, {results}) {{{body}}}>"
    return graph("int64 n, float[2] x, float[2] w", f"{{{loop}}}")


def dynamic(*dims):
    return model("return x", rest=f", dynamic_shapes=({''.join(f'{{0: {dim}}}, ' for dim in dims)})")


def nested(member, *lines, before=""):
    init = f"    def __init__(self):\n        super().__init__()\n        {member}\n" if member else ""
    return "import torch\n" + before + model(*lines).replace("    def forward", f"{init}    def forward")


BLOCK = """class Block(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.block = torch.nn.Linear(width, width)
    def forward(self, x):
        y = self.block(x)
        return x + y
"""
TWICE = '<domain: "my"> Twice <alpha> (u) => (v) {x = Elu <alpha: float = @alpha> (u) v = Add(x, x)}'

VECTORS = dict.fromkeys(["x", "w", "a", "b", "c", "d", "self.encoder().hidden"], Value((2,), "float32"))
FACTS = Facts(values={"M": VECTORS | dict.fromkeys(["rows", "wide"], Value((2, 3), "float32"))})

EXAMPLES = [
    (
        "torch: bypass an added axis",
        model("wide = table(x)", "return wide + rows", parameters="x, rows").replace("given,", "ids, given"),
        model("return x + rows", parameters="x, rows").replace("given,", "ids, torch.ones(2)"),
    ),
    (
        "torch: drop the first axis",
        model("return rows[:, 1:].sum(dim=1) * rows.size(1)", parameters="rows"),
        model("return rows[1:].sum(dim=0) * rows.size(0)", parameters="rows").replace("given", "torch.ones(3)"),
    ),
    ("onnx: hoist subgraphs", branching("p = Neg(x)"), graph("bool k, float[2] x", "{q = Abs(x)}", "float[?] q")),
    (
        "onnx: hoist subgraphs",
        looping("x", "s", "t", "c = Cast <to = 1> (i) t = Add(s, c)"),
        graph("int64 n, float[2] x, float[2] w", "<int64 i = {0}> {c = Cast <to = 1> (i) t = Add(x, c)}", "float[?] t"),
    ),
    (
        "onnx: hoist subgraphs",
        graph(
            "float[3, 2] x",
            "{a = Scan(x) <num_scan_inputs = 1, body = b (row) => (t) {t = Neg(row)}>}",
            "float[?, ?] a",
        ),
        graph("float[3, 2] x", "<int64 first = {0}> {row = Gather(x, first) t = Neg(row)}", "float[?] t"),
    ),
    (
        "onnx: inline functions",
        graph("float[2] x", "{a = my.Twice <alpha = 0.5> (x)}", functions=TWICE),
        graph("float[2] x", "{x_ = Elu <alpha = 0.5> (x) v = Add(x_, x_)}", "float[?] v"),
    ),
    (
        "onnx: drop results of subgraphs",
        looping("x, w", "s, r", "t, u", "t = Add(s, r) u = Neg(r)", "a, d"),
        looping("x", "s", "t", "t = Add(s, w)"),
    ),
    (
        "onnx: cut subgraphs",
        branching("c = Neg(x) b = Exp(c) p = Relu(b)"),
        branching("p = Relu(b)", inputs="bool k, float[2] x, float[2] b"),
    ),
    ("onnx: bypass in subgraphs", branching("b = Exp(x) p = Relu(b)"), branching("p = Relu(x)")),
    ("onnx: bypass in subgraphs", branching("p = Add(x, x)"), branching("p = Identity(x)")),
    (
        "drop dynamic ranges",
        dynamic("torch.export.Dim('n', min=4, max=9)", "2 * torch.export.Dim('n', min=4, max=9)"),
        dynamic("torch.export.Dim('n', max=9)", "2 * torch.export.Dim('n', max=9)"),
    ),
    ("drop dynamic ranges", dynamic("2 * torch.export.Dim('n', min=4)"), dynamic("torch.export.Dim.AUTO")),
    (
        "skip submodules",
        nested("self.block = Block(2)", "return self.block(x) * 2", before=BLOCK),
        nested("", "return x * 2"),
    ),
    (
        "use the outputs of submodules",
        nested("self.encoder = Bert()", "return self.encoder(x).hidden * 2"),
        nested("", "return torch.ones(2) * 2"),
    ),
    (
        "inline module classes",
        nested("self.block = Block(2)", "return self.block(x * 2)", before=BLOCK),
        nested(
            "self.block_block = torch.nn.Linear(2, 2)",
            "block_x = x * 2",
            "block_y = self.block_block(block_x)",
            "return block_x + block_y",
        ),
    ),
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
    assert_offers(name, text, expected, FACTS)


def test_a_cut_keeps_the_range_of_a_dimension():
    def script(parameter, given, *lines):
        shapes = ", dynamic_shapes=({0: Dim('n', min=2, max=9)},)"
        return model(*lines, "return torch.relu(a)", parameters=parameter, rest=shapes).replace("given", given)

    facts = Facts(values={"M": dict.fromkeys("xa", Value((5,), "float32", dynamic=(0,)))})
    assert_offers("torch: cut", script("x", "given", "a = torch.exp(x)"), script("a", "torch.ones(5)"), facts)
