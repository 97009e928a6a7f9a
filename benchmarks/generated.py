"""Inputs of any size around real bugs of TVM 0.27. Each is the same every time."""

from __future__ import annotations

import random

_POOL = "R.nn.avg_pool2d({}, pool_size=2)"  # LLVM's verifier rejects it for this shape


def chain(bindings: int, seed: int = 0, trigger: str = _POOL) -> str:
    """Elementwise operators, all live, with the trigger among them."""
    rng = random.Random(bindings + seed)
    calls = [
        rng.choice([f"R.tanh(v{n})", f"R.erf(v{n})", f"R.minimum(v{n}, v{n - n % 5})", f"R.nn.relu(v{n})"])
        for n in range(bindings)
    ]
    place = bindings // 25 * 10 - 1 if bindings >= 25 else bindings - 1
    calls[place] = trigger.format(f"v{place}")
    body = "".join(f"        v{n + 1} = {call}\n" for n, call in enumerate(calls))
    return (
        "import tvm\nfrom tvm.script import ir as I, relax as R\n@I.ir_module\nclass Chain:\n    @R.function\n"
        f'    def main(v0: R.Tensor((1, 4, 6, 3), "float32")):\n{body}        return v{bindings}\n'
        'tvm.compile(Chain, "llvm")\n'
    )


def kernels(count: int) -> str:
    """A module of PrimFuncs. One has a `break` in a loop that is unrolled."""
    functions = []
    for n in range(count):
        jump = "            if A[i] > 0:\n                break\n" if n == count * 2 // 5 else ""
        functions.append(
            "    @T.prim_func(s_tir=True)\n"
            f'    def kernel{n}(A: T.Buffer(({4 + n % 5},), "float32"), B: T.Buffer(({4 + n % 5},), "float32")):\n'
            f"        for i in range({4 + n % 5}):\n            B[i] = A[i] * {n + 2}.0\n{jump}"
        )
    return (
        f"import tvm\nfrom tvm.script import ir as I, tirx as T\n@I.ir_module\nclass Kernels:\n{''.join(functions)}"
        'unroll = {"auto_max_step": 64, "explicit_unroll": True}\n'
        'with tvm.transform.PassContext(config={"tirx.UnrollLoop": unroll}):\n    tvm.compile(Kernels, "llvm")\n'
    )


def long_script(lines: int) -> str:
    """Helpers that each compute something, around a small model."""
    helpers = [
        f"def step{n}(values):\n    scaled = [each * {n % 7 + 2} % 101 for each in values]\n"
        f"    scaled.append({n})\n    return scaled[-8:]\nvalues = step{n}(values)\n"
        for n in range(lines // 5)
    ]
    helpers.insert(len(helpers) * 3 // 5, chain(10))
    return "values = [1, 2, 3]\n" + "".join(helpers)


def fuzzed(number: int) -> str:
    """One of a fuzzer's scripts. Every other one passes."""
    return chain(4 + number % 9, number, _POOL if number % 2 else "R.tanh({})")
