"""Plant one small fault in each of 50 models, and count how many `reduce --check` finds; then the same with none.

No script has a check of its own, so all that is found is found by our references.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

_TORCH = """\
import torch
import tvm
from torch import nn
from torch.nn import functional as F
from tvm.relax.frontend.torch import from_exported_program

keep_dtypes()
torch.manual_seed({seed})


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = {layers}

    def forward(self, x):
        return ({body}){head}


model, x = Model().eval().to(torch.{dtype}), {example}
x = x.to(torch.{dtype}) if x.is_floating_point() else x
program = torch.export.export(model, (x,))
{plant}
vm = tvm.relax.VirtualMachine(tvm.compile(from_exported_program(program), "llvm"), tvm.cpu())
print(vm["main"](tvm.runtime.tensor(x.numpy()))[0].shape)
"""
_ONNX = """\
import numpy as np
import onnx
import tvm
from tvm.relax.frontend.onnx import from_onnx

model = onnx.parser.parse_model('''<ir_version: 9, opset_import: ["" : 18]>
g ({parameters}) => ({result} y) {{
    {body}
    y = {head}(z)
}}''')
generator = np.random.default_rng({seed})
args = [generator.standard_normal(shape).astype("{dtype}") / 2 for shape in {shapes}]
{plant}
vm = tvm.relax.VirtualMachine(tvm.compile(from_onnx(model), "llvm"), tvm.cpu())
print(vm["main"](*map(tvm.runtime.tensor, args)).shape)
"""
# Each architecture comes in these forms, with its faults in turn: its dtype, and whether it ends in a class.
_FORMS = (("float32", False), ("float16", False), ("float32", True), ("float16", True), ("float16", False))


@dataclass(frozen=True)
class Torch:
    layers: str
    body: str
    example: str
    faults: tuple[str, ...]

    def script(self, dtype: str, is_classifier: bool, seed: int, plant: str) -> str:
        head = ".flatten(1).argmax(1)" if is_classifier else ""
        return _TORCH.format(**vars(self), dtype=dtype, head=head, seed=seed, plant=plant)


@dataclass(frozen=True)
class Onnx:
    shapes: tuple[tuple[int, ...], ...]  # of x0, x1...
    body: str  # gives `z`, of two axes
    faults: tuple[str, ...]

    def script(self, dtype: str, is_classifier: bool, seed: int, plant: str) -> str:
        element = dtype.removesuffix("32")
        parameters = ", ".join(f"{element}{list(shape)} x{index}" for index, shape in enumerate(self.shapes))
        result, head = ("int64[?, 1]", "ArgMax<axis = 1>") if is_classifier else (f"{element}[?, ?]", "Identity")
        fields = {"parameters": parameters, "result": result, "head": head, "body": self.body, "shapes": self.shapes}
        return _ONNX.format(**fields, dtype=dtype, seed=seed, plant=plant)


ARCHITECTURES: dict[str, Torch | Onnx] = {
    "perceptron": Torch(
        "nn.Linear(256, 512), nn.Linear(512, 10)",
        "self.b(F.relu(self.a(x)))",
        "torch.randn(32, 256)",
        ("relu becomes abs", "add becomes subtract"),
    ),
    "convolutional": Torch(
        "nn.Conv2d(3, 16, 3, padding=1), nn.Linear(256, 10)",
        "self.b(F.max_pool2d(F.leaky_relu(self.a(x), 0.5), 2).flatten(1))",
        "torch.randn(32, 3, 8, 8)",
        ("max_pool becomes avg_pool", "leaky_relu loses its slope"),
    ),
    "attention": Torch(
        "nn.Linear(64, 64), nn.LayerNorm(64)",
        "self.b(torch.softmax(self.a(x) @ x.transpose(1, 2) / 4, -1) @ x + x)",
        "torch.randn(16, 12, 64)",
        ("softmax loses its axis", "add becomes subtract"),
    ),
    "embedding": Torch(
        "nn.Embedding(100, 128), nn.Linear(128, 20)",
        "self.b(F.gelu(self.a(x)).mean(1))",
        "torch.randint(0, 100, (32, 8))",
        ("take is off by one", "gelu becomes silu"),
    ),
    "gated": Torch(
        "nn.Linear(128, 128), nn.Linear(128, 128)",
        "torch.sigmoid(self.a(x)) * self.b(x)",
        "torch.randn(32, 128)",
        ("sigmoid becomes tanh", "multiply becomes add"),
    ),
    "temporal": Torch(
        "nn.Conv1d(8, 8, 3), nn.GroupNorm(2, 8)",
        "self.b(self.a(x)).cumsum(2)[:, :, 2:20]",
        "torch.randn(16, 8, 32)",
        ("slice is off by one", "cumsum loses its axis"),
    ),
    "residual": Torch(
        "nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.Conv2d(8, 8, 1)",
        "F.relu(self.b(self.a(x)) + x).mean((2, 3))",
        "torch.randn(32, 8, 12, 12)",
        ("relu becomes abs", "add becomes subtract"),
    ),
    "onnx_perceptron": Onnx(
        ((32, 128), (128, 64), (64,), (64, 10)),
        "a = MatMul(x0, x1) b = Add(a, x2) c = Relu(b) z = MatMul(c, x3)",
        ("add becomes subtract", "relu becomes abs"),
    ),
    "onnx_convolutional": Onnx(
        ((16, 3, 8, 8), (8, 3, 3, 3)),
        "a = Conv(x0, x1) b = Relu(a) c = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(b) z = Flatten(c)",
        ("max_pool becomes avg_pool", "relu becomes abs"),
    ),
    "onnx_gated": Onnx(
        ((32, 200), (32, 200)),
        "a = Sigmoid(x0) b = Mul(a, x1) z = Softmax<axis = 1>(b)",
        ("softmax loses its axis", "sigmoid becomes tanh", "multiply becomes add"),
    ),
}


def write(folder: Path, is_planted: bool) -> None:
    folder.mkdir()
    planting = Path(__file__).with_name("planting.py").read_text()
    for name, architecture in ARCHITECTURES.items():
        for index, (dtype, is_classifier) in enumerate(_FORMS):
            plant = f"plant({architecture.faults[index % len(architecture.faults)]!r})" if is_planted else ""
            path = folder / f"{name}-{index}-{dtype}{'-class' if is_classifier else ''}.py"
            path.write_text(planting + architecture.script(dtype, is_classifier, index, plant))


def _check(folder: Path, python: str) -> tuple[list[str], dict[str, str]]:
    """The scripts in which a wrong result is found, and what is said of each other one that does not pass."""
    scripts = [str(path) for path in sorted(folder.glob("*-*.py"))]
    options = ["--check", "-q", "--python", python, "-o", str(folder / "out")]
    subprocess.run([sys.executable, "-m", "reducer", *scripts, *options], capture_output=True, check=False)
    summary = json.loads((folder / "out" / "summary.json").read_text())
    found: list[str] = []
    others: dict[str, str] = {}
    for bucket in summary["buckets"]:
        if bucket["failure"]["kind"] == "mismatch":
            found += bucket["inputs"]
        else:
            others |= dict.fromkeys(bucket["inputs"], bucket["signature"])
    for skipped in summary["skipped"]:
        others[skipped["input"]] = next((each["why"] for each in skipped["unchecked"]), skipped["reason"])
    return found, others


def main() -> None:
    python = sys.argv[1] if len(sys.argv) > 1 else sys.executable
    with tempfile.TemporaryDirectory() as temporary:
        for is_planted in (True, False):
            write(folder := Path(temporary, f"planted-{is_planted}"), is_planted)
            found, others = _check(folder, python)
            print(
                f"{'With a fault' if is_planted else 'With none'}: {len(found)} of {len(found) + len(others)} accused"
            )
            remarks = dict.fromkeys(found, "accused") if not is_planted else {}
            remarks |= {name: said for name, said in others.items() if is_planted or said != "passes"}
            for name, said in remarks.items():
                print(f"  {Path(name).name}: {said}")


if __name__ == "__main__":
    main()
