"""A .pt2 file, as `torch.export.save` writes it, run on its own example inputs or on saved ones."""

from __future__ import annotations

import re
import zipfile
from pathlib import Path

from reducer.errors import BadInputError
from reducer.inputs import drivers
from reducer.inputs.models import saved, torch_driver
from reducer.inputs.request import InputScript, Request

_EXAMPLES = (
    "tensors = [leaf for leaf in torch.utils._pytree.tree_leaves(program.example_inputs) if torch.is_tensor(leaf)]"
)
# TVM would reject an input that does not fit, and that would look like a failure of TVM's.
_SAVED = """\
tensors = []
for node in program.graph.find_nodes(op="placeholder"):
    if node.name in program.graph_signature.user_inputs:
        tensor, like = torch.as_tensor(feeds[len(tensors) if 0 in feeds else node.name]), node.meta["val"]
        differs = any(isinstance(a, int) and a != b for a, b in zip(like.shape, tensor.shape))
        if differs or (tensor.dtype, tensor.ndim) != (like.dtype, like.ndim):
            raise ValueError(f"{node.name} is {like.dtype} {like.shape}, not {tensor.dtype} {tensor.shape} as saved")
        tensors.append(tensor)"""

_CHECK = f"""
import numpy as np


{drivers.COMPARE}

given, named = torch.utils._pytree.tree_unflatten(tensors, program.call_spec.in_spec)
expected = torch.utils._pytree.tree_leaves(program.module()(*given, **named))
for result, tensor in zip(list(results)[-len(expected) :], expected):
    compare(result, to_numpy(tensor))
print("TVM agrees with the original model.")
"""


def read(request: Request) -> InputScript:
    path = request.path
    pickled = _pickled_object(path)
    if pickled and not request.trust_pickle:
        raise BadInputError(
            f"{path} holds a pickled object ({pickled}), and loading one runs code. "
            "If you trust the file, pass --trust-pickle."
        )
    guard = "" if request.trust_pickle else 'os.environ["TORCH_FORCE_WEIGHTS_ONLY_LOAD"] = "1"'
    load = f"program = torch.export.load({drivers.location(path, path)})"
    file = saved.named_file(request)
    if file is None:
        return InputScript(torch_driver.script(request, None, guard, drivers.loading(load), _EXAMPLES), (path,), _CHECK)
    load = "\n".join([load, torch_driver.reading_inputs(file, path), _SAVED])
    return InputScript(torch_driver.script(request, file, guard, drivers.loading(load)), (path, file), _CHECK)


def _pickled_object(path: Path) -> str | None:
    """The driver makes torch load tensors safely, but torch unpickles these entries whatever it is told."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except zipfile.BadZipFile as error:
        raise BadInputError(f"{path}: not a valid model: it is no zip archive, or is cut short.") from error
    return next((name for name in names if re.search(r"(^|/)(opaque|custom)_obj_", name)), None)
