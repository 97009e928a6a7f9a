"""Two layers in float16. The difference that it prints is rounding."""

import numpy as np
import torch
import tvm
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Softmax(dim=1), torch.nn.Sigmoid())
x = torch.randn(2, 256).half()
mod = from_exported_program(torch.export.export(model, (x,)))
machine = relax.VirtualMachine(tvm.compile(mod, "llvm"), tvm.cpu())
actual = machine["main"](tvm.runtime.tensor(x.numpy()))[0].numpy()
print("largest difference:", np.abs(actual - model(x).numpy()).max())
