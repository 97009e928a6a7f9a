"""A PyTorch module saved whole, or NNSmith's `model.pth` with its `gir.pkl`. Read only under --trust-pickle."""

from __future__ import annotations

import zipfile

from reducer.errors import BadInputError
from reducer.inputs import drivers
from reducer.inputs.models import saved, torch_driver
from reducer.inputs.request import InputScript, Request

_NOT_EXPORTED = drivers.OUR_LIMIT + "torch cannot export the model with these inputs: "
_EXPORT = f"""\
try:
    program = torch.export.export(model.eval(), tuple(tensors))
except Exception as error:
    sys.exit({_NOT_EXPORTED!r} + " ".join(str(error).split())[:300])"""
# By name where the names are those of `forward`, else in the order in which they were saved.
_TENSORS = """\
names = [name for name in inspect.signature(model.forward).parameters if name in feeds]
tensors = [torch.as_tensor(feeds[name]) for name in (names if len(names) == len(feeds) else feeds)]"""


def read(request: Request) -> InputScript:
    path = request.path
    drivers.require_trust(path, request.trust_pickle)
    file = saved.named_file(request)
    if file is None:
        raise BadInputError(f"{path}: a pickled model does not say what inputs it takes. Give them with --inputs.")
    where, graph = drivers.location(path, path), path.with_name("gir.pkl")
    files = [path, file]
    if path.name == "model.pth" and graph.is_file():
        files.append(graph)
        missing = drivers.give_up("only NNSmith can rebuild its model.pth. Install nnsmith beside TVM")
        load = f"try:\n    from nnsmith.materialize.torch import TorchModelCPU\nexcept ImportError:\n    {missing}\n"
        load += drivers.loading(f"model = TorchModelCPU.load({where}).native_model")
        load += "\nmodel.debug_numeric = lambda tensors: None  # a check for NaN, which torch cannot export"
    elif saved.is_pickle(path) and not zipfile.is_zipfile(path):
        load = drivers.loading(f'with open({where}, "rb") as file:\n    model = pickle.load(file)')
    else:
        load = drivers.loading(f'model = torch.load({where}, map_location="cpu", weights_only=False)')
    only_modules = drivers.give_up(
        "the file holds weights, TorchScript or other data, but no torch.nn.Module. Build the model in a script",
        when="not isinstance(model, torch.nn.Module) or isinstance(model, torch.jit.ScriptModule)",
    )
    inputs = drivers.loading(f"{torch_driver.reading_inputs(file, path)}\n{_TENSORS}")
    return InputScript(torch_driver.script(request, file, load, only_modules, inputs, _EXPORT), tuple(files))
