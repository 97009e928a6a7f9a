"""Compile a keyword spotter with a dynamic batch size for a CUDA target. No GPU is needed."""

import torch
import tvm
from torch import nn
from tvm.relax.frontend.torch import from_exported_program

MEL_BANDS, FRAMES, KEYWORDS = 8, 16, 6


class SeparableBlock(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.depthwise = nn.Conv1d(channels, channels, 3, padding=1, groups=channels)
        self.pointwise = nn.Conv1d(channels, channels, 1)

    def forward(self, x):
        return x + torch.relu(self.pointwise(torch.relu(self.depthwise(x))))


class KeywordSpotter(nn.Module):
    def __init__(self, width=12, depth=3):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv1d(MEL_BANDS, width, 1), nn.SiLU())
        self.blocks = nn.ModuleList(SeparableBlock(width) for _ in range(depth))
        self.keywords = nn.Sequential(nn.Flatten(), nn.Linear(width * FRAMES, KEYWORDS))
        self.speech = nn.Sequential(nn.Conv1d(width, 1, 1), nn.Sigmoid())

    def forward(self, spectrogram):
        x = self.stem(spectrogram)
        for block in self.blocks:
            x = block(x)
        return self.keywords(x), self.speech(x)


def tuning():
    switches = ["noalias", "disable_assert", "s_tir.ldg32", "merge_static_smem", "use_async_copy"]
    config = {"tirx." + name: True for name in switches}
    config["relax.FuseOps.max_depth"] = 8
    return dict(opt_level=3, config=config, disabled_pass=["FoldConstant", "RewriteCUDAGraph", "s_tir.HoistIfThenElse"])


def main():
    torch.manual_seed(0)
    model = KeywordSpotter().eval()
    print(sum(weight.numel() for weight in model.parameters()), "weights")
    clips = torch.randn(4, MEL_BANDS, FRAMES)
    program = torch.export.export(model, (clips,), dynamic_shapes=({0: torch.export.Dim("clips", max=64)},))
    module = from_exported_program(program)
    with tvm.transform.PassContext(**tuning()):
        executable = tvm.compile(module, tvm.target.Target({"kind": "cuda", "arch": "sm_80"}))
    print("compiled:", executable)


if __name__ == "__main__":
    main()
