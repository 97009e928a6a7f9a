"""Top-k of equal values, where either index is right. Exits with 1 on a wrong value."""

import sys

import numpy as np
import torch
import tvm
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program


class Best(torch.nn.Module):
    def forward(self, scores):
        values, indices = torch.topk(scores, 3)
        return values, indices


scores = torch.tensor([[1.0, 5.0, 5.0, 5.0, 5.0, 0.0, 5.0], [2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0]])
mod = from_exported_program(torch.export.export(Best(), (scores,)))
machine = relax.VirtualMachine(tvm.compile(mod, "llvm"), tvm.cpu())
values, indices = (each.numpy() for each in machine["main"](tvm.runtime.tensor(scores.numpy())))
expected = Best()(scores)[0].numpy()
if (values != expected).any() or (np.take_along_axis(scores.numpy(), indices, 1) != expected).any():
    sys.exit(1)
