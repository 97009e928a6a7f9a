"""The scripts of `mended.py`, each as a user would write it: export, import, build, run, and compare with PyTorch."""

from __future__ import annotations

_SCRIPT = """\
import torch
import {library}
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
_LAYERS = "hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=32"
_TEXT = f"{_LAYERS}, vocab_size=64, max_position_embeddings=32, pad_token_id=0"
_TOKENS = {"input_ids": "torch.randint(3, 60, (1, 6))"}
_PIXELS = {"pixel_values": "torch.rand(1, 3, 16, 16)"}
_DECODED = {"decoder_input_ids": "torch.randint(3, 60, (1, 4))"}
_BOTH_HALVES = ", ".join(
    f"{half}_layers=1, {half}_attention_heads=2, {half}_ffn_dim=32" for half in ("encoder", "decoder")
)


def _of_transformers(model: str, inputs: dict[str, str], options: str = "", tolerance: float = 1e-3) -> str:
    arguments = ", ".join([*(f"{name}={name}" for name in inputs), *filter(None, [options])])
    return _SCRIPT.format(
        library="transformers",
        parameters=", ".join(inputs),
        call=f"self.inner({arguments})[0]",
        model=f"transformers.{model}",
        inputs=", ".join(inputs.values()),
        tolerance=tolerance,
    )


def _small(name: str, config: str, inputs: dict[str, str], options: str = "") -> str:
    return _of_transformers(f"{name}Model(transformers.{name}Config({config}))", inputs, options)


def _of_torchvision(model: str) -> str:
    return _SCRIPT.format(
        library="torchvision",
        parameters="image",
        call="self.inner(image)",
        model=f"torchvision.models.{model}",
        inputs="torch.rand(1, 3, 32, 32)",
        tolerance=1e-3,
    )


_NO_CACHE = "use_cache=False"
ARCHITECTURES = {
    "bert": _small("Bert", _TEXT, _TOKENS),
    "roberta": _small("Roberta", _TEXT, _TOKENS),
    "distilbert": _small("DistilBert", f"{_TEXT}, hidden_dim=32", _TOKENS),
    "gpt2": _small("GPT2", _TEXT, _TOKENS, _NO_CACHE),
    "llama": _small("Llama", f"{_TEXT}, num_key_value_heads=1", _TOKENS, _NO_CACHE),
    "qwen2": _small("Qwen2", f"{_TEXT}, num_key_value_heads=1", _TOKENS, _NO_CACHE),
    "opt": _small("OPT", f"{_TEXT}, ffn_dim=32, word_embed_proj_dim=16", _TOKENS, _NO_CACHE),
    "t5": _small("T5", "vocab_size=64, d_model=16, d_kv=8, d_ff=32, num_layers=1", _TOKENS | _DECODED, _NO_CACHE),
    "bart": _small("Bart", f"vocab_size=64, d_model=16, {_BOTH_HALVES}", _TOKENS | _DECODED, _NO_CACHE),
    "vit": _small("ViT", f"{_LAYERS}, image_size=16, patch_size=8", _PIXELS),
    "swin": _small(
        "Swin", "image_size=16, patch_size=2, embed_dim=8, depths=[2], num_heads=[2], window_size=2", _PIXELS
    ),
    "convnext": _small("ConvNext", "num_stages=2, hidden_sizes=[8, 16], depths=[1, 1]", _PIXELS),
    "whisper": _small(
        "Whisper",
        f"vocab_size=64, d_model=16, num_mel_bins=8, max_source_positions=8, pad_token_id=0, {_BOTH_HALVES}",
        {"input_features": "torch.rand(1, 8, 16)", **_DECODED},
        _NO_CACHE,
    ),
    "wav2vec2": _small(
        "Wav2Vec2",
        f"{_LAYERS}, conv_dim=[8], conv_stride=[5], conv_kernel=[10], num_conv_pos_embeddings=4",
        {"input_values": "torch.rand(1, 100)"},
    ),
    "resnet": _of_torchvision("ResNet(torchvision.models.resnet.BasicBlock, [1, 1, 1, 1], num_classes=4)"),
    "squeezenet": _of_torchvision("squeezenet1_1(num_classes=4)"),
    "mobilenet_v3": _of_torchvision("mobilenet_v3_small(num_classes=4, width_mult=0.25)"),
    "densenet": _of_torchvision("DenseNet(4, (1, 1), 8, num_classes=4)"),
    "vision_transformer": _of_torchvision("VisionTransformer(32, 16, 1, 2, 16, 32, representation_size=8)"),
    "swin_transformer": _of_torchvision("SwinTransformer([4, 4], 8, [2], [2], [4, 4], num_classes=4)"),
}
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
