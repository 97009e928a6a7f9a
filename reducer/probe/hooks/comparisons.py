"""Wrong results: say how two arrays disagree, and whether both still come from one model and one input."""

from __future__ import annotations

import functools
import hashlib
import inspect
import sys
from typing import Any

from .. import events
from ..models.literals import as_array, leaves
from ..patching import when_imported, wrap
from . import compiling, exceptions, steps

_CHECKS = {
    "numpy.testing": ("assert_allclose", "assert_array_equal", "assert_array_almost_equal"),
    "tvm.testing": ("assert_allclose",),
    "torch.testing": ("assert_close",),
    "numpy": ("allclose", "array_equal"),
}


def install() -> None:
    def wrap_checks(home: str, module: Any) -> None:
        for name in _CHECKS[home]:
            wrap(module, name, functools.partial(_compare, f"{home}.{name}"))

    for home in _CHECKS:
        when_imported(home, functools.partial(wrap_checks, home))


def _compare(function: str, plain: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not steps.active() or not compiling.executions:
        return plain(*args, **kwargs)
    try:
        with steps.nested():
            agreed = plain(*args, **kwargs)
    except AssertionError as error:
        exceptions.note(error, **_disagreement(function, plain, args, kwargs))
        raise
    if agreed is not None:  # it is the script that will raise, or not
        exceptions.note_next_assertion({} if agreed else _disagreement(function, plain, args, kwargs))
    return agreed


def _disagreement(function: str, plain: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The fields of strategies.record.Comparison."""
    with events.own_work(), steps.nested():
        given = inspect.signature(plain).bind(*args, **kwargs).arguments
        sides = [[as_array(leaf) for leaf in leaves(side)] for side in list(given.values())[:2]]
        limits = {name: given[name] for name in ("rtol", "atol", "decimal") if given.get(name) is not None}
        pairs = [(a, b) for a, b in zip(*sides) if not _same(a, b)] or list(zip(*sides))
        first, second = max(pairs, key=lambda pair: _distance(*pair))
        link = _link(first, second) or _link(second, first)
        digest = hashlib.sha256(exceptions.fingerprint(sides)).hexdigest()[:16]
        tolerances = ", ".join(f"{name}={value}" for name, value in limits.items())
        fields = {"function": function, "tolerances": tolerances, "nature": _nature(first, second)}
        return {"comparison": {**fields, **(link or {"digest": digest})}}
    return {}


def _same(first: Any, second: Any) -> bool:
    return first.size == second.size and bool(
        sys.modules["numpy"].array_equal(first.ravel(), second.ravel(), equal_nan=first.dtype.kind == "f")
    )


def _distance(first: Any, second: Any) -> float:
    """The largest difference, as a fraction of the largest magnitude."""
    numpy = sys.modules["numpy"]
    if first.size != second.size:
        return float("inf")
    pair = numpy.nan_to_num(numpy.stack([first.ravel(), second.ravel()]).astype("float64"), posinf=0, neginf=0)
    return float(abs(pair[0] - pair[1]).max(initial=0) / max(abs(pair).max(initial=0), 1e-30))


def _noise_level(*arrays: Any) -> float:
    """Differences up to a third of the root of the machine epsilon, 1e-4 for float32, may be rounding."""
    numpy = sys.modules["numpy"]
    floats = [array.dtype for array in arrays if getattr(array, "dtype", None) in ("float16", "float32", "float64")]
    return max((float(numpy.finfo(dtype).eps) ** 0.5 / 3 for dtype in floats), default=0.0)


def _nature(first: Any, second: Any) -> str:
    numpy = sys.modules["numpy"]
    if first.shape != second.shape:
        return "shapes"
    if first.dtype != second.dtype and not _distance(first, second):
        return "dtypes"
    finite = [numpy.isfinite(side.astype("float64")) for side in (first, second)]
    if (finite[0] != finite[1]).any():
        return "NaN or infinity on both sides" if not finite[0].all() and not finite[1].all() else "NaN or infinity"
    noise = _noise_level(first, second, *compiling.executions[-1].inputs) if first.dtype.kind == "f" else 0.0
    return "values" if _distance(first, second) > noise else "rounding"


def _link(computed: Any, expected: Any) -> dict[str, Any] | None:
    """Find the run that gave `computed`, provided that `expected` is the same output for the same input."""
    runs = list(reversed(compiling.executions))
    for run in runs:
        for index, output in enumerate(run.outputs):
            if not _same(output, computed):
                continue
            for other in runs:
                related = other is not run and other.step.root == run.step.root and _same_inputs(run, other)
                if related and index < len(other.outputs) and _same(other.outputs[index], expected):
                    return {"run": run.step.id, "other_run": other.step.id, "output": index}
            reference = run.step.model.outputs(run.inputs)
            if index < len(reference) and _distance(reference[index], expected) <= _noise_level(expected) / 10:
                return {"run": run.step.id, "output": index}
    return None


def _same_inputs(first: compiling.Execution, second: compiling.Execution) -> bool:
    """An argument that a TIR function overwrites is no input."""
    overwritten = [hasattr(a, "dtype") and not _same(a, b) for a, b in zip(first.inputs, first.outputs)]
    overwritten = overwritten if first.in_place else [False] * len(first.inputs)
    pairs = zip(map(exceptions.fingerprint, first.inputs), map(exceptions.fingerprint, second.inputs), overwritten)
    return len(first.inputs) == len(second.inputs) and all(a == b or skipped for a, b, skipped in pairs)
