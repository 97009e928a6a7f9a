"""The benchmark's inputs, and how a user would recognise each failure without our signatures."""

from __future__ import annotations

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from benchmarks import generated

ROOT = Path(__file__).resolve().parents[1]
HANG_AFTER = 15


@dataclass(frozen=True)
class Case:
    name: str
    code: int | None  # the exit code of a plain run; None for a hang
    output: str = ""  # a regular expression that its output matches
    release: str = "0.27"
    bindings: int = 0  # of a generated script; otherwise the case is the sample of its name
    fix: str = ""  # the release that fixed it, or a script here that runs another with the bug patched

    @property
    def python(self) -> str:
        return python_of(self.release)

    @property
    def fixed_python(self) -> list[str]:
        return [self.python, str(ROOT / "benchmarks" / self.fix)] if self.fix.endswith(".py") else [python_of(self.fix)]

    def stage(self, folder: Path) -> Path:
        """Put the case in a new folder, as `crash.py`."""
        folder.mkdir(parents=True)
        sample, script = ROOT / "samples" / f"{self.name}.py", folder / "crash.py"
        if self.bindings:
            script.write_text(generated.chain(self.bindings))
            return script
        if sample.parent.name == "import_order":
            shutil.copytree(sample.parent, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(sample.name))
        return Path(shutil.copy(sample, script))


def python_of(release: str) -> str:
    if release == "0.27":
        return str(ROOT / ".venv" / "bin" / "python")
    return subprocess.check_output([ROOT / "scripts" / "tvm-python", release], text=True).strip()


_VERIFIER, _MISMATCH = "LLVM module verification failed", "Mismatched elements"
CASES = (
    Case("vm_shape_lower", -11, "Segfault"),
    Case("block_builder_bf16", -11, "Segfault"),
    Case("nn_module_pool", 1, _VERIFIER),
    Case("pytest_unroll", 1, "break"),
    Case("topi_schedule", -11, "Segfault"),
    Case("ptx_dynamic_batch", 1, "dtype mismatch on BufferStore"),
    Case("ptx_segv_llvm", -11, "PTXRewriter", "0.21"),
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
    Case("tilelang/fragment_stencil", 1, "second.indices, indices", "tilelang"),
    Case("tilelang/int4_gemm", 1, "is false: int4", "tilelang"),
    Case("tilelang/scan_into_fragment", 1, "IsSharedBuffer", "tilelang"),
    Case("transformer", 1, "index_put|IndexPut|broadcast"),
    Case("onnx_empty_slice", 1, "is invalid for axis"),
    Case("onnx_division", -8),
    Case("import_order/embed", -11, "dl_init|dlopen"),
    Case("hang_floormod", None),
    Case("chain_200", 1, _VERIFIER, bindings=200),
    Case("chain_2000", 1, _VERIFIER, bindings=2000),
)
