"""The benchmark's inputs, and how a user would recognise each failure without our signatures."""

from __future__ import annotations

import random
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
HANG_AFTER = 15


@dataclass(frozen=True)
class Case:
    name: str
    code: int | None  # the exit code of a plain run; None for a hang
    output: str = ""  # a regular expression that its output matches
    release: str = "0.27"
    bindings: int = 0  # of a generated script; otherwise the case is the sample of its name
    against_peers: bool = False
    fix: str = ""  # the release that fixed it, or a script here that runs another with the bug patched

    @property
    def python(self) -> str:
        return _python(self.release)

    @property
    def fixed_python(self) -> list[str]:
        return [self.python, str(ROOT / "benchmarks" / self.fix)] if self.fix.endswith(".py") else [_python(self.fix)]

    def stage(self, folder: Path) -> Path:
        """Put the case in a new folder, as `crash.py`."""
        folder.mkdir(parents=True)
        sample, script = ROOT / "samples" / f"{self.name}.py", folder / "crash.py"
        if self.bindings:
            script.write_text(_chain(self.bindings))
            return script
        if sample.parent.name == "import_order":
            shutil.copytree(sample.parent, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(sample.name))
        return Path(shutil.copy(sample, script))


def _python(release: str) -> str:
    if release == "0.27":
        return str(ROOT / ".venv" / "bin" / "python")
    return subprocess.check_output([ROOT / "scripts" / "tvm-python", release], text=True).strip()


def _chain(bindings: int) -> str:
    """Elementwise operators, all live, with the pooling that LLVM's verifier rejects among them."""
    rng = random.Random(bindings)
    calls = [
        rng.choice([f"R.tanh(v{n})", f"R.erf(v{n})", f"R.minimum(v{n}, v{n - n % 5})", f"R.nn.relu(v{n})"])
        for n in range(bindings)
    ]
    trigger = bindings // 25 * 10 - 1
    calls[trigger] = f"R.nn.avg_pool2d(v{trigger}, pool_size=2)"
    body = "".join(f"        v{n + 1} = {call}\n" for n, call in enumerate(calls))
    return (
        "import tvm\nfrom tvm.script import ir as I, relax as R\n@I.ir_module\nclass Chain:\n    @R.function\n"
        f'    def main(v0: R.Tensor((1, 4, 6, 3), "float32")):\n{body}        return v{bindings}\n'
        'tvm.compile(Chain, "llvm")\n'
    )


_VERIFIER, _MISMATCH = "LLVM module verification failed", "Mismatched elements"
CASES = (
    Case("vm_shape_lower", -11, "Segfault", against_peers=True),
    Case("block_builder_bf16", -11, "Segfault"),
    Case("nn_module_pool", 1, _VERIFIER),
    Case("pytest_unroll", 1, "break"),
    Case("topi_schedule", -11, "Segfault"),
    Case("ptx_dynamic_batch", 1, "dtype mismatch on BufferStore"),
    Case("ptx_segv_llvm", -11, "PTXRewriter", "0.21", against_peers=True),
    Case("ptx_segv_cuda", -11, "PTXRewriter", "0.21"),
    Case("torch_wrong_result", 1, _MISMATCH, fix="pooling_fix.py"),
    Case("fx_wrong_result", 1, _MISMATCH, fix="pooling_fix.py"),
    Case("resnet50", 1, _MISMATCH, fix="pooling_fix.py"),
    Case("fixed/te_adaptive_pool", 1, _MISMATCH, "0.26", fix="0.27"),
    Case("fixed/onnx_constant_max", 0, "", "0.26", fix="0.27"),
    Case("fixed/torch_round_half", 1, "", "0.26", fix="0.27"),
    Case("fixed/onnx_squeeze_axes", 1, "", "0.25", fix="0.26"),
    Case("fixed/relax_empty_product", 1, "AssertionError", "0.25", fix="0.26"),
    Case("ill_formed_after_pass", 1, "ill-formed (IR )?after KillAfterLastUse"),
    Case("script_round_trip", 1, "TVM_BACKTRACE=1|value has to be scalar or Tensor"),
    Case("tirx/narrow_clz", 1, "clz only supports", "tirx"),
    Case("tirx/unrolled_division", 1, "Divide by zero", "tirx"),
    Case("tilelang/fragment_stencil", 1, "second.indices, indices", "tilelang", against_peers=True),
    Case("tilelang/int4_gemm", 1, "is false: int4", "tilelang", against_peers=True),
    Case("tilelang/scan_into_fragment", 1, "IsSharedBuffer", "tilelang", against_peers=True),
    Case("transformer", 1, "index_put|IndexPut|broadcast"),
    Case("onnx_empty_slice", 1, "is invalid for axis", against_peers=True),
    Case("onnx_division", -8),
    Case("import_order/embed", -11, "dl_init|dlopen"),
    Case("hang_floormod", None),
    Case("chain_200", 1, _VERIFIER, bindings=200),
    Case("chain_2000", 1, _VERIFIER, bindings=2000),
)
