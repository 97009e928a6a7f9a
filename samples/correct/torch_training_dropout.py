"""Dropout left in training mode: PyTorch gives another answer each time."""

import numpy as np
import torch
import tvm
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program

model = torch.nn.Sequential(torch.nn.Tanh(), torch.nn.Dropout(0.5))
x = torch.linspace(-1, 1, 64)
mod = from_exported_program(torch.export.export(model, (x,)))
machine = relax.VirtualMachine(tvm.compile(mod, "llvm"), tvm.cpu())
actual = machine["main"](tvm.runtime.tensor(x.numpy()))[0].numpy()
print("largest difference:", np.abs(actual - model(x).numpy()).max())
