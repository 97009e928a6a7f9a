"""What differs between TVM's releases, found by looking for the feature and not the version number.

What differs between the members of its family is data, in `strategies/shared/family.py`.
"""

from __future__ import annotations

import re
import sys
from typing import Any

from .shared import family

ENTRY_NAMES = ("main", "__tvm_main__", "__tvm_ffi_main__")
META_SCHEDULE = ("tvm.meta_schedule", "tvm.s_tir.meta_schedule")
POOLS = ("tvm.contrib.popen_pool", "tvm.support.popen_pool")
_OLDER_SPELLINGS = {  # by the feature that an older release lacks
    "tvm.tirx": {"tvm.tirx": "tvm.tir"},
    "tvm.register_global_func": {"tvm.register_global_func": "tvm.register_func"},
    "tvm.runtime.tensor": {"tvm.runtime.tensor": "tvm.nd.array"},
    "tvm.relax.prim_value": {"relax.prim_value": "relax.PrimValue"},
    "tvm.ir.GenericConst": {"tvm.ir.GenericConst": "relax.Constant", ".value.numpy": ".data.numpy"},
}
_STRUCT_INFO = {
    ".ty": ".struct_info",
    "ty_args": "sinfo_args",
    **{f"relax.{kind}Type": f"relax.{kind}StructInfo" for kind in ("Tensor", "Shape", "Tuple")},
}


def member() -> family.Member:
    return next((each for each in family.MEMBERS if each.root in sys.modules), family.TVM)


def tvm() -> Any:
    return sys.modules[member().core]


def resolve(path: str) -> Any:
    """What a dotted path names among the modules that are loaded, or None."""
    root, *names = path.split(".")
    found = sys.modules.get(root)
    for name in names:
        found = getattr(found, name, None)
    return found


def relax() -> Any:
    return sys.modules.get(f"{member().core}.relax")


def tir() -> Any:
    return getattr(tvm(), "tirx", None) or tvm().tir


def schedule_module() -> Any:
    return sys.modules.get("tvm.s_tir") or sys.modules.get("tvm.tir")


def meta_schedule() -> Any:
    return next(sys.modules[name] for name in META_SCHEDULE if name in sys.modules)


def block_getter() -> str:
    return "get_sblock" if hasattr(schedule_module().Schedule, "get_sblock") else "get_block"


def tensor_function() -> str:
    core = member().core
    spellings = (f"{core}.runtime.tensor", f"{core}.nd.array", "tvm_ffi.from_dlpack")
    return next(path for path in spellings if resolve(path))


def structural_equal() -> str:
    return next(path for path in (f"{member().core}.ir.structural_equal", "tvm_ffi.structural_equal") if resolve(path))


def type_attribute(expression: Any) -> str:
    return "struct_info" if hasattr(type(expression), "struct_info") else "ty"


def type_of(expression: Any) -> Any:
    return getattr(expression, type_attribute(expression))


def tensor_type(shape: Any, dtype: str, rank: int = -1) -> Any:
    kind = getattr(relax(), "TensorStructInfo", None) or relax().TensorType
    return kind(shape, dtype) if shape is not None else kind(dtype=dtype, ndim=rank)


def shape_type(sizes: list[Any]) -> Any:
    return (getattr(relax(), "ShapeStructInfo", None) or relax().ShapeType)(sizes)


def sizes_in(kind: Any) -> list[Any] | None:
    """Return the sizes of a tensor's type, or None where they are unknown."""
    sizes = getattr(getattr(kind, "shape", None), "values", None)
    return None if sizes is None else list(sizes)


def is_size_variable(value: Any) -> bool:
    is_variable = getattr(tvm().ir, "is_prim_var", lambda each: isinstance(each, tir().Var))
    return bool(is_variable(value)) and dtype_of(value) == "int64"


def as_expression(value: Any) -> Any:
    """In older releases a size is no expression of Relax."""
    if isinstance(value, relax().Expr):
        return value
    return (getattr(relax(), "prim_value", None) or relax().PrimValue)(value)


def python_call(name: str, function: Any, arguments: list[Any], result: Any) -> Any:
    """Return an expression of Relax that calls a Python function, whose result has the given type."""
    register = getattr(tvm(), "register_global_func", None) or tvm().register_func
    register(name, function, override=True)
    keyword = "sinfo_args" if hasattr(relax(), "TensorStructInfo") else "ty_args"
    return relax().call_pure_packed(name, *arguments, **{keyword: result})


def respelt(source: str) -> str:
    """Return source that is written for the newest TVM in the words of the one that is loaded."""
    spellings = {
        old: new for feature, each in _OLDER_SPELLINGS.items() if not resolve(feature) for old, new in each.items()
    }
    if hasattr(relax(), "TensorStructInfo"):
        spellings.update(_STRUCT_INFO)
    for newest, older in spellings.items():
        source = re.sub(rf"{re.escape(newest)}(?!\w)", older, source)
    return source


def are_equal_sizes(first: Any, second: Any) -> bool:
    analyzer = (getattr(tvm(), "arith", None) or tvm().sym).Analyzer()
    return bool(analyzer.can_prove_equal(*(tir().const(0, "int64") + each for each in (first, second))))


def name_of(variable: Any) -> str:
    return str(getattr(variable, "name_hint", None) or variable.name)


def dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("T.")


def dtype_of(expression: Any) -> str:
    """Of a TIR expression or buffer."""
    return dtype_name(expression.dtype if hasattr(expression, "dtype") else expression.ty.dtype)


def buffer_of(access: Any) -> Any:
    return next(getattr(access, name) for name in ("buffer", "source", "dest") if hasattr(type(access), name))


def parameter_buffer(function: Any, parameter: Any) -> Any:
    """None for a scalar."""
    if hasattr(type(function), "buffer_map"):
        return function.buffer_map.get(parameter)
    return parameter if hasattr(parameter.ty, "shape") else None


def constant_array(node: Any) -> Any:
    """The tensor that a Relax constant holds, or None for any other node."""
    if type(node).__name__ not in ("Constant", "GenericConst"):
        return None
    data = node.value if hasattr(type(node), "value") else node.data
    return data if hasattr(data, "numpy") else None


def relax_verifier() -> str:
    """It returns a boolean."""
    newer = "tvm.relax.analysis.check_well_formed"
    return newer if resolve(newer) else "tvm.relax.analysis.well_formed"


def failing_verifier(module: Any) -> str:
    """An expression about `{module}` that is false for this one; empty where it is well-formed."""
    if relax() and member().verifiers and not resolve(relax_verifier())(module):
        return relax_verifier() + "({module})"
    path = next(filter(resolve, member().verifiers), "")
    if not path:
        return ""
    options = {"assert_mode": False} if path.endswith("verify_well_formed") else {}
    if resolve(path)(module, **options):
        return ""
    return path + ("({module}, assert_mode=False)" if options else "({module})")


def is_well_formed(module: Any) -> bool:
    try:
        return not failing_verifier(module)
    except (RuntimeError, ValueError):  # TVM's own errors: a verifier raises on some faults, whatever it is told
        return False


def functions_of(thing: Any) -> tuple[Any, ...]:
    """A module can be changed in place, and its functions cannot."""
    return tuple(thing.functions.values()) if isinstance(thing, tvm().IRModule) else ()


def are_same(first: tuple[Any, ...], second: tuple[Any, ...]) -> bool:
    return len(first) == len(second) and all(mine.same_as(theirs) for mine, theirs in zip(first, second))


def snapshot(thing: Any) -> Any:
    return thing.clone() if isinstance(thing, tvm().IRModule) else thing
