"""The parts that all drivers share. A driver is the script that compiles and runs an input which is only a model.

It computes no reference: the probe checks every run. It compares only with outputs that the user saved.
"""

from __future__ import annotations

import json
import platform
import re
import textwrap
from pathlib import Path

from reducer.errors import BadInputError

PICKLE_SUFFIXES = (".pth", ".pt", ".pkl", ".pickle")
MODEL_SUFFIXES = (".onnx", ".pt2")
UNREADABLE = "unreadable model: "  # begins the line that a driver prints about a corrupt file
OUR_LIMIT = "limit of the driver: "  # begins the line that a driver prints about what it cannot do
_BESIDE = "os.path.dirname(__file__)"

TO_TVM = 'to_tvm = tvm.runtime.tensor if hasattr(tvm.runtime, "tensor") else tvm.nd.array'
RUN = 'results = tvm.relax.VirtualMachine(executable, device)["main"](*[to_tvm(array, device) for array in args])'
COMPARE = """\
def compare(result, saved):
    actual = result.numpy() if hasattr(result, "numpy") else np.array(result)
    assert actual.shape == saved.shape, f"the shape is {actual.shape}, and should be {saved.shape}"
    tolerance = 1e-2 if saved.dtype.name in ("float16", "bfloat16") else 1e-3
    if saved.dtype.kind == "V":  # NumPy cannot compare bfloat16 and smaller types
        actual, saved = actual.astype("float32"), saved.astype("float32")
    np.testing.assert_allclose(actual, saved, rtol=tolerance, atol=tolerance, equal_nan=True)
"""


def script(libraries: list[str], *parts: str) -> str:
    """The parts as paragraphs, under the imports of those libraries that they use."""
    body = "\n\n".join(part.strip("\n") for part in parts if part)
    standard = [f"import {name}" for name in ("inspect", "os", "pickle", "sys") if re.search(rf"\b{name}\.\w", body)]
    numpy = ["import numpy as np"] if re.search(r"\bnp\.", body) else []
    return "\n".join([*standard, "", *numpy, *libraries, "", body, ""]).lstrip("\n")


def location(file: Path, model: Path) -> str:
    """An expression for a file's path, which holds wherever the model's folder is copied to."""
    file, folder = file.absolute(), model.absolute().parent
    if file.is_relative_to(folder) and ".." not in file.relative_to(folder).parts:
        return f"os.path.join({_BESIDE}, {str(file.relative_to(folder))!r})"
    return repr(str(file))


def for_any_folder(driver: str, model: Path) -> str:
    """Return a driver that also finds the model where it was, unless it is copied beside that."""
    finding = (
        f"home = {_BESIDE}\n"
        f"if not os.path.exists(os.path.join(home, {model.name!r})):\n"
        f"    home = {str(model.parent)!r}\n"
    )
    standard, _, rest = driver.replace(_BESIDE, "home").partition("\n\n")
    libraries, _, body = rest.partition("\n\n")
    return f"{standard}\n\n{libraries}\n\n{finding}{body}"


def loading(statements: str) -> str:
    """Whatever goes wrong in these statements is the file's fault, not TVM's."""
    return (
        f"try:\n{indented(statements)}\nexcept Exception as error:\n"
        f'    sys.exit({UNREADABLE!r} + " ".join(f"{{type(error).__name__}}: {{error}}".split())[:300])'
    )


def give_up(reason: str, when: str = "") -> str:
    statement = f"sys.exit({OUR_LIMIT + reason!r})"
    return f"if {when}:\n    {statement}" if when else statement


def indented(statements: str) -> str:
    return textwrap.indent(statements.strip("\n"), "    ")


def require_trust(file: Path, trusted: bool) -> None:
    if not trusted:
        raise BadInputError(
            f"{file}: this is a pickle, and loading one runs code. If you trust the file, pass --trust-pickle."
        )


def compiling(target: str) -> str:
    """Statements that make `executable` from `mod`."""
    return f"target = tvm.target.Target({_parsed(target)!r})\nexecutable = tvm.compile(mod, target)"


def finding_device(target: str) -> str:
    """Statements that make `device` and `to_tvm`, or stop where the compiled code cannot run."""
    parsed = _parsed(target)
    kind = parsed.get("kind") if isinstance(parsed, dict) else parsed.strip().partition(" ")[0]
    triple = re.search(r"mtriple\W+(\w+)", target)
    cannot_run = f"it compiles for {kind}, but was not run: "
    if kind == "c":
        return give_up(cannot_run + "that target gives only source code")
    if triple and triple[1] != platform.machine():
        return give_up(cannot_run + f"the code is for {triple[1]}")
    if kind == "llvm":
        return f"device = tvm.cpu()\n{TO_TVM}"
    # The name of a target is not always that of its device: nvptx runs on cuda. A tag may name another CPU.
    foreign = f'not str(target.attrs.get("mtriple", "")).startswith(("nvptx", "amdgcn", {platform.machine()!r}))'
    return "\n".join(
        [
            "device = tvm.device(target.get_target_device_type(), 0)",
            give_up(
                cannot_run + "there is no such device here",
                when=f'not device.exist or ("mtriple" in target.attrs and {foreign})',
            ),
            TO_TVM,
        ]
    )


def _parsed(target: str) -> str | dict[str, object]:
    if not target.lstrip().startswith("{"):
        return target
    try:
        return dict(json.loads(target))
    except ValueError as error:
        raise BadInputError(f"--target {target}: not valid JSON: {error}.") from error
