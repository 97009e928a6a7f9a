"""Run generated Relax calls in our NumPy and PyTorch tables, and through TVM. The arguments are a range of seeds."""

import functools
import sys

import numpy as np
import torch
import tvm
from tvm import relax

from reducer.probe.models import numpy_operators, relax_in_torch

from .drawing import ANY, FLOATS, INTEGERS, NUMBERS, SIGNED, Draw, described, outcome, report

TARGET = tvm.target.Target({"kind": "llvm", "opt-level": 0})


def reduction(draw, dtypes, is_single=False):
    x = draw.array(dtypes, draw.shape(1, 3), -2, 2)
    axis = draw.axis(x.ndim) if is_single else draw.axes(x.ndim)
    return [x], {"axis": draw.choice((None, axis, axis)), "keepdims": draw.flag()}


def scan(draw):
    x = draw.array((*NUMBERS, "bool"), draw.ints(draw.randint(1, 2), 2, 3), -3, 3)
    dtype = draw.choice(("int32", "float64") if x.dtype == "bool" else (None, "int32", "float64"))
    return [x], {"axis": draw.choice((None, draw.axis(x.ndim))), "dtype": dtype, "exclusive": draw.random() < 0.2}


def matmul(draw):
    x, y = draw.matrices(("int8", *NUMBERS))
    return [x, y], {"out_dtype": draw.choice((None, "int32" if x.dtype.itemsize == 1 else "float64"))}


def squeeze(draw, x):
    axes = draw.axes(x.ndim)
    shape = [1 if {axis, axis - x.ndim} & set(axes) else size for axis, size in enumerate(x.shape)]
    return [draw.like(x, shape)], {"axis": draw.choice((None, axes))}


def concat(draw, x):
    axis = draw.axis(x.ndim)
    return [draw.parts(x, axis)], {"axis": axis}


def gather_elements(draw, x):
    axis = draw.axis(x.ndim)
    indices = draw.array(("int32", "int64"), [draw.randint(1, each) for each in x.shape], 0, x.shape[axis] - 1)
    return [x, indices], {"axis": axis}


def take(draw, x):
    axis, mode = draw.axis(x.ndim), draw.choice(("fast", "wrap", "clip"))
    bounds = (0, x.shape[axis] - 1) if mode == "fast" else (-x.shape[axis], x.shape[axis] - 1)
    return [x, draw.array(("int32", "int64"), draw.shape(0, 2), *bounds)], {"axis": axis, "mode": mode}


def strided_slice(draw, x):
    axes = draw.axes(x.ndim)
    strides = [draw.choice((-2, -1, 1, 2)) for _ in axes]
    begin = [draw.axis(x.shape[axis]) for axis in axes]
    end = [draw.choice((9, 9, x.shape[axis])) if stride > 0 else -9 for axis, stride in zip(axes, strides)]
    if draw.flag():
        return [x, axes, begin, [each % x.shape[axis] + 1 for each, axis in zip(begin, axes)]], {}
    return [x, axes, begin, end, strides], {}


def pad(draw):
    x = draw.array(FLOATS, draw.ints(draw.randint(3, 4), 3, 4))
    widths = draw.ints(2 * x.ndim, 0, 2)
    if draw.random() < 0.7:
        widths[:4] = [0] * 4
    mode = draw.choice(("constant", "reflect", "replicate", "circular"))
    return [x], {"pad_width": widths, "pad_mode": mode, "pad_value": 1.5}


def prelu(draw):
    x = draw.tensor(FLOATS, 2)
    axis = draw.axis(x.ndim)
    return [x, draw.like(x, [x.shape[axis]])], {"axis": axis}


# TVM's bug: `layer_norm` and `group_norm` ignore `center=False` and `scale=False`, so only `batch_norm` draws them.
def norm(draw, has_shift):
    x = draw.array("float32", [3] * draw.randint(2, 3) if draw.flag() else draw.shape(2))
    axes = draw.axes(x.ndim) if draw.random() < 0.3 else list(range(-draw.randint(1, x.ndim), 0))
    if not has_shift:
        axes = axes[1 - x.ndim :]  # TVM's bug: it cannot legalize an `rms_norm` over all the axes
    weights = [draw.like(x, [x.shape[axis] for axis in axes]) for _ in range(1 + has_shift)]
    return [x, *weights], {"axes": axes, "epsilon": draw.uniform(0.01, 1)}


def group_norm(draw):
    rank = draw.randint(3, 4)
    x, channel = draw.array("float32", [2] + [4] * (rank - 1)), draw.choice((1, 1, rank - 1))
    attributes = {"num_groups": draw.choice((1, 2, 4)), "channel_axis": channel}
    attributes["axes"] = [axis for axis in range(1, rank) if axis != channel]
    return [x, draw.like(x, [4]), draw.like(x, [4])], {**attributes, "epsilon": draw.uniform(0.01, 1)}


def batch_norm(draw):
    x = draw.array(FLOATS, draw.ints(draw.randint(2, 4), 2, 3))
    axis = draw.axis(x.ndim)
    statistics = [draw.like(x, [x.shape[axis]], least) for least in (-4, -4, -4, 0.5)]
    attributes = {name: draw.flag() for name in ("training", "center", "scale")}
    if attributes["training"]:
        axis %= x.ndim  # TVM's bug: it cannot legalize a negative axis in training mode
    return [x, *statistics], {**attributes, "axis": axis, "epsilon": draw.uniform(0.01, 1)}


def padding(draw, most):
    before = [draw.randint(0, each) for each in most]
    return before + (before if draw.random() < 0.7 else [draw.randint(0, each) for each in most])


def convolution(draw, rank, is_transposed):
    groups, inputs, outputs = draw.ints(3, 1, 2)
    x = draw.array((*FLOATS, "int8"), [draw.randint(1, 2), groups * inputs, *draw.ints(rank, 5, 6)])
    channels = [groups * inputs, outputs] if is_transposed else [groups * outputs, inputs]
    weight = draw.like(x, channels + draw.ints(rank, 1, 3), -2, 2)
    attributes = {"strides": draw.ints(rank, 1, 2), "padding": padding(draw, [2] * rank), "groups": groups}
    attributes |= {"dilation": draw.ints(rank, 1, 2), "out_dtype": "int32" if x.dtype == "int8" else None}
    if is_transposed:
        attributes["output_padding"] = [draw.randrange(each) for each in attributes["strides"]]
    return [x, weight], attributes


def pool(draw, rank, is_maximum):
    size = draw.ints(rank, 1, 3)
    attributes = {"pool_size": size, "strides": draw.ints(rank, 1, 3), "ceil_mode": draw.flag()}
    attributes["padding"] = padding(draw, [each // 2 for each in size])
    attributes |= {"dilation": draw.ints(rank, 1, 2)} if is_maximum else {"count_include_pad": draw.flag()}
    return [draw.array(FLOATS, draw.ints(2, 1, 2) + draw.ints(rank, 5, 6))], attributes


def adaptive_pool(draw, rank):
    # TVM's bug: it cannot legalize `adaptive_avg_pool1d` without an output size.
    size = None if rank > 1 and draw.random() < 0.3 else draw.ints(rank, 1, 4)
    return [draw.array(FLOATS, draw.ints(2, 1, 2) + draw.ints(rank, 2, 5))], {"output_size": size}


def on_tensor(make, dtypes=ANY, least_rank=1):
    return lambda draw: make(draw, draw.tensor(dtypes, least_rank))


# Each takes a `Draw`, and returns the arguments and the attributes of a valid call.
GROUPS = {
    "exp log sqrt rsqrt floor ceil trunc round sin cos tan sinh cosh tanh asinh atan sigmoid erf nn.gelu "
    "nn.gelu_tanh nn.silu": lambda d: ([d.tensor(FLOATS)], {}),
    "asin acos atanh": lambda d: ([d.array(FLOATS, d.shape(), -1, 1)], {}),
    "acosh": lambda d: ([d.array(FLOATS, d.shape(), 1)], {}),
    "abs negative sign square nn.relu": lambda d: ([d.tensor(FLOATS + SIGNED)], {}),
    "isnan isinf isfinite": lambda d: ([d.special()], {}),
    "add subtract multiply minimum maximum": lambda d: (d.pair((*NUMBERS, "float16")), {}),
    "equal not_equal less less_equal greater greater_equal": lambda d: (d.pair(NUMBERS), {}),
    "logical_and logical_or logical_xor": lambda d: (d.pair("bool"), {}),
    "logical_not": lambda d: ([d.tensor("bool")], {}),
    "bitwise_and bitwise_or bitwise_xor": lambda d: (d.pair(INTEGERS), {}),
    "bitwise_not": lambda d: ([d.tensor(INTEGERS)], {}),
    "divide atan2": lambda d: (d.division(FLOATS), {}),
    "power": on_tensor(lambda d, x: ([d.like(x, d.narrower(x.shape), 0.5), x], {}), FLOATS),
    "floor_divide floor_mod": lambda d: (d.division(INTEGERS), {}),
    "where": on_tensor(lambda d, x: ([d.array("bool", d.narrower(x.shape)), x, d.like(x, d.narrower(x.shape))], {})),
    "clip": on_tensor(lambda d, x: ([x, d.randint(-3, 0), d.randint(0, 3)], {}), FLOATS + SIGNED),
    "sum prod max min": lambda d: reduction(d, NUMBERS),
    "mean std variance": lambda d: reduction(d, FLOATS),
    "argmax argmin": lambda d: reduction(d, NUMBERS, is_single=True),
    "cumsum cumprod": scan,
    "matmul": matmul,
    "astype": lambda d: ([d.array(ANY, d.shape(), least=0)], {"dtype": d.choice(ANY)}),
    "reshape": on_tensor(lambda d, x: ([x, [-1, *d.sample(x.shape, x.ndim - 1)]], {})),
    "flatten": lambda d: ([d.tensor(ANY)], {}),
    "squeeze": on_tensor(squeeze),
    "expand_dims": on_tensor(lambda d, x: ([x], {"axis": d.axes(x.ndim + 2, 2)[:2]})),
    "permute_dims": on_tensor(lambda d, x: ([x], {"axes": d.choice((None, d.axes(x.ndim, x.ndim)))})),
    "flip": on_tensor(lambda d, x: ([x], {"axis": d.axis(x.ndim)})),
    "broadcast_to": on_tensor(lambda d, x: ([d.like(x, d.narrower(x.shape)), list(x.shape)], {})),
    "tril triu": on_tensor(lambda d, x: ([x, d.randint(-2, 2)], {}), NUMBERS, 2),
    "concat": on_tensor(concat),
    "stack": on_tensor(lambda d, x: ([[x, d.like(x, x.shape)]], {"axis": d.axis(x.ndim + 1)})),
    "tile": on_tensor(lambda d, x: ([x], {"repeats": d.ints(d.randint(1, 4), 1, 2)})),
    "repeat": on_tensor(lambda d, x: ([x], {"repeats": d.randint(1, 3), "axis": d.choice((None, d.axis(x.ndim)))})),
    "gather_elements": on_tensor(gather_elements),
    "take": on_tensor(take),
    "strided_slice": on_tensor(strided_slice),
    "nn.pad": pad,
    "nn.leakyrelu": lambda d: ([d.tensor(FLOATS)], {"alpha": d.random()}),
    "nn.softplus": lambda d: ([d.tensor(FLOATS)], {"beta": d.uniform(0.5, 2), "threshold": d.choice((1.1, 20.0))}),
    "nn.prelu": prelu,
    "nn.softmax nn.log_softmax": on_tensor(lambda d, x: ([x], {"axis": d.axis(x.ndim)}), FLOATS),
    "nn.layer_norm": lambda d: norm(d, has_shift=True),
    "nn.rms_norm": lambda d: norm(d, has_shift=False),
    "nn.group_norm": group_norm,
    "nn.batch_norm": batch_norm,
}
CASES = {name: make for names, make in GROUPS.items() for name in names.split()}
for rank in (1, 2, 3):
    CASES[f"nn.conv{rank}d"] = functools.partial(convolution, rank=rank, is_transposed=False)
    CASES[f"nn.conv{rank}d_transpose"] = functools.partial(convolution, rank=rank, is_transposed=True)
    CASES[f"nn.max_pool{rank}d"] = functools.partial(pool, rank=rank, is_maximum=True)
    CASES[f"nn.avg_pool{rank}d"] = functools.partial(pool, rank=rank, is_maximum=False)
    CASES[f"nn.adaptive_avg_pool{rank}d"] = functools.partial(adaptive_pool, rank=rank)


@np.errstate(all="ignore")
def is_entry(name):
    """Ask the tables themselves: they answer None to an unknown operator before they read its attributes."""
    try:
        answers = [
            numpy_operators._computed(name, None, [np.ones(1, dtype)], (1,), dtype) for dtype in ("int64", "float64")
        ]
        answers.append(relax_in_torch.evaluate(name, None, [np.ones(1)]))
        return any(each is not None for each in answers)
    except (AttributeError, TypeError, ValueError, RuntimeError, IndexError):
        return True


def expression(argument, known):
    """Turn each array into a new variable, which is added to `known`."""
    if isinstance(argument, list):
        return [expression(each, known) for each in argument]
    if not isinstance(argument, np.ndarray):
        return argument
    variable = relax.Var(f"x{len(known)}", relax.TensorType(argument.shape, argument.dtype.name))
    known[variable] = argument
    return variable


def in_tvm(call, known):
    builder = relax.BlockBuilder()
    with builder.function("main", list(known)):
        builder.emit_func_output(builder.emit(call))
    machine = relax.VirtualMachine(tvm.compile(builder.get(), TARGET), tvm.cpu())
    result = machine["main"](*map(tvm.runtime.tensor, known.values()))
    return (result if hasattr(result, "numpy") else result[0]).numpy()


def compared(name, arguments, attributes):
    known = {}
    operator = functools.reduce(getattr, name.split("."), relax.op)
    call = relax.BlockBuilder().normalize(operator(*expression(arguments, known), **attributes))
    if (ours := numpy_operators.evaluate(name, call, arguments)) is not None:
        return outcome(ours, in_tvm(call, known))
    if (ours := relax_in_torch.evaluate(name, call.attrs, arguments)) is None:
        return outcome(None, None)
    theirs = in_tvm(call, known)
    # This table computes in a wide dtype, and leaves the last cast to its caller.
    is_castable = name == "astype" or ours.dtype.kind == theirs.dtype.kind
    return outcome(ours.astype(theirs.dtype) if is_castable else ours, theirs)


def outcomes_of(name, seeds):
    for seed in seeds:
        arguments, attributes = CASES[name](Draw(f"{name} {seed}"))
        try:
            result = compared(name, arguments, attributes)
        except Exception as error:  # it fails the test like any disagreement, and names the call
            result = repr(error)[:200]
        yield name, f"seed {seed} {described(arguments)} {attributes}", result


def main():
    torch.set_num_threads(1)
    seeds = range(int(sys.argv[1]), int(sys.argv[2]))
    known = [name.removeprefix("relax.") for name in tvm.ir.Op.list_op_names() if name.startswith("relax.")]
    report(list(filter(is_entry, known)), [each for name in CASES for each in outcomes_of(name, seeds)])


if __name__ == "__main__":
    main()
