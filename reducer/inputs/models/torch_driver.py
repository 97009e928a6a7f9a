"""The parts of a driver that all PyTorch files share."""

from __future__ import annotations

import re
from pathlib import Path

from reducer.inputs import drivers
from reducer.inputs.models import saved
from reducer.inputs.request import Request

LIBRARIES = ["import torch", "import tvm", "from tvm.relax.frontend.torch import from_exported_program"]
_TO_NUMPY = """\
def to_numpy(tensor):
    if tensor.dtype == torch.bfloat16:  # NumPy has it only through ml_dtypes, which TVM imports
        return tensor.detach().cpu().float().numpy().astype("bfloat16")
    return tensor.detach().cpu().numpy().copy()
"""


def reading_inputs(file: Path, model: Path) -> str:
    """Statements that make `feeds`, the saved inputs by name, and for a pickle `expected`."""
    if saved.is_pickle(file):
        return saved.unpickling(file, model)
    names = [array.name for array in saved.arrays_in(file)]
    if all(re.fullmatch(r"arr_\d+", name) for name in names):
        return f"feeds = dict(enumerate(np.load({drivers.location(file, model)}).values()))"
    return f"feeds = dict(np.load({drivers.location(file, model)}))"


def script(request: Request, file: Path | None, *preparation: str) -> str:
    """`preparation` makes `program` and `tensors`, its inputs. `file` holds the saved ones."""
    compares = file is not None and saved.is_pickle(file)
    run = [
        drivers.finding_device(request.target),
        drivers.give_up(
            "it compiles, but was not run: only tensors can be passed, and the model takes something else",
            when='len(tensors) != len(mod["main"].params)',
        ),
        "args = [to_numpy(tensor) for tensor in tensors]",
        drivers.RUN,
    ]
    if compares:
        run.append("for result, saved in zip(results, expected.values()):\n    compare(result, np.array(saved))")
    return drivers.script(
        LIBRARIES,
        _TO_NUMPY,
        drivers.COMPARE if compares else "",
        *preparation,
        f"mod = from_exported_program(program)\n{drivers.compiling(request.target)}",
        "\n".join(run),
    )
