"""Compare TVM with PyTorch on a crowd counter, which sums its density map with a pooling layer."""

import numpy as np
import torch
import tvm
from torch import nn
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program


class CrowdCounter(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(1, 6, 3, padding=1), nn.BatchNorm2d(6), nn.ReLU(), nn.MaxPool2d(2))
        self.density = nn.Sequential(nn.Conv2d(6, 4, 3, padding=1), nn.Softplus())
        self.regions = nn.AvgPool2d(2, divisor_override=1)
        self.calibrate = nn.Linear(4 * 3 * 3, 3)

    def forward(self, frame):
        counts = self.regions(self.density(self.features(frame)))
        return self.calibrate(torch.log(counts + 1).flatten(1))


torch.manual_seed(5)
counter, frames = CrowdCounter().eval(), torch.rand(2, 1, 12, 12)
module = from_exported_program(torch.export.export(counter, (frames,)))
machine = relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())
counted = machine["main"](tvm.runtime.tensor(frames.numpy()))[0].numpy()
np.testing.assert_allclose(counted, counter(frames).detach().numpy(), rtol=1e-4, atol=1e-5)
