"""Compile a twelve-layer transformer encoder. Its seventh layer keeps tokens from attending to themselves."""

import torch
import tvm
from torch import nn
from tvm.relax.frontend.torch import from_exported_program

LAYERS, HEADS, WIDTH, TOKENS, WORDS = 12, 4, 128, 16, 1000


class Layer(nn.Module):
    def __init__(self, masks_diagonal):
        super().__init__()
        self.masks_diagonal = masks_diagonal
        self.first_norm, self.second_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.query, self.key, self.value, self.merge = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.feed_forward = nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH))

    def forward(self, x, positions):
        normed = self.first_norm(x)
        q, k, v = (part(normed).view(-1, TOKENS, HEADS, WIDTH // HEADS).transpose(1, 2) for part in (self.query, self.key, self.value))
        scores = q @ k.transpose(2, 3) * (WIDTH // HEADS) ** -0.5
        if self.masks_diagonal:
            scores[..., positions, positions] = -1e4
        x = x + self.merge((scores.softmax(-1) @ v).transpose(1, 2).reshape(-1, TOKENS, WIDTH))
        return x + self.feed_forward(self.second_norm(x))


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(WORDS, WIDTH), nn.Embedding(TOKENS, WIDTH)
        self.layers = nn.ModuleList(Layer(masks_diagonal=index == 6) for index in range(LAYERS))
        self.head = nn.Linear(WIDTH, WORDS)

    def forward(self, ids):
        positions = torch.arange(TOKENS)
        x = self.words(ids) + self.places(positions)
        for layer in self.layers:
            x = layer(x, positions)
        return self.head(x)


program = torch.export.export(Encoder().eval(), (torch.randint(WORDS, (2, TOKENS)),))
tvm.compile(from_exported_program(program), "llvm")
