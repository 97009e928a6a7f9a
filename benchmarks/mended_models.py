"""The scripts of `mended.py`, each as a user would write it: export, import, build, run, and compare with PyTorch."""

from __future__ import annotations

_SCRIPT = """\
import torch
import transformers
import tvm
from tvm.relax.frontend.torch import from_exported_program


class FirstOutput(torch.nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, {parameters}):
        return {call}


torch.manual_seed(0)
model = FirstOutput({model}).eval()
inputs = ({inputs},)
program = torch.export.export(model, inputs)
module, weights = tvm.relax.frontend.detach_params(from_exported_program(program, keep_params_as_input=True))
machine = tvm.relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())
result = machine["main"](*(tvm.runtime.tensor(each.numpy()) for each in inputs), *weights["main"])[0]
with torch.no_grad():
    expected = model.float()(*inputs)  # PyTorch's own bfloat16 can be further from this than TVM's
actual = torch.tensor(result.numpy().astype("float32"))
torch.testing.assert_close(actual, expected, rtol=0, atol={tolerance} * float(expected.abs().max()))
"""


def _of_transformers(model: str, inputs: dict[str, str], options: str = "", tolerance: float = 1e-3) -> str:
    arguments = ", ".join([*(f"{name}={name}" for name in inputs), *filter(None, [options])])
    return _SCRIPT.format(
        parameters=", ".join(inputs),
        call=f"self.inner({arguments})[0]",
        model=f"transformers.{model}",
        inputs=", ".join(inputs.values()),
        tolerance=tolerance,
    )


_NO_CACHE = "use_cache=False"
_WORDS = {"input_ids": "torch.tensor([[504, 3575, 282, 4649, 314, 253]])"}
PRETRAINED = {
    "distilgpt2": _of_transformers('AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")', _WORDS, _NO_CACHE),
    "whisper-tiny": _of_transformers(
        'AutoModelForSpeechSeq2Seq.from_pretrained("openai/whisper-tiny")',
        {"input_features": "torch.rand(1, 80, 3000)", "decoder_input_ids": "torch.tensor([[50258, 50259, 50359]])"},
        _NO_CACHE,
    ),
    "smollm2-135m": _of_transformers(
        'AutoModelForCausalLM.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct", dtype=torch.bfloat16)',
        _WORDS,
        _NO_CACHE,
        tolerance=0.05,  # thirty layers in bfloat16
    ),
}
