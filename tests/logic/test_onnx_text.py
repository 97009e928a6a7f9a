"""ONNX's text format: what is parsed is printed again, also by way of its Python form."""

import pytest
from support.proposals import assert_offers, tensors

from strategies.core import onnx_text
from strategies.core.script import Script
from strategies.core.size import measure
from strategies.onnx.parser import parse_model
from strategies.onnx.printer import model_text

HEADER = '<ir_version: 10, opset_import: ["" : 21]>\n'
BRANCHES = """g (bool c, float[2] x) => (float[?] y) {
    y = If(c) <
        then_branch = then () => (p) {
            p = Neg(x)
        },
        else_branch = else () => (q)
        <float[1] k = {0.5}> {
            q = Add(x, k)
        }
    >
}"""
MODELS = [
    BRANCHES,
    'g () => (y) {\n    y = OptionalHasElement("")\n}',
    'g (float[] x, seq(float[2]) s, optional(seq(int4)) o, map(int64, float) m, bfloat16[n, ?, "a + b"] z) => (y) {\n}',
    "g () => (y)\n<int4[3] a = {33, 1}, float16 b = {15360}> {\n}",
    'g () => (y)\n<string[2] c = {"a\\"b", "}>"}, float[2] d = {-inf, nan}> {\n}',
    "g (uint4 x) => (y) {\n    y, z = my.A <a: ints = [], b = [1.0, 1e-05], c = inf, d = int64[1] {-1}> (x, , x)\n}",
    'g () => (y) {\n    y = Optional <type: type_proto = seq(float[2]), names = ["inf", "b"]> ()\n}',
    'g (float x) => (y) {\n    y = my.F <a = 1> (x)\n}\n<domain: "my">\nF <a, b: int = 2> (x) => (y) {\n'
    "    y = G <k: int = @a> (x)\n}",
]


@pytest.mark.parametrize("graph", MODELS)
def test_round_trip(graph):
    assert model_text(parse_model(HEADER + graph)) == HEADER + graph
    assert onnx_text.write(onnx_text.read(HEADER + graph)) == HEADER + graph


def test_any_layout_is_read():
    assert model_text(parse_model(HEADER + "# a comment\n" + " ".join(BRANCHES.split()))) == HEADER + BRANCHES


@pytest.mark.parametrize("text", ["<html><body>", HEADER, HEADER + BRANCHES[:-2], HEADER + "g (float in) => (y) {}"])
def test_other_text_is_refused(text):
    with pytest.raises(ValueError):
        parse_model(text)


def test_the_operators_of_branches_count():
    assert measure(Script(f"parse_model({HEADER + BRANCHES!r})")).model_operators == 3


def test_a_cut_keeps_what_a_branch_reads():
    before = BRANCHES.replace("float[2] x", "float[2] w").replace("y = If", "x = Exp(w) y = If")
    scripts = (f"parse_model({HEADER + graph!r})" for graph in (before, BRANCHES))
    assert_offers("onnx: cut", *scripts, tensors("g", (2,), names="x w y"))


def test_packed_data_follows_the_shape():
    (graph,) = onnx_text.read(HEADER + "g () => (k) <int4[6] k = {1, 2, 3}> {}")
    graph.body[0].annotation.args[1].elts[0].value = 3
    assert "int4[3] k = {1, 2}" in onnx_text.write([graph])
