"""A half-precision model that rounds its prices. Exits with 1 where TVM disagrees with PyTorch."""

import sys

import numpy as np
import torch
import tvm
from tvm import relax
from tvm.relax.frontend.torch import from_fx


class Prices(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.fee = torch.nn.Parameter(torch.tensor([0.5, 1.25, 2.0, 4.0], dtype=torch.float16))

    def forward(self, amounts):
        gross = torch.abs(amounts) + self.fee
        rounded = torch.round(gross, decimals=3)
        return torch.relu(rounded - self.fee).transpose(0, 1)


def main():
    model = Prices().eval()
    amounts = torch.tensor([[1.5, -20.25, 96.0, 3.0], [-128.0, 7.75, 0.5, 250.0]], dtype=torch.float16)
    expected = model(amounts).detach().numpy()

    mod = from_fx(torch.fx.symbolic_trace(model), [(tuple(amounts.shape), "float16")])
    machine = relax.VirtualMachine(tvm.compile(mod, "llvm"), tvm.cpu())
    actual = machine["main"](tvm.runtime.tensor(amounts.numpy())).numpy()

    if not np.allclose(actual, expected, rtol=1e-2, atol=1e-2):
        print("MISMATCH", actual, expected, sep="\n")
        sys.exit(1)
    print("ok")


if __name__ == "__main__":
    main()
