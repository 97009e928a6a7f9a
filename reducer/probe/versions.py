"""What differs between TVM releases, found by looking for the feature and not the version number."""

from __future__ import annotations

import sys
from typing import Any

# Where pass factories and pipelines live, in one release or another.
PASS_MODULES = (
    "tvm.relax.transform",
    "tvm.relax.backend",
    "tvm.tir.transform",
    "tvm.tirx.transform",
    "tvm.s_tir.transform",
    "tvm.dlight",
    "tvm.s_tir.dlight",
)
BUILD_FUNCTIONS = ("tvm.compile", "tvm.build", "tvm.relax.build", "tvm.tir.build", "tvm.tirx.build")


def tvm() -> Any:
    return sys.modules["tvm"]


def tir() -> Any:
    return getattr(tvm(), "tirx", None) or tvm().tir


def schedule_module() -> Any:
    return sys.modules.get("tvm.s_tir") or sys.modules.get("tvm.tir")


def block_getter() -> str:
    return "get_sblock" if hasattr(schedule_module().Schedule, "get_sblock") else "get_block"


def tensor_function() -> str:
    return "tvm.runtime.tensor" if hasattr(tvm().runtime, "tensor") else "tvm.nd.array"


def type_of(expression: Any) -> Any:
    return expression.struct_info if hasattr(type(expression), "struct_info") else expression.ty


def name_of(variable: Any) -> str:
    return str(getattr(variable, "name_hint", None) or variable.name)


def dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("T.")


def constant_array(node: Any) -> Any:
    """The tensor that a Relax constant holds, or None for any other node."""
    if type(node).__name__ not in ("Constant", "GenericConst"):
        return None
    data = node.value if hasattr(type(node), "value") else node.data
    return data if hasattr(data, "numpy") else None


def is_well_formed(module: Any) -> bool:
    relax = tvm().relax.analysis
    check = getattr(relax, "check_well_formed", None) or relax.well_formed
    try:
        return bool(check(module)) and bool(schedule_module().analysis.verify_well_formed(module, assert_mode=False))
    except Exception:
        return False
