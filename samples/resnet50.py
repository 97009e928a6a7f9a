"""Compare TVM with PyTorch on ResNet-50. One shortcut, half way through, pools with a divisor of its own."""

import numpy as np
import torch
import tvm
from torch import nn
from tvm.relax.frontend.torch import from_exported_program


def normalised(channels_in, channels_out, size, stride=1):
    return [nn.Conv2d(channels_in, channels_out, size, stride, size // 2, bias=False), nn.BatchNorm2d(channels_out)]


class Bottleneck(nn.Module):
    def __init__(self, channels, width, stride):
        super().__init__()
        self.branch = nn.Sequential(
            *normalised(channels, width, 1),
            nn.ReLU(),
            *normalised(width, width, 3, stride),
            nn.ReLU(),
            *normalised(width, 4 * width, 1),
        )
        if width == 256 and stride == 2:
            self.shortcut = nn.Sequential(nn.AvgPool2d(2, divisor_override=2), *normalised(channels, 4 * width, 1))
        elif channels != 4 * width:
            self.shortcut = nn.Sequential(*normalised(channels, 4 * width, 1, stride))
        else:
            self.shortcut = nn.Identity()

    def forward(self, x):
        return torch.relu(self.branch(x) + self.shortcut(x))


def resnet50():
    layers, channels = [*normalised(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], 64
    for width, blocks in [(64, 3), (128, 4), (256, 6), (512, 3)]:
        for block in range(blocks):
            layers.append(Bottleneck(channels, width, 2 if block == 0 and width > 64 else 1))
            channels = 4 * width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000))


torch.manual_seed(0)
model, image = resnet50().eval(), torch.randn(1, 3, 224, 224)
module = from_exported_program(torch.export.export(model, (image,)))
machine = tvm.relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())
logits = machine["main"](tvm.runtime.tensor(image.numpy()))[0].numpy()
with torch.no_grad():
    np.testing.assert_allclose(logits, model(image).numpy(), rtol=1e-4, atol=1e-5)
