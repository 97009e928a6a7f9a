"""Trace a two-branch network with torch.fx, and check TVM's outputs against PyTorch's."""

import torch
import tvm
from torch import fx, nn
from tvm import relax
from tvm.relax.frontend.torch import from_fx


class Pyramid(nn.Module):
    def __init__(self):
        super().__init__()
        self.fine = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2))
        self.coarse = nn.Sequential(nn.Conv2d(3, 4, 1), nn.Tanh(), nn.AvgPool2d(2, divisor_override=1))
        self.mix = nn.Conv2d(8, 2, 1)

    def forward(self, image):
        levels = torch.cat([self.fine(image), self.coarse(image)], dim=1)
        return torch.sigmoid(self.mix(levels)).flatten(1)


torch.manual_seed(3)
network, image = Pyramid().eval(), torch.randn(2, 3, 8, 8)
module = from_fx(fx.symbolic_trace(network), [(image.shape, "float32")])
machine = relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())
ours = torch.from_numpy(machine["main"](tvm.runtime.tensor(image.numpy())).numpy())
with torch.no_grad():
    torch.testing.assert_close(ours, network(image), rtol=1e-4, atol=1e-4)
