"""A smoothing filter that reads one fragment at two indices, written for a machine with a GPU.

After https://github.com/tile-ai/tilelang/issues/3005. It fails while compiling, before it needs the GPU.
"""

import torch

import tilelang
import tilelang.language as T

OPTIONS = {
    tilelang.PassConfigKey.TL_DISABLE_WARP_SPECIALIZED: True,
    tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True,
}


@tilelang.jit(out_idx=[-1], target={"kind": "cuda", "arch": "sm_80"}, pass_configs=OPTIONS)
def smoothing(channels, length, threads=128, dtype="float32"):
    @T.prim_func
    def smooth(
        Signal: T.Tensor((channels, length), dtype),
        Gain: T.Tensor((channels,), dtype),
        Smoothed: T.Tensor((channels, length), dtype),
    ):
        with T.Kernel(channels, threads=threads) as channel:
            staged = T.alloc_shared((length,), dtype)
            window = T.alloc_fragment((length,), dtype)
            mean = T.alloc_fragment((length,), dtype)
            T.copy(Signal[channel, :], staged)
            for i in T.Parallel(length):
                window[i] = staged[i] * Gain[channel]
            for i in T.Parallel(length):
                mean[i] = 0.5 * (window[i] + window[(i + 1) % length])
            for i in T.Parallel(length):
                mean[i] = T.max(mean[i], 0)
            T.copy(mean, Smoothed[channel, :])

    return smooth


def main():
    channels, length = 16, 256
    kernel = smoothing(channels, length)
    signal = torch.randn(channels, length, device="cuda")
    gain = torch.rand(channels, device="cuda")
    scaled = signal * gain[:, None]
    expected = (0.5 * (scaled + scaled.roll(-1, 1))).relu()
    torch.testing.assert_close(kernel(signal, gain), expected)
    print(kernel.get_profiler().do_bench(), "ms")


if __name__ == "__main__":
    main()
