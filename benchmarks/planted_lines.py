"""The faults of `places.py`, each a change to one line of TVM 0.27, and the three models that reach them."""

from __future__ import annotations

from dataclasses import dataclass

_MODEL = """\
import numpy as np
import torch
import tvm
from torch import nn
from torch.nn import functional as F
from tvm.relax.frontend.torch import from_exported_program


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.head = nn.Conv2d(3, 4, 3), nn.LayerNorm(6, eps=0.01), nn.Linear(12, 5)

    def forward(self, image):
{body}


torch.manual_seed(0)
model, image = Model().eval(), torch.randn(2, 3, 6, 6)
module = from_exported_program(torch.export.export(model, (image,)))
{ending}
"""
TORCH = _MODEL.format(
    body="""\
        x = F.leaky_relu(self.conv(F.pad(image, (1, 1, 1, 1), "reflect")), 0.2)
        x = F.hardtanh(self.norm(x), -1.5, 1.0) + F.gelu(x)
        x = torch.tril(x, 1) * torch.sigmoid(x) + torch.flip(x, [3]).cumsum(2)
        gate = F.softmax(x, 1) * torch.rsqrt(x * x + 1)
        x = torch.cat([gate.mean(2), F.log_softmax(x, 2).sum(3)], 2)
        return self.head(torch.tanh(x / 4))""",
    ending="""\
machine = tvm.relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())
actual = machine["main"](tvm.runtime.tensor(image.numpy()))[0].numpy()
np.testing.assert_allclose(actual, model(image).detach().numpy(), rtol=1e-4, atol=1e-4)""",
)
CUDA = _MODEL.format(
    body="""\
        x = F.leaky_relu(self.conv(F.pad(image, (1, 1, 1, 1))), 0.2)
        x = F.hardtanh(x, -1.5, 1.0) + F.gelu(x)
        x = torch.tril(x, 1) * torch.sigmoid(x) + torch.flip(x, [3]).exp()
        gate = F.softmax(x, 3) * torch.rsqrt(x * x + 1)
        x = torch.cat([gate.sum(3), x.mean(2)], 2)
        return self.head(torch.tanh(x / 4))""",
    ending="""tvm.compile(module, tvm.target.Target({"kind": "cuda", "arch": "sm_80"}))""",
)
ONNX = """\
import numpy as np
import onnx
import onnxruntime
import tvm
from tvm.relax.frontend.onnx import from_onnx

model = onnx.parser.parse_model('''<ir_version: 9, opset_import: ["" : 17]>
g (float[2, 3, 6, 6] image, float[4, 3, 3, 3] kernel, float[5, 16] weight, float[5] bias) => (float[2, 5] y) {
    a = Conv<pads = [1, 1, 1, 1]>(image, kernel)
    b = LeakyRelu<alpha = 0.3>(a)
    c = Elu<alpha = 0.5>(b)
    d = HardSigmoid<alpha = 0.1, beta = 0.4>(a)
    e = Mul(c, d)
    f = Transpose<perm = [0, 1, 3, 2]>(e)
    h = Softsign(f)
    i = Softplus(e)
    j = Sub(h, i)
    k = Softmax<axis = 1>(j)
    l = Neg(j)
    m = Add(k, l)
    n = MaxPool<kernel_shape = [3, 3], strides = [3, 3]>(m)
    o = ReduceL2<axes = [2]>(n)
    p = Div(n, o)
    q = Flatten(p)
    r = Gemm<alpha = 0.5, beta = 2.0, transB = 1>(q, weight, bias)
    s = Sigmoid(r)
    t = Sqrt(s)
    y = Add(t, r)
}''')
generator = np.random.default_rng(0)
inputs = {
    each.name: generator.standard_normal([size.dim_value for size in each.type.tensor_type.shape.dim], "float32")
    for each in model.graph.input
}
machine = tvm.relax.VirtualMachine(tvm.compile(from_onnx(model), "llvm"), tvm.cpu())
actual = machine["main"](*map(tvm.runtime.tensor, inputs.values())).numpy()
expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)[0]
np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)
"""


@dataclass(frozen=True)
class Fault:
    script: str
    file: str  # within the package
    function: str
    old: str  # on the first line of that function that has it
    new: str


def _of_torch(function: str, old: str, new: str) -> Fault:
    return Fault(TORCH, "relax/frontend/torch/base_fx_graph_translator.py", f"BaseFXGraphImporter.{function}", old, new)


def _of_onnx(function: str, old: str, new: str) -> Fault:
    return Fault(ONNX, "relax/frontend/onnx/onnx_frontend.py", function, old, new)


_EXPORTED = "relax/frontend/torch/exported_program_translator.py"
_LAYERS = "relax/transform/legalize_ops/nn.py"

FAULTS = (
    _of_torch("_leakyrelu", "leakyrelu(x, alpha)", "leakyrelu(x)"),
    _of_torch("_softmax", "softmax(x, dim)", "softmax(x, -1)"),
    _of_torch("_cumsum", "cumsum(x, dim, dtype)", "cumsum(x, dim, dtype, exclusive=True)"),
    _of_torch("_mean", "keepdims=keepdim", "keepdims=True"),
    _of_torch("_cat", "axis=axis", "axis=0"),
    _of_torch("_flip", "flip(out, d)", "flip(out, d - 1)"),
    Fault(TORCH, _EXPORTED, "ExportedProgramImporter._hardtanh", "x, min_val, max_val", "x, -max_val, max_val"),
    _of_onnx("LeakyRelu._impl_v1", 'attr.get("alpha", 0.01)', 'attr.get("slope", 0.01)'),
    _of_onnx("Softmax._impl_v13", "axis=axis", "axis=-1"),
    _of_onnx("Gemm._impl_v13", "relax.const(beta,", "relax.const(alpha or 1.0,"),
    _of_onnx("Elu._impl_v1", "const(-alpha)", "const(alpha)"),
    _of_onnx("HardSigmoid._impl_v1", 'attr.get("beta", 0.5)', 'attr["bias"]'),
    _of_onnx("Flatten._impl_v13", '.astype("int64"), -1)', '.astype("int64"), -1, 1)'),
    _of_onnx("ReduceL2._impl_v13", "relax.op.sqrt(", "relax.op.abs("),
    Fault(TORCH, _LAYERS, "_nn_softmax", "call.attrs.axis", "-1"),
    Fault(ONNX, _LAYERS, "_nn_leakyrelu", "call.attrs.alpha", "0.01"),
    Fault(TORCH, _LAYERS, "_nn_gelu", "0.5**0.5", "0.5"),
    Fault(ONNX, _LAYERS, "_nn_max_pool2d", '"max"', '"avg"'),
    Fault(TORCH, _LAYERS, "_nn_layer_norm", "call.attrs.epsilon", "1e-5"),
    Fault(TORCH, "relax/transform/legalize_ops/statistical.py", "_te_mean", "shape_prod)", "shape_prod + 1)"),
    Fault(ONNX, "topi/nn/elemwise.py", "leaky_relu", "value > 0", "value > 1"),
    Fault(ONNX, "topi/nn/softmax.py", "softmax_common", "exp[indices] / expsum", "exp[indices] * expsum"),
    Fault(TORCH, "topi/math.py", "sigmoid", "te.sigmoid(x(*i))", "te.sigmoid(-x(*i))"),
    Fault(TORCH, "topi/math.py", "clip", "tvm.te.max(tvm.te.min(", "tvm.te.min(tvm.te.min("),
    Fault(TORCH, "topi/nn/softmax.py", "log_softmax", "- te.log(", "+ te.log("),
    Fault(ONNX, "topi/nn/pad.py", "pad", "indices[i] >= pad_before[i]", "indices[i] > pad_before[i]"),
    Fault(CUDA, "s_tir/dlight/gpu/fallback.py", "Fallback.apply", "*s_loops, *r_loops", "*s_loops, *s_loops"),
    Fault(CUDA, "s_tir/dlight/gpu/matmul.py", "Matmul.apply", "[None, config.micro_size_k]", "[None, None]"),
    Fault(CUDA, "s_tir/dlight/gpu/reduction.py", "Reduction._sch_inner_reduction", "(bx, tx, r)", "(bx, tx, tx)"),
    Fault(CUDA, "s_tir/dlight/gpu/general_reduction.py", "GeneralReduction.apply", "len_tx = 256", "len_tx = 0"),
)
