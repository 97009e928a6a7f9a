"""Small configurations of real `transformers` architectures, exported with keyword inputs."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

_SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
_TEXT = {**_SIZES, "vocab_size": 64, "max_position_embeddings": 32}
_IMAGE = {**_SIZES, "image_size": 16, "patch_size": 8}
_TOKENS = {"input_ids": (2, 7), "attention_mask": (2, 7)}
_PIXELS = {"pixel_values": (2, 3, 16, 16)}


@dataclass(frozen=True)
class Architecture:
    """A model class, its configuration, and the axis of its inputs that the dynamic variant leaves open."""

    name: str
    config: dict[str, Any]
    inputs: Mapping[str, tuple[int, ...]]
    axis: int
    bounds: dict[str, int] = field(default_factory=dict)  # with none, the axis is `Dim.AUTO`

    def export(self, dynamic: bool) -> Any:
        made = getattr(importlib.import_module("transformers"), self.name)
        torch.manual_seed(0)
        model = made(made.config_class(**self.config, use_cache=False)).eval()
        inputs = {
            name: torch.ones(shape, dtype=torch.int64) if name.endswith(("ids", "mask")) else torch.rand(shape)
            for name, shape in self.inputs.items()
        }
        dim = torch.export.Dim("size", **self.bounds) if self.bounds else torch.export.Dim.AUTO
        shapes = {name: {self.axis: dim} for name in inputs} if dynamic else None
        return torch.export.export(model, (), inputs, dynamic_shapes=shapes)


ARCHITECTURES = (
    Architecture("BertModel", _TEXT, _TOKENS, 1, {"min": 2, "max": 30}),
    Architecture("DistilBertModel", {**_TEXT, "hidden_dim": 32}, _TOKENS, 1),
    Architecture("GPT2LMHeadModel", {**_TEXT, "bos_token_id": 0, "eos_token_id": 0}, _TOKENS, 1),
    Architecture("LlamaForCausalLM", {**_TEXT, "num_key_value_heads": 1}, _TOKENS, 1, {"min": 2, "max": 30}),
    Architecture("T5EncoderModel", {**_TEXT, "d_kv": 8, "d_ff": 32}, _TOKENS, 1),
    Architecture("ViTModel", _IMAGE, _PIXELS, 0, {"min": 2, "max": 8}),
    Architecture("ResNetModel", {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]}, _PIXELS, 0),
    Architecture(
        "SwinModel",
        {"image_size": 16, "patch_size": 2, "embed_dim": 8, "depths": [2, 1], "num_heads": [2, 2], "window_size": 2},
        _PIXELS,
        0,
    ),
    Architecture(
        "WhisperModel",
        {
            "vocab_size": 64,
            "d_model": 16,
            "num_mel_bins": 8,
            "max_source_positions": 8,
            **dict.fromkeys(("encoder_layers", "decoder_layers"), 1),
            **dict.fromkeys(("encoder_attention_heads", "decoder_attention_heads"), 2),
            **dict.fromkeys(("encoder_ffn_dim", "decoder_ffn_dim", "max_target_positions"), 32),
            **dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"), 0),
        },
        {"input_features": (2, 8, 16), "decoder_input_ids": (2, 5)},
        0,
    ),
    Architecture(
        "Wav2Vec2Model",
        {
            **_SIZES,
            "conv_dim": [8, 8],
            "conv_stride": [5, 2],
            "conv_kernel": [10, 3],
            "num_conv_pos_embeddings": 4,
            "num_conv_pos_embedding_groups": 2,
        },
        {"input_values": (2, 200)},
        1,
    ),
)
