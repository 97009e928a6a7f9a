"""Expressions for inputs that suit an ONNX model, where the user saved none. They draw from a seeded `generator`."""

from __future__ import annotations

import math
import re

from reducer.inputs.models import domains
from reducer.inputs.models.domains import Domain
from reducer.inputs.models.outline import ModelOutline, NodeInfo, ValueInfo

_SYMBOLIC_SIZE = 2  # 1 would hide mistakes in broadcasting
_IMAGE_SIZE = 32  # survives the five halvings of a usual convolutional network
_FLOAT_REACH, _INTEGER_REACH = 2, 4
_MASK_OR_LENGTH = re.compile(r"(?i)mask|length|_lens?$")  # the graph does not show that these must be positive
_AXES = {("Unsqueeze", 1), ("Slice", 3), ("Pad", 3)}
# One wrong value makes the model invalid, and the right ones depend on shapes that only running it would give.
_UNGUESSABLE = {("Split", 1), ("SplitToSequence", 1), ("Squeeze", 1), ("Col2Im", 1), ("Col2Im", 2), ("AffineGrid", 1)}


class CannotMakeUpError(Exception):
    """Says which input, and why."""


def arrays(model: ModelOutline) -> list[str]:
    allowed = domains.of_values(model)
    shapes = _shapes(model)
    return [
        _structured(value, shapes, model) or _random(value, shapes[value.name], allowed.get(value.name, domains.ANY))
        for value in model.inputs
    ]


def _shapes(model: ModelOutline) -> dict[str, list[int]]:
    has_windows = any("Conv" in node.operator or "Pool" in node.operator for node in model.nodes)
    spatial = {size for value in model.inputs for size in value.shape[2:] if has_windows and size != ""}
    shapes: dict[str, list[int]] = {}
    for value in model.inputs:
        shapes[value.name] = []
        for axis, size in enumerate(value.shape):
            if isinstance(size, str) or size < 0:
                is_spatial = (has_windows and axis >= 2) or (isinstance(size, str) and size in spatial)
                size = _IMAGE_SIZE if is_spatial else _SYMBOLIC_SIZE
            shapes[value.name].append(size)
    return shapes


def _structured(value: ValueInfo, shapes: dict[str, list[int]], model: ModelOutline) -> str | None:
    """For an input whose elements depend on each other: a shape, axes, or indices that may not repeat."""
    shape = shapes[value.name]
    count = math.prod(shape)
    for node in model.nodes:
        if value.name not in node.inputs:
            continue
        use = (node.operator, node.inputs.index(value.name))
        if use in _UNGUESSABLE:
            raise CannotMakeUpError(f"no valid value can be made up for {value.name}, which steers {node.operator}")
        if use == ("Reshape", 1):
            return f"np.array({_new_shape(node, count, model)}, {value.dtype!r})"
        if use in _AXES or (node.operator.startswith("Reduce") and use[1] == 1):
            return f"np.arange({count}, dtype={value.dtype!r}).reshape({shape})"
        if use in (("Scatter", 1), ("ScatterElements", 1)):
            return f"np.indices({shape}, {value.dtype!r})[{node.integers.get('axis', 0)}]{_wrapped(node, model)}"
        if use == ("ScatterND", 1) and shape and (sizes := _static_shape(node.inputs[0], model)[: shape[-1]]):
            places = f"np.arange({math.prod(shape[:-1])}) % {math.prod(sizes)}"
            return f"np.stack(np.unravel_index({places}, {sizes}), -1).reshape({shape})"
    return None


def _static_shape(name: str, model: ModelOutline) -> list[int]:
    """Empty unless the file states every size."""
    value = model.declared.get(name) or next((each for each in model.outputs if each.name == name), None)
    sizes = [size for size in value.shape if isinstance(size, int) and size > 0] if value else []
    return sizes if value and len(sizes) == len(value.shape) else []


def _new_shape(reshape: NodeInfo, rank: int, model: ModelOutline) -> list[int]:
    declared = _static_shape("".join(reshape.outputs[:1]), model)
    return declared if len(declared) == rank else [1] * (rank - 1) + [-1]


def _wrapped(scatter: NodeInfo, model: ModelOutline) -> str:
    sizes = _static_shape(scatter.inputs[0], model)
    return f" % {sizes[scatter.integers.get('axis', 0) % len(sizes)]}" if sizes else ""


def _random(value: ValueInfo, shape: list[int], domain: Domain) -> str:
    is_float = "float" in value.dtype or "complex" in value.dtype
    if _MASK_OR_LENGTH.search(value.name) and not is_float and not domain.steers:
        return f"np.ones({shape}, {value.dtype!r})"
    if value.dtype == "bool":
        domain &= Domain(0, 1)
    elif value.dtype.startswith("uint"):
        domain &= Domain(low=0)
    reach = _FLOAT_REACH if is_float else _INTEGER_REACH
    low = domain.low if math.isfinite(domain.low) else min(-reach, domain.high - 1)
    high = domain.high if math.isfinite(domain.high) else max(reach, low + 1)
    if low == high:
        return f"np.full({shape}, {low}, {value.dtype!r})"
    if is_float and domain.nonzero and low < 0 < high:
        size = min(-low, high)
        drawn = f"np.array(generator.uniform({size / 4}, {size}, {shape}) * generator.choice([-1, 1], {shape}))"
    elif is_float and not domain.steers:
        drawn = f"generator.uniform({low}, {high}, {shape})"
    elif domain.nonzero and low <= 0 <= high:
        choices = [each for each in range(math.ceil(max(low, -reach)), math.floor(min(high, reach)) + 1) if each]
        drawn = f"generator.choice({choices or [1]}, {shape})"
    else:
        drawn = f"generator.integers({math.ceil(low)}, {max(math.ceil(low), math.floor(high)) + 1}, {shape})"
    return f"{drawn}.astype({value.dtype!r})"
