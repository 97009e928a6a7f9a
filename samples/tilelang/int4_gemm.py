"""A pipelined GEMM on 4-bit integers with a scaling epilogue, compiled for Hopper. No GPU is needed.

After https://github.com/tile-ai/tilelang/issues/2563.
"""

import dataclasses

import tilelang
import tilelang.language as T


@dataclasses.dataclass(frozen=True)
class Tiles:
    rows: int = 128
    columns: int = 128
    depth: int = 64
    stages: int = 3

    @property
    def threads(self):
        return self.rows


def quantised_linear(tokens, features, hidden, tiles):
    @T.prim_func
    def linear(
        Activations: T.Tensor((tokens, hidden), T.int4),
        Weights: T.Tensor((features, hidden), T.int4),
        Scales: T.Tensor((features,), T.float32),
        Result: T.Tensor((tokens, features), T.float32),
    ):
        with T.Kernel(T.ceildiv(features, tiles.columns), T.ceildiv(tokens, tiles.rows), threads=tiles.threads) as (bx, by):
            left = T.alloc_shared((tiles.rows, tiles.depth), T.int4)
            right = T.alloc_shared((tiles.columns, tiles.depth), T.int4)
            total = T.alloc_fragment((tiles.rows, tiles.columns), T.int32)
            T.clear(total)
            for k in T.Pipelined(T.ceildiv(hidden, tiles.depth), num_stages=tiles.stages):
                T.copy(Activations[by * tiles.rows, k * tiles.depth], left)
                T.copy(Weights[bx * tiles.columns, k * tiles.depth], right)
                T.gemm(left, right, total, transpose_B=True)
            for i, j in T.Parallel(tiles.rows, tiles.columns):
                Result[by * tiles.rows + i, bx * tiles.columns + j] = total[i, j] * Scales[bx * tiles.columns + j]

    return linear


if __name__ == "__main__":
    compiled = tilelang.compile(
        quantised_linear(tokens=256, features=512, hidden=1024, tiles=Tiles()),
        out_idx=[3],
        target={"kind": "cuda", "arch": "sm_90a"},
        pass_configs={"tl.enable_fast_math": True},
    )
    print(compiled.get_kernel_source())
