"""A small vision model in Relax's own nn frontend, compiled by its jit method."""

import tvm
from tvm import relax
from tvm.relax.frontend import nn
from tvm.relax.frontend.nn import op


class Stage(nn.Module):
    def __init__(self, channels_in, channels_out, pooled):
        self.convolution = nn.Conv2D(channels_in, channels_out, 3)
        self.pooled = pooled

    def forward(self, x):
        x = op.silu(self.convolution(x))
        return nn.wrap_nested(relax.op.nn.avg_pool2d(x._expr, pool_size=2), "pool") if self.pooled else x


class Classifier(nn.Module):
    def __init__(self):
        self.stages = nn.ModuleList([Stage(3, 6, False), Stage(6, 4, True)])
        self.head = nn.Linear(4 * 5 * 2, 7)

    def forward(self, image: nn.Tensor):
        for stage in self.stages:
            image = stage(image)
        return op.softmax(self.head(op.reshape(image, (1, -1))))


spec = {"forward": {"image": nn.spec.Tensor((1, 3, 10, 7), "float32")}}
module, weights = Classifier().export_tvm(spec)
print([name for name, _ in weights])
tvm.compile(module, "llvm")
