"""Compile causal token mixing for a CUDA target. No GPU is needed."""

import torch
import tvm
from torch import nn
from tvm import dlight, relax
from tvm.relax.frontend.torch import from_exported_program


class CausalMixer(nn.Module):
    def __init__(self, tokens, width):
        super().__init__()
        self.affinity = nn.Linear(width, tokens)
        self.value = nn.Linear(width, width)
        self.output = nn.Linear(width, width)

    def forward(self, x):
        weights = torch.tril(torch.sigmoid(self.affinity(x)))
        return torch.tanh(self.output(weights @ self.value(x))) + x


target = tvm.target.Target("cuda -arch=sm_80")
module = from_exported_program(torch.export.export(CausalMixer(8, 16).eval(), (torch.rand(8, 16),)))

options = {"opt_level": 3, "config": {}, "disabled_pass": ["tir.InjectDoubleBuffer", "RewriteCUDAGraph"]}
for key in ["noalias", "ptx_ldg32", "disable_assert", "merge_static_smem"]:
    options["config"][f"tir.{key}"] = True

with target, tvm.transform.PassContext(**options):
    module = relax.transform.LegalizeOps()(module)
    module = dlight.ApplyDefaultSchedule(dlight.gpu.Fallback())(module)
    relax.build(module, target=target)
print("compiled")
