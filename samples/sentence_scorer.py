"""A small text model with a dynamic length, which PyTorch runs and TVM 0.27 does not."""

import numpy as np
import torch
import tvm
from tvm.relax.frontend.torch import from_exported_program


class Scorer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.words = torch.nn.Embedding(50, 8)
        self.places = torch.nn.Embedding(64, 8)
        self.head = torch.nn.Linear(8, 1)

    def forward(self, ids):
        positions = (ids != 0).cumsum(1)
        hidden = torch.tanh(self.words(ids) + self.places(positions))
        return torch.lgamma(self.head(hidden.mean(1)).exp())


torch.manual_seed(0)
model, ids = Scorer().eval(), torch.tensor([[5, 7, 9, 0], [3, 1, 0, 0]])
program = torch.export.export(model, (ids,), dynamic_shapes=({1: torch.export.Dim("length", max=60)},))
mod = from_exported_program(program)
vm = tvm.relax.VirtualMachine(tvm.compile(mod, "llvm"), tvm.cpu())
actual = vm["main"](tvm.runtime.tensor(ids.numpy()))[0].numpy()
np.testing.assert_allclose(actual, model(ids).detach().numpy(), rtol=1e-3, atol=1e-4)
print("TVM agrees with PyTorch.")
