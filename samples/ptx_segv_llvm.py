"""Compile a tabular risk model for the CPU, with options copied from a GPU deployment."""

import torch
import tvm
from torch import nn
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program

GPU_SETTINGS = {
    "tir.disable_vectorize": 1,
    "tir.merge_static_smem": 1,
    "tir.noalias": 1,
    "tir.ptx_ldg32": 1,
    "tir.use_async_copy": 1,
    "relax.FuseOps.max_depth": 6,
}
SKIPPED = ["FoldConstant", "tir.UnrollLoop", "tir.HoistIfThenElse"]


class RiskModel(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(features, 32), nn.Tanh(), nn.Linear(32, 16), nn.LeakyReLU(0.2))
        self.gate = nn.Linear(features, 16)
        self.head = nn.Sequential(nn.Linear(16, 8), nn.ReLU(), nn.Linear(8, 2))

    def forward(self, rows):
        hidden = self.encoder(rows) * torch.sigmoid(self.gate(rows))
        return self.head(hidden), hidden


def build(model, rows):
    module = from_exported_program(torch.export.export(model, (rows,)))
    with tvm.transform.PassContext(opt_level=3, config=GPU_SETTINGS, disabled_pass=SKIPPED):
        return relax.build(module, target="llvm")


rows = torch.rand(5, 20)
machine = relax.VirtualMachine(build(RiskModel(20).eval(), rows), tvm.cpu())
scores, _ = machine["main"](tvm.nd.array(rows.numpy()))
print(scores.numpy())
