"""A small convolutional network, checked with assert_allclose."""

import numpy as np
import torch
import tvm
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Conv2d(2, 3, 3), torch.nn.ReLU(), torch.nn.MaxPool2d(2)).eval()
x = torch.randn(1, 2, 6, 6)
mod = from_exported_program(torch.export.export(model, (x,)))
machine = relax.VirtualMachine(tvm.compile(mod, "llvm"), tvm.cpu())
actual = machine["main"](tvm.runtime.tensor(x.numpy()))[0].numpy()
np.testing.assert_allclose(actual, model(x).detach().numpy(), rtol=1e-4, atol=1e-5)
