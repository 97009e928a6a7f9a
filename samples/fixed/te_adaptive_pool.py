"""A pooling head written in TE, checked against NumPy."""

import math

import numpy as np
import tvm
from tvm import te, topi

BATCH, CHANNELS, HEIGHT, WIDTH = 1, 3, 5, 4
POOLED = (2, 2)


def head():
    image = te.placeholder((BATCH, CHANNELS, HEIGHT, WIDTH), "float32", name="image")
    gain = te.placeholder((CHANNELS,), "float32", name="gain")
    scaled = te.compute(image.shape, lambda n, c, y, x: image[n, c, y, x] * gain[c], name="scaled")
    pooled = topi.nn.adaptive_pool(scaled, POOLED, "avg")
    shifted = te.compute(pooled.shape, lambda n, c, y, x: pooled[n, c, y, x] + 0.5, name="shifted")
    return te.create_prim_func([image, gain, shifted])


def window(index, size, parts):
    return slice(index * size // parts, math.ceil((index + 1) * size / parts))


def reference(image, gain):
    scaled = image * gain[None, :, None, None]
    result = np.zeros((BATCH, CHANNELS, *POOLED), "float32")
    for y in range(POOLED[0]):
        for x in range(POOLED[1]):
            rows, columns = window(y, HEIGHT, POOLED[0]), window(x, WIDTH, POOLED[1])
            result[:, :, y, x] = scaled[:, :, rows, columns].mean(axis=(2, 3))
    return result + 0.5


generator = np.random.default_rng(7)
image = generator.uniform(1, 2, (BATCH, CHANNELS, HEIGHT, WIDTH)).astype("float32")
gain = generator.uniform(1, 2, CHANNELS).astype("float32")
output = tvm.runtime.empty((BATCH, CHANNELS, *POOLED), "float32")

kernel = tvm.compile(head(), "llvm")
kernel(tvm.runtime.tensor(image), tvm.runtime.tensor(gain), output)
np.testing.assert_allclose(output.numpy(), reference(image, gain), rtol=1e-5, atol=1e-5)
