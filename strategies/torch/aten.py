"""Raw aten calls, respelt as the operators and public functions that people write."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from strategies.core.script import Script
from strategies.core.strategy import Edit, independent, replace
from strategies.core.syntax import argument, assignment, changed, describe, dotted, elements, expression
from strategies.core.tags import respelt

_ATEN = re.compile(r"torch\.ops\.aten\.(\w+)\.\w+")
_UPSAMPLE = re.compile(r"_?upsample_(\w+?)\dd(_aa)?")
_FUNCTIONAL = "torch.nn.functional"
_INFIX = {"add": "+", "sub": "-", "mul": "*", "div": "/", "matmul": "@", "pow": "**"}
_INFIX |= {"__and__": "&", "__or__": "|", "__xor__": "^", "__lshift__": "<<", "__rshift__": ">>"}
_ATTRIBUTES = {"numpy_T": "T", "mT": "mT"}
# Public functions that take the arguments of an aten operator of another name.
_RENAMED = {"im2col": "unfold", "col2im": "fold", "log_sigmoid": "logsigmoid", "cross_entropy_loss": "cross_entropy"}
_SUBMODULES = ("linalg", "special", "fft")


def _index(indices: ast.expr) -> str:
    return ", ".join(":" if describe(each) == "None" else ast.unparse(each) for each in elements(indices))


def _as_operator(name: str, call: ast.Call) -> Iterator[str]:
    given = [f"({ast.unparse(each)})" for each in call.args]
    if len(given) == 1 and name in _ATTRIBUTES:
        yield f"{given[0]}.{_ATTRIBUTES[name]}"
    if len(given) == 2 and not call.keywords:
        if name in _INFIX:
            yield f"{given[0]} {_INFIX[name]} {given[1]}"
        if name == "index":
            yield f"{given[0]}[{_index(call.args[1])}]"
        if name == "sym_size":
            yield f"{given[0]}.size{given[1]}"
    if name in ("slice", "select") and given:
        yield from _as_subscript(name, call)


def _as_subscript(name: str, call: ast.Call) -> Iterator[str]:
    fields = ("dim", "start", "end", "step") if name == "slice" else ("dim", "index")
    dim, *bounds = (
        describe(found) if (found := argument(call, at, field)) else "" for at, field in enumerate(fields, 1)
    )
    if (dim or "0").isdigit():
        index = ":".join("" if bound in ("None", str(2**63 - 1)) else bound for bound in bounds)
        yield f"({ast.unparse(call.args[0])})[{':, ' * int(dim or 0)}{index}]"


def _as_interpolate(name: str, call: ast.Call) -> Iterator[str]:
    if not (match := _UPSAMPLE.fullmatch(name)) or len(call.args) not in (3, 4):
        return
    image, size, *corners, scale = map(ast.unparse, call.args)
    options = [f"scale_factor={scale}" if size == "None" else f"size={size}"]
    if match[1] != "nearest":
        options.append(f"mode={match[1].replace('_', '-')!r}")
    if corners == ["True"]:
        options.append("align_corners=True")
    if match[2]:
        options.append("antialias=True")
    yield f"{_FUNCTIONAL}.interpolate({image}, {', '.join(options)})"


def _public_names(name: str) -> Iterator[str]:
    prefix, _, rest = name.partition("_")
    if prefix in _SUBMODULES:
        yield f"torch.{prefix}.{rest}"
    elif name in _RENAMED:
        yield f"{_FUNCTIONAL}.{_RENAMED[name]}"
    else:
        yield from (f"torch.{name}", f"{_FUNCTIONAL}.{name}")


def _spellings(name: str, call: ast.Call) -> Iterator[ast.expr]:
    yield from map(expression, (*_as_operator(name, call), *_as_interpolate(name, call)))
    for plain in dict.fromkeys((name.rstrip("_"), name)):
        yield from (changed(call, func=expression(public)) for public in _public_names(plain))
        if call.args:
            yield changed(call, func=ast.Attribute(call.args[0], plain, ast.Load()), args=call.args[1:])


@independent
def respell(script: Script) -> Iterator[Edit]:
    for call in script.all(ast.Call):
        if not (match := _ATEN.fullmatch(dotted(call))):
            continue
        name, site = match[1], script.parent(call)
        if name == "index_put_" and isinstance(site, ast.Assign) and len(call.args) == 3 and not call.keywords:
            target = expression(f"{ast.unparse(call.args[0])}[{_index(call.args[1])}]")
            uses = dict.fromkeys(script.names.uses_of(site.targets[0]), call.args[0])
            yield Edit(describe(call), {site: assignment(respelt(call, target), call.args[2]), **uses})
        yield from (replace(call, respelt(call, spelling)) for spelling in _spellings(name, call))
