"""The three models of `places.py`. Each passes on TVM 0.27 as it is released."""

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
MODELS = {"torch": TORCH, "onnx": ONNX, "cuda": CUDA}
