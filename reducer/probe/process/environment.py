"""A script, run like any candidate, that prints what a bug report needs to say about this interpreter."""

from __future__ import annotations

import contextlib
import importlib.metadata
import json
import platform
import sys


def describe() -> dict[str, str]:
    found = {"os": f"{platform.system()} {platform.release()} {platform.machine()}"}
    with contextlib.suppress(OSError), open("/etc/os-release") as file:
        name = next((line.partition("=")[2] for line in file if line.startswith("PRETTY_NAME=")), "")
        found["os"] = f"{name.strip().strip(chr(34))}, {found['os']}".lstrip(", ")
    found["python"] = platform.python_version()
    for root in sys.argv[1:]:
        with contextlib.suppress(ImportError):
            found[root] = importlib.import_module(root).__version__
    with contextlib.suppress(ImportError, AttributeError, RuntimeError):  # a build may have no LLVM
        import tvm

        found["tvm"] = tvm.__version__
        build = dict(tvm.support.libinfo()) if hasattr(tvm.support, "libinfo") else {}
        commit = build.get("GIT_COMMIT_HASH") or getattr(sys.modules.get("tvm._version"), "commit_id", None)
        if commit and commit != "NOT-FOUND":
            found["commit"] = str(commit).removeprefix("g")
        found["llvm"] = str(build.get("LLVM_VERSION") or tvm.target.codegen.llvm_version_major())
    for key, distribution in (
        ("tvm_ffi", "apache-tvm-ffi"),
        ("torch", "torch"),
        ("onnx", "onnx"),
        ("onnxruntime", "onnxruntime"),
    ):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[key] = importlib.metadata.version(distribution)
    return found


if __name__ == "__main__":
    print("\nenvironment:" + json.dumps(describe()))
