"""The values that each input of an ONNX model may take, found by going back from the operators that restrict them."""

from __future__ import annotations

import math
from dataclasses import dataclass

from reducer.inputs.models.outline import ModelOutline, NodeInfo


@dataclass(frozen=True)
class Domain:
    """A closed range. `steers` marks an index, a size or a count, which the code may use without a check."""

    low: float = -math.inf
    high: float = math.inf
    nonzero: bool = False
    steers: bool = False

    def __and__(self, other: Domain) -> Domain:
        low, high = max(self.low, other.low), min(self.high, other.high)
        if low > high:
            return self if self.steers else other
        return Domain(low, high, self.nonzero or other.nonzero, self.steers or other.steers)


ANY = Domain()
_POSITIVE = Domain(low=0.1)
_NONZERO = Domain(nonzero=True)
_BELOW_ONE = Domain(-0.9, 0.9)
_ABOVE_ONE = Domain(low=1.1)
_FRACTION = Domain(0.1, 0.9)
_ZERO = Domain(0, 0, steers=True)
_ONE = Domain(1, 1, steers=True)

# By operator and position of the input.
_RESTRICTED: dict[str, dict[int, Domain]] = {
    **{name: {0: _POSITIVE} for name in ("Log", "Sqrt", "ReduceLogSum")},
    **{name: {0: _BELOW_ONE} for name in ("Asin", "Acos", "Atanh", "Log1p")},
    **{name: {1: _NONZERO} for name in ("Div", "Mod")},
    **{
        name: {1: _ONE}
        for name in ("Expand", "Tile", "TopK", "Upsample", "Reshape", "ReverseSequence", "CenterCropPad")
    },
    **{name: {1: _ZERO} for name in ("CumSum", "CumProd", "Trilu", "SequenceAt", "Squeeze", "Unsqueeze", "Split")},
    **{name: {1: _ZERO, 2: _POSITIVE} for name in ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")},
    **{name: {1: _POSITIVE} for name in ("QuantizeLinear", "DequantizeLinear")},
    **{name: {4: _ONE} for name in ("RNN", "GRU", "LSTM")},
    "Acosh": {0: _ABOVE_ONE},
    "BatchNormalization": {4: _POSITIVE},
    "Bernoulli": {0: _FRACTION},
    "BitShift": {1: Domain(0, 3)},
    "Clip": {1: Domain(high=-0.1), 2: _POSITIVE},
    "ConstantOfShape": {0: _ONE},
    "Dropout": {1: _FRACTION, 2: _ZERO},
    "GroupedMatMul": {2: _ZERO},
    "Loop": {0: _ONE},
    "MaxUnpool": {1: _ZERO},
    "NonMaxSuppression": {2: _ONE, 3: _FRACTION},
    "OneHot": {0: _ZERO, 1: _ONE},
    "Pad": {1: _ONE, 3: _ZERO},
    "Range": {0: _ZERO, 1: _ONE, 2: _ONE},
    "Reciprocal": {0: _NONZERO},
    "Resize": {1: _ONE, 2: _ONE, 3: _ONE},
    "RoiAlign": {1: _POSITIVE, 2: _ZERO},
    "Slice": {1: _ZERO, 2: _ONE, 3: _ZERO, 4: _ONE},
    "STFT": {1: _ONE, 3: _ONE},
    "TensorScatter": {2: _ZERO},
}
_INDEXING = ("Gather", "GatherElements", "GatherND", "Scatter", "ScatterElements", "ScatterND")
# Their result holds only values of their first input.
_MOVING = {
    "Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Expand", "Tile", "Slice", "Split", "Gather",
    "GatherElements", "GatherND", "MaxPool", "GlobalMaxPool", "ReduceMax", "ReduceMin", "Dropout",
}  # fmt: skip
_CHOOSING = {"Concat", "Min", "Max", "Where"}
# Positive inputs give a positive result.
_KEEPING_SIGN = {
    "Add", "Sum", "Mean", "Mul", "Div", "MatMul", "Gemm", "Conv", "Relu", "LeakyRelu", "PRelu", "Elu", "Selu", "Gelu",
    "Tanh", "Atan", "Sinh", "Asinh", "Erf", "Sin", "Softsign", "Sign", "Ceil", "Reciprocal", "Clip", "CumSum", "Resize",
    "ReduceSum", "ReduceMean", "ReduceProd", "AveragePool", "GlobalAveragePool",
}  # fmt: skip
# Above one, their input gives a result that is positive and not zero.
_LOWERING = {"Log", "Floor", "Round"}
# Their result is a valid index, size or condition whatever their input holds.
_MEASURING = {
    "Shape", "Size", "ArgMax", "ArgMin", "TopK", "NonZero", "NonMaxSuppression", "Equal", "Less", "LessOrEqual",
    "Greater", "GreaterOrEqual",
}  # fmt: skip


def of_values(model: ModelOutline) -> dict[str, Domain]:
    """By name. A value that is absent may be anything."""
    domains: dict[str, Domain] = {}
    for node in reversed(model.nodes):
        wanted = ANY
        for output in node.outputs:
            wanted &= domains.get(output, ANY)
        for position, name in enumerate(node.inputs):
            own = _required(node, position, model)
            inherited = ANY if own.steers else _to_give(wanted, node, position)
            domains[name] = domains.get(name, ANY) & own & inherited
    return domains


def _required(node: NodeInfo, position: int, model: ModelOutline) -> Domain:
    if node.operator in _INDEXING and position == 1:
        return _indices(node, model)
    if node.operator == "Pow" and node.inputs[1:2] and node.inputs[1] in (each.name for each in model.inputs):
        return _POSITIVE
    if node.operator == "Pow" and position == 0 and not _is_a_deviation(node.inputs[0], model):
        return _POSITIVE
    if node.operator.startswith("Reduce") and position == 1:
        return _ZERO
    return _RESTRICTED.get(node.operator, {}).get(position, ANY)


def _is_a_deviation(name: str, model: ModelOutline) -> bool:
    """`x - mean`, which a normalisation squares. It has both signs whatever the input."""
    return any(node.operator == "Sub" and name in node.outputs for node in model.nodes)


def _indices(node: NodeInfo, model: ModelOutline) -> Domain:
    data = model.declared.get(node.inputs[0])
    if data is None or not data.shape:
        return _ZERO
    axis = node.integers.get("axis", 0) % len(data.shape)
    sizes = data.shape if node.operator.endswith("ND") else data.shape[axis : axis + 1]
    size = min(each if isinstance(each, int) and each > 0 else 1 for each in sizes)
    counts_from_the_end = model.opset >= 11
    return Domain(-size if counts_from_the_end else 0, size - 1, steers=True)


def _to_give(wanted: Domain, node: NodeInfo, position: int) -> Domain:
    """What an input has to be for the node's result to be as wanted."""
    operator = node.operator
    if wanted == ANY or operator in _MEASURING:
        return ANY
    if operator in _CHOOSING or (operator in _MOVING and position == 0):
        return ANY if (operator, position) == ("Where", 0) else wanted
    if operator == "Cast":  # to an integer, a fraction becomes zero
        return wanted & _ABOVE_ONE if wanted.nonzero else wanted
    if operator == "Neg":
        return Domain(-wanted.high, -wanted.low, wanted.nonzero, wanted.steers)
    if wanted.steers:
        return _ONE if wanted.low > 0 else _ZERO
    if wanted.high < 1 and wanted.low < 0:
        return Domain(-0.4, 0.4) if operator in ("Add", "Sub", "Mul", "Abs", "Relu") else ANY
    if wanted.high < 0:
        return ANY
    if operator == "Sub":
        return Domain(low=2) if position == 0 else Domain(0.1, 1)
    if operator == "Abs":
        return _NONZERO
    if operator in _LOWERING:
        return _ABOVE_ONE
    is_square = operator == "Mul" and len(set(node.inputs)) == 1
    if operator in _KEEPING_SIGN and not is_square:
        return Domain(low=max(wanted.low, _POSITIVE.low))
    return ANY
