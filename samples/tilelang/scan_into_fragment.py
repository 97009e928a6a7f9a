"""Top-p filtering, as a kernel that takes its shapes from its tensors. Its scan goes from shared memory to a fragment.

After https://github.com/tile-ai/tilelang/issues/3011. It fails while compiling, so it does so without a GPU too.
"""

import torch

import tilelang
import tilelang.language as T

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@tilelang.jit(target={"kind": "cuda", "arch": "sm_89"}, pass_configs={"tl.disable_warp_specialized": True})
def nucleus(Sorted, limit=0.9, block=4):
    batch, words = T.const("batch, words")
    Sorted: T.Tensor((batch, words), T.float32)
    Kept = T.empty((batch, words), T.float32)
    with T.Kernel(T.ceildiv(batch, block), threads=128) as group:
        chances = T.alloc_shared((block, words), T.float32)
        running = T.alloc_fragment((block, words), T.float32)
        kept = T.alloc_fragment((block, words), T.float32)
        total = T.alloc_fragment((block,), T.float32)
        T.copy(Sorted[group * block, 0], chances)
        T.cumsum(chances, running, dim=1)
        for i, j in T.Parallel(block, words):
            kept[i, j] = T.if_then_else(running[i, j] - chances[i, j] < limit, chances[i, j], 0)
        T.reduce_sum(kept, total, dim=1)
        for i, j in T.Parallel(block, words):
            Kept[group * block + i, j] = kept[i, j] / total[i]
    return Kept


torch.manual_seed(0)
logits = torch.randn(32, 256, device=DEVICE)
ordered = logits.softmax(-1).sort(descending=True).values
filtered = nucleus(ordered, limit=0.8)
torch.testing.assert_close(filtered.sum(-1), torch.ones(32, device=DEVICE))
