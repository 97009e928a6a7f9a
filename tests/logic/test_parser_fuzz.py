"""Whatever is done to a valid file, our two parsers give a result or a clear refusal."""

import contextlib
import random
import re

import onnx
import pytest
from logic.test_onnx_text import HEADER, MODELS

from reducer.errors import BadInputError
from reducer.inputs import reading
from strategies.core.script import Script, source

GRAPHS = [
    "g (float[2,n] x, int64[2] i) => (float[?,?] y) <float[2] w = {1, 2}> {t = Gather<axis=0>(x, i) y = Pow(t, w)}",
    "g (bool c, float[4] x, int64[1] s) => (float[?] y) {r = Reshape(x, s) y = If(c) <then_branch = a () => "
    "(float[?] p) {p = Log(r)}, else_branch = b () => (float[?] q) {q = Neg(r)}>}",
    "g (float[3,3] x, int64[2,1] i, int64[2,3] j, float[2,3] u) => (float[3,3] y) "
    "{t = ScatterND(x, i, u) y = ScatterElements<axis=1>(x, j, u)}",
]


def mutated(rng, parts, spare):
    parts = list(parts)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(parts) + 1)
        parts[at : at + rng.choice([0, 1, 1, 1, 3])] = rng.choice([[], [rng.choice(spare)], parts[at : at + 2] * 2])
    return parts


@pytest.mark.parametrize("seed", range(4))
def test_onnx_text(seed):
    rng, opened = random.Random(seed), 0
    texts = [re.findall(r"\w+|\s+|.", HEADER + each) for each in (*MODELS, *GRAPHS)]
    spare = [*(part for text in texts for part in text), "-1", "1e999", "é", "\\", "None"]
    spare += ["9" * 30, "seq(" * 2000] * 20
    for _ in range(1500):
        text = "".join(mutated(rng, rng.choice(texts), spare))
        script = Script(f"parse_model({text!r})")  # what cannot be read stays a plain string
        opened += len(script.nodes) > 5
        with contextlib.suppress(ValueError):  # the refusal, on which an edit is dropped
            source(script.tree)
    assert 100 < opened < 1400


@pytest.mark.parametrize("seed", range(4))
def test_protobuf(seed, tmp_path):
    rng, path, refused = random.Random(seed), tmp_path / "model.onnx", 0
    models = [onnx.parser.parse_model(HEADER + each).SerializeToString() for each in GRAPHS]
    for _ in range(1500):
        data = bytearray(rng.choice(models))
        if rng.random() < 0.3:
            data = bytearray(mutated(rng, data, range(256)))
        for _ in range(rng.randint(0, 3)):  # these keep the lengths, and so get further
            data[rng.randrange(len(data))] = rng.choice([0, 1, 2, 8, 10, 127, 255, rng.randrange(256)])
        path.write_bytes(data)
        try:
            compile(reading.read(path).text, "driver", "exec")
        except BadInputError as error:
            assert str(path) in str(error)
            refused += 1
    assert 100 < refused < 1400


def test_a_constant_is_not_blown_up_to_a_shape_that_its_contents_do_not_fit():
    text = f"parse_model({HEADER + 'g () => (float[1000] w) <float[1000] w = {1}> {}'!r})"
    assert source(Script(text).tree).strip() == text
