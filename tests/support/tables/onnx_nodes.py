"""Run generated ONNX nodes in our PyTorch operators and in onnxruntime. The arguments are a range of seeds."""

import sys

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as runtime_errors

from reducer.probe.references.torch_operators import TorchOperators

from .drawing import ANY, FLOATS, INTEGERS, NUMBERS, Draw, described, outcome, report

OPERATORS = TorchOperators(torch)
WIDE = (*FLOATS, "int32", "int64")


def longs(values):
    return np.array(values, "int64")


def some(draw, **attributes):
    """Leave some attributes out, so that their defaults are compared too."""
    return {name: value for name, value in attributes.items() if draw.random() < 0.7}


def reduction(draw, dtypes):
    x = draw.tensor(dtypes)
    axes = draw.choice(([], [longs(draw.axes(x.ndim, 0))], [longs(draw.axes(x.ndim, 0))]))
    return [x, *axes], some(draw, keepdims=draw.flag(), noop_with_empty_axes=draw.flag())


def along_axis(draw, dtypes, *flags):
    x = draw.tensor(dtypes, 1)
    return [x], some(draw, axis=draw.axis(x.ndim), **{name: draw.flag() for name in flags})


def constant(draw):
    forms = {"value": numpy_helper.from_array(draw.tensor(ANY)), "value_float": draw.random(), "value_int": 7}
    forms |= {"value_floats": [draw.random(), 2.0], "value_ints": draw.shape(1)}
    return [], dict([draw.choice(list(forms.items()))])


def castable(draw):
    return draw.array(ANY, draw.shape(), least=0)  # a negative float has no unsigned value


def power(draw):
    x = draw.array(WIDE, draw.shape(), 1, 9)
    return [x, draw.array(WIDE, draw.narrower(x.shape), 0, 3)], {}


def modulo(draw):
    x, y = draw.division(NUMBERS)
    return [x, y], {"fmod": 1} if x.dtype.kind == "f" else some(draw, fmod=draw.flag())


def clip(draw):
    x = draw.tensor(NUMBERS)
    return [x, *(draw.choice((None, draw.like(x, []))) for _ in range(2))], {}


def cumulative_sum(draw):
    x = draw.tensor(WIDE, 1)
    if x.dtype.kind == "f" and draw.flag():
        x.flat[draw.randrange(x.size)] = np.inf
    return [x, longs(draw.axis(x.ndim))], some(draw, exclusive=draw.flag(), reverse=draw.flag())


def gemm(draw):
    rows, inner, columns = draw.ints(3, 1, 4)
    attributes = some(draw, alpha=draw.random(), beta=draw.random(), transA=draw.flag(), transB=draw.flag())
    a = draw.array(FLOATS, [inner, rows] if attributes.get("transA") else [rows, inner])
    b = draw.like(a, [columns, inner] if attributes.get("transB") else [inner, columns])
    return [a, b, draw.choice((None, draw.like(a, draw.narrower([rows, columns]))))], attributes


def pad(draw):
    x = draw.array(NUMBERS, draw.ints(draw.randint(1, 4), 3, 4))
    value = longs(2**53 + 1) if x.dtype == "int64" else draw.like(x, [])
    return [x, longs(draw.ints(2 * x.ndim, -1, 2)), draw.choice((None, value))], some(draw, mode="constant")


def convolution(draw, is_transposed):
    rank, group, inputs, outputs = draw.randint(1, 3), *draw.ints(3, 1, 2)
    x = draw.array("float32", [draw.randint(1, 2), group * inputs, *draw.ints(rank, 5, 6)])
    kernel = draw.ints(rank, 1, 3)
    channels = [group * inputs, outputs] if is_transposed else [group * outputs, inputs]
    attributes = some(draw, strides=draw.ints(rank, 1, 3), dilations=draw.ints(rank, 1, 2), kernel_shape=kernel)
    attributes |= some(draw, pads=draw.ints(2 * rank, 0, 2))
    if is_transposed and "strides" in attributes:
        attributes |= some(draw, output_padding=[draw.randrange(each) for each in attributes["strides"]])
    bias = draw.choice((None, draw.like(x, [group * outputs])))
    return [x, draw.like(x, channels + kernel, -1, 1), bias], {**attributes, "group": group}


def pool(draw, is_maximum):
    rank = draw.randint(1, 3)
    kernel = draw.ints(rank, 1, 3)
    attributes = some(draw, strides=draw.ints(rank, 1, 3), pads=[draw.randrange(each) for each in kernel * 2])
    attributes |= some(draw, dilations=draw.ints(rank, 1, 2)) if is_maximum else {"count_include_pad": draw.flag()}
    return [draw.array("float32", draw.shape(2, 2) + draw.ints(rank, 5, 6))], {**attributes, "kernel_shape": kernel}


def batch_normalization(draw):
    x = draw.tensor(FLOATS, 2)
    statistics = [draw.like(x, [x.shape[1]], least) for least in (-4, -4, -4, 0.5)]
    return [x, *statistics], some(draw, epsilon=draw.random(), momentum=draw.random())


def reshape(draw):
    x = draw.tensor(ANY, 1)
    sizes = draw.sample(x.shape, x.ndim)
    sizes = [0 if size == before and draw.flag() else size for size, before in zip(sizes, x.shape)]
    sizes[draw.axis(x.ndim)] = -1
    return [x, longs(sizes + [1] * draw.randint(0, 1))], {}


def squeeze(draw, x):
    axes = draw.axes(x.ndim + 1)[:2]
    shape = [1 if {axis, axis - x.ndim - 1} & set(axes) else draw.randint(1, 2) for axis in range(x.ndim + 1)]
    return [draw.like(x, shape), *draw.choice(([], [longs(axes)]))], {}


def unsqueeze(draw, x):
    count = draw.randint(1, 2)
    return [x, longs(draw.axes(x.ndim + count, count)[:count])], {}


def concat(draw, x):
    axis = draw.axis(x.ndim)
    return draw.parts(x, axis), {"axis": axis}


def gather(draw, x, is_elementwise):
    attributes = some(draw, axis=draw.axis(x.ndim))
    size = x.shape[attributes.get("axis", 0)]
    shape = [draw.randint(1, each) for each in x.shape] if is_elementwise else draw.shape(0, 2)
    return [x, draw.array(("int32", "int64"), shape, -size, size - 1)], attributes


def sliced(draw, x):
    axes = draw.axes(x.ndim)
    starts, ends = (longs(draw.ints(len(axes), -6, 6)) for _ in range(2))
    steps = longs([draw.choice((-2, -1, 1, 2)) for _ in axes])
    ends = draw.choice((ends, np.sign(steps) * 99))
    return [x, starts, ends, draw.choice((None, longs(axes))), draw.choice((None, steps, steps))], {}


def on_tensor(make, *arguments, least_rank=1):
    return lambda draw: make(draw, draw.tensor(ANY, least_rank), *arguments)


def where(draw, x):
    return [draw.array("bool", draw.narrower(x.shape)), x, draw.like(x, draw.narrower(x.shape))], {}


# Each takes a `Draw`, and returns the inputs and the attributes of a valid node.
GROUPS = {
    "Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor Log Reciprocal Round Sigmoid Sin Sinh Sqrt Tan "
    "Tanh": lambda d: ([d.tensor(FLOATS)], {}),
    "Abs Identity Size": lambda d: ([d.tensor(NUMBERS)], {}),
    "Neg Relu": lambda d: ([d.tensor(WIDE)], {}),
    "IsNaN": lambda d: ([d.special()], {}),
    "Sign": lambda d: ([d.special() if d.flag() else d.tensor(NUMBERS)], {}),
    "Not": lambda d: ([d.tensor("bool")], {}),
    "BitwiseNot": lambda d: ([d.tensor(INTEGERS)], {}),
    "Add Sub Mul Equal Less Greater LessOrEqual GreaterOrEqual": lambda d: (d.pair(NUMBERS), {}),
    "And Or Xor": lambda d: (d.pair("bool"), {}),
    "BitwiseAnd BitwiseOr BitwiseXor": lambda d: (d.pair(INTEGERS), {}),
    "Min Max": lambda d: ((d.pair(NUMBERS) * 2)[: d.randint(1, 3)], {}),
    "Sum": lambda d: ((d.pair(FLOATS) * 2)[: d.randint(1, 3)], {}),
    "Div": lambda d: (d.division(NUMBERS), {}),
    "Mod": modulo,
    "Pow": power,
    "Clip": clip,
    "Where": on_tensor(where, least_rank=0),
    "MatMul": lambda d: (d.matrices(WIDE), {}),
    "Gemm": gemm,
    "ReduceSum ReduceMax ReduceMin": lambda d: reduction(d, WIDE),
    "ReduceMean ReduceLogSumExp": lambda d: reduction(d, FLOATS),
    "ArgMax ArgMin": lambda d: along_axis(d, NUMBERS, "keepdims", "select_last_index"),
    "Softmax LogSoftmax": lambda d: along_axis(d, FLOATS),
    "CumSum": cumulative_sum,
    "Constant": constant,
    "ConstantOfShape": lambda d: ([longs(d.shape())], some(d, value=numpy_helper.from_array(d.array(ANY, [1])))),
    "Cast": lambda d: ([castable(d)], {"to": helper.np_dtype_to_tensor_dtype(np.dtype(d.choice(ANY)))}),
    "CastLike": lambda d: ([castable(d), d.tensor(ANY)], {}),
    "Pad": pad,
    "Conv": lambda d: convolution(d, is_transposed=False),
    "ConvTranspose": lambda d: convolution(d, is_transposed=True),
    "MaxPool": lambda d: pool(d, is_maximum=True),
    "AveragePool": lambda d: pool(d, is_maximum=False),
    "GlobalAveragePool": lambda d: ([d.tensor("float32", 3)], {}),
    "BatchNormalization": batch_normalization,
    "Shape": lambda d: ([d.tensor(ANY)], some(d, start=d.randint(-5, 5), end=d.randint(-5, 5))),
    "Reshape": reshape,
    "Flatten": on_tensor(lambda d, x: ([x], some(d, axis=d.randint(-x.ndim, x.ndim)))),
    "Squeeze": on_tensor(squeeze, least_rank=0),
    "Unsqueeze": on_tensor(unsqueeze, least_rank=0),
    "Transpose": on_tensor(lambda d, x: ([x], some(d, perm=d.sample(range(x.ndim), x.ndim)))),
    "Expand": on_tensor(lambda d, x: ([d.like(x, d.narrower(x.shape)), longs(d.narrower(x.shape))], {})),
    "Tile": on_tensor(lambda d, x: ([x, longs(d.ints(x.ndim, 0, 3))], {})),
    "Concat": on_tensor(concat),
    "Trilu": lambda d: ([d.tensor(WIDE, 2), d.choice((None, longs(d.randint(-3, 3))))], some(d, upper=d.flag())),
    "Gather": on_tensor(gather, False),
    "GatherElements": on_tensor(gather, True),
    "Slice": on_tensor(sliced),
}
CASES = {name: make for names, make in GROUPS.items() for name in names.split()}


def in_onnxruntime(node, feed):
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(each.dtype), each.shape)
        for name, each in feed.items()
    ]
    graph = helper.make_graph([node], "alone", inputs, [helper.make_empty_tensor_value_info("y")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return session.run(None, feed)[0]


def outcomes_of(name, seeds):
    for seed in seeds:
        inputs, attributes = CASES[name](Draw(f"{name} {seed}"))
        names = ["" if each is None else f"x{index}" for index, each in enumerate(inputs)]
        node = helper.make_node(name, names, ["y"], **attributes)
        try:
            theirs = in_onnxruntime(node, {key: each for key, each in zip(names, inputs) if key})
        except runtime_errors.NotImplemented:  # it has no kernel for this dtype
            continue
        tensors = [None if each is None else OPERATORS.tensor(each) for each in inputs]
        given = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        try:
            ours = OPERATORS.function_for(node)(*tensors, **given).numpy()
        except NotImplementedError:
            ours = None
        yield name, f"seed {seed} {described(inputs)} {attributes}", outcome(ours, theirs)


def main():
    torch.set_num_threads(1)
    seeds = range(int(sys.argv[1]), int(sys.argv[2]))
    known = {schema.name for schema in onnx.defs.get_all_schemas()}
    entries = [name for name in known if OPERATORS.function_for(helper.make_node(name, [], []))]
    report(entries, [each for name in CASES for each in outcomes_of(name, seeds)])


if __name__ == "__main__":
    main()
