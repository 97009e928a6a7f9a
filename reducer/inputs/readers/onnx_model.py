"""An ONNX file, run on the inputs that were saved for it or else on made-up ones."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from reducer.errors import BadInputError
from reducer.inputs import drivers
from reducer.inputs.models import made_up, outline, saved
from reducer.inputs.models.outline import ModelOutline
from reducer.inputs.request import InputScript, Request

_LIBRARIES = ["import onnx", "import tvm", "from tvm.relax.frontend.onnx import from_onnx"]
_READ_TENSOR = """\
def read(name):
    return np.array(onnx.numpy_helper.to_array(onnx.load_tensor(os.path.join(folder, name))))
"""
_READ_SEQUENCE = """\
def read_sequence(name):
    with open(os.path.join(folder, name), "rb") as file:
        return onnx.numpy_helper.to_list(onnx.SequenceProto.FromString(file.read()))
"""


@dataclass(frozen=True)
class _Trial:
    """One run: statements that make `args`, and statements that check `results`."""

    arguments: str
    checks: str = ""


@dataclass(frozen=True)
class _Data:
    trials: list[_Trial]
    files: tuple[Path, ...] = ()
    helpers: str = ""


def read(request: Request) -> InputScript:
    path = request.path
    model = outline.of_model(path)
    weights = _external_files(path, model)
    # ONNX refuses external data that is reached through a link, and can check a model above 2 GB only by its path.
    where = f"path = os.path.realpath({drivers.location(path, path)})"
    load = where + "\n" + drivers.loading("model = onnx.load(path)\nonnx.checker.check_model(path)")
    try:
        data = _data(request, model)
    except made_up.CannotMakeUpError as error:
        parts = [_building(request, ""), drivers.give_up(f"it compiles, but was not run: {error}")]
        return InputScript(drivers.script(_LIBRARIES, load, *parts), (path, *weights))

    # TVM takes a dimension of -1 for a size, so those inputs are imported with the shapes that they are given.
    shapes = ", ".join(
        f"{value.name!r}: list(args[{index}].shape)" for index, value in enumerate(model.inputs) if -1 in value.shape
    )
    build = f"{_building(request, shapes)}\n{drivers.finding_device(request.target)}"
    parts = [] if shapes else [build]
    for trial in data.trials:
        parts += [trial.arguments, build if shapes else "", f"{drivers.RUN}\n{trial.checks}"]
    text = drivers.script(_LIBRARIES, data.helpers, load, *parts)
    check = "" if any(trial.checks for trial in data.trials) else _against_the_original(model)
    return InputScript(text, (path, *weights, *data.files), check)


def _against_the_original(model: ModelOutline) -> str:
    results = "[results]" if len(model.outputs) == 1 else "results"
    return f"""

{drivers.COMPARE}

try:
    from onnxruntime import InferenceSession as Reference
except ImportError:
    from onnx.reference import ReferenceEvaluator as Reference

feeds = dict(zip({[value.name for value in model.inputs]!r}, args))
for result, expected in zip({results}, Reference(path).run(None, feeds)):
    compare(result, np.asarray(expected))
print("TVM agrees with the original model.")
"""


def _external_files(path: Path, model: ModelOutline) -> list[Path]:
    for name in model.external_files:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise BadInputError(f"{path}: not a valid model: its weights, {name}, lie outside its folder.")
    folder = path.resolve().parent if path.is_symlink() else path.parent
    files = [folder / name for name in model.external_files]
    if missing := next((file for file in files if not file.is_file()), None):
        raise BadInputError(f"{path} keeps its weights in {missing}, which is missing. Put that file beside it.")
    return files


def _building(request: Request, shapes: str) -> str:
    options = f", shape_dict={{{shapes}}}" if shapes else ""
    return f"mod = from_onnx(model{options})\n{drivers.compiling(request.target)}"


def _data(request: Request, model: ModelOutline) -> _Data:
    for value in model.inputs:
        if value.kind != "tensor" or value.dtype in ("string", "unknown"):
            what = f"tensor of {value.dtype} type" if value.kind == "tensor" else value.kind
            raise made_up.CannotMakeUpError(f"only tensors of numbers can be passed, and not the {what} {value.name}")
    if file := saved.named_file(request):
        return _from_pickle(file, request, model) if saved.is_pickle(file) else _from_npz(file, request, model)
    if data_sets := saved.data_sets(request.path, model):
        return _from_data_sets(data_sets, request, model)
    try:
        arrays = made_up.arrays(model)
    except made_up.CannotMakeUpError as error:
        raise made_up.CannotMakeUpError(f"{error}. Give the inputs with --inputs") from error
    listed = "".join(f"    {array},\n" for array in arrays)
    return _Data([_Trial(f"generator = np.random.default_rng(0)\nargs = [\n{listed}]")])


def _result(index: int, model: ModelOutline) -> str:
    return "results" if len(model.outputs) == 1 else f"results[{index}]"


def _from_data_sets(data_sets: list[saved.DataSet], request: Request, model: ModelOutline) -> _Data:
    trials = []
    for data_set in data_sets:
        arrays = ", ".join(f"read({file.name!r})" for file in data_set.inputs)
        checks = [_check(index, file, model) for index, file in enumerate(data_set.outputs)]
        arguments = f"folder = {drivers.location(data_set.folder, request.path)}\nargs = [{arrays}]"
        trials.append(_Trial(arguments, "\n".join(checks)))
    helpers = [_READ_TENSOR]
    if any(data_set.outputs for data_set in data_sets):
        helpers.append(drivers.COMPARE)
        if any(value.kind == "sequence" for value in model.outputs):
            helpers.append(_READ_SEQUENCE)
    return _Data(trials, tuple(data_set.folder for data_set in data_sets), "\n".join(helpers))


def _check(index: int, file: Path, model: ModelOutline) -> str:
    value, result = model.outputs[index], _result(index, model)
    if value.kind == "sequence":
        return (
            f"sequence = read_sequence({file.name!r})\n"
            f'assert len({result}) == len(sequence), "the sequence has another length"\n'
            f"for result, saved in zip({result}, sequence):\n    compare(result, saved)"
        )
    if value.kind != "tensor" or value.dtype == "string":
        return drivers.give_up(f"it runs, but {value.name} is no tensor of numbers, and was not compared")
    return f"compare({result}, read({file.name!r}))"


def _from_npz(file: Path, request: Request, model: ModelOutline) -> _Data:
    arrays = [
        f"arrays[{key!r}].view('bfloat16')" if value.dtype == "bfloat16" else f"arrays[{key!r}]"
        for key, value in zip(saved.keys_for(file, model.inputs), model.inputs)
    ]
    arguments = f"arrays = np.load({drivers.location(file, request.path)})\nargs = [{', '.join(arrays)}]"
    names = {array.name for array in saved.arrays_in(file)} - {value.name for value in model.inputs}
    checks = [
        f"compare({_result(index, model)}, arrays[{value.name!r}])"
        for index, value in enumerate(model.outputs)
        if value.name in names and value.kind == "tensor" and value.dtype != "bfloat16"
    ]
    return _Data([_Trial(drivers.loading(arguments), "\n".join(checks))], (file,), drivers.COMPARE if checks else "")


def _from_pickle(file: Path, request: Request, model: ModelOutline) -> _Data:
    """A pickle cannot be looked into without running it, so it is the driver that checks what it holds."""
    declared = {
        value.name: (value.dtype, [size if isinstance(size, int) else -1 for size in value.shape])
        for value in model.inputs
    }
    arguments = f"""\
{saved.unpickling(file, request.path)}
args = []
for index, (name, (dtype, shape)) in enumerate({declared}.items()):
    array = np.array(feeds[index if index in feeds else name])
    if (array.dtype.name, array.ndim) != (dtype, len(shape)) or any(-1 != a != b for a, b in zip(shape, array.shape)):
        raise ValueError(f"{{name}} is {{dtype}}{{shape}}, but the saved one is {{array.dtype}}{{list(array.shape)}}")
    args.append(array)"""
    checks = [
        f"if {value.name!r} in expected:\n    compare({_result(index, model)}, np.array(expected[{value.name!r}]))"
        for index, value in enumerate(model.outputs)
        if value.kind == "tensor"
    ]
    return _Data([_Trial(drivers.loading(arguments), "\n".join(checks))], (file,), drivers.COMPARE)
