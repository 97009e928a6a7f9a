"""A module or a model, written down so that a flattened script can make it again."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .values import Value


@dataclass(frozen=True)
class PrintedModule:
    text: str  # as TVM prints it, with its faults
    constants: tuple[Value, ...]  # those printed as `metadata[...]`, in order
    well_formed: bool


@dataclass(frozen=True)
class TorchInput:
    """An input of the exported graph: one that the user passes, or a weight that the module holds."""

    name: str
    value: Value
    weight: bool
    dims: dict[int, str]  # a `torch.export.Dim` for each symbolic axis
    holder: str = ""  # of a weight: Parameter, Buffer, or nothing for a plain attribute
    is_unaligned: bool = False  # of a weight, as one that is mapped from a file may be


@dataclass(frozen=True)
class TorchGraph:
    """The body of a `forward` method, with one operator a line."""

    inputs: tuple[TorchInput, ...]
    layers: dict[str, str]  # attribute of the module, and how to make it
    lines: tuple[str, ...]
    outputs: tuple[str, ...]
    places: dict[str, str] = field(default_factory=dict)  # by variable: its module's path and its source line
    variables: dict[str, str] = field(default_factory=dict)  # by the name of the node that it stands for
    device: str = ""  # where its tensors are, unless on the CPU
    is_recompiled: bool = False  # by `torch.compile`, with symbolic sizes; only that can hand it to TVM again


@dataclass(frozen=True)
class OnnxTensor:
    """A constant. Its `words` are what ONNX stores: the bits of a narrow float, or several small integers packed."""

    value: Value
    words: tuple[float | str, ...] | None = None  # None where there are too many to write


@dataclass(frozen=True)
class OnnxAttribute:
    name: str
    kind: str  # as the text format spells it: int, floats, tensor, graph, type_proto and so on
    value: Any = None  # a number, a string, an OnnxTensor, an OnnxGraph, the text of a type, or a tuple of one of these
    reference: str = ""  # in a local function: the function's own attribute that gives the value


@dataclass(frozen=True)
class OnnxNode:
    operator: str  # with its domain, unless that is the default one
    inputs: tuple[str, ...]  # "" for an optional one that is left out
    outputs: tuple[str, ...]
    attributes: tuple[OnnxAttribute, ...] = ()


@dataclass(frozen=True)
class OnnxGraph:
    """A model, a subgraph or a local function.

    The type of all but a tensor of known rank is its `text`, which is empty where none is declared.
    """

    header: str  # `<ir_version: ...>`, or a function's `<domain: ...>`; a subgraph has none
    inputs: dict[str, Value]
    outputs: tuple[tuple[str, Value], ...]
    constants: dict[str, OnnxTensor]
    nodes: tuple[OnnxNode, ...]
    places: dict[str, str] = field(default_factory=dict)  # by variable: the name of the node that computes it
    name: str = "g"
    functions: tuple[OnnxGraph, ...] = ()
    attributes: tuple[OnnxAttribute, ...] = ()  # those that a function takes; one without a default has no kind
    variables: dict[str, str] = field(default_factory=dict)  # by the name that the value had in the user's model


# NumPy's name for each element type of the text format. Those that are narrower than its own come from ml_dtypes.
ONNX_DTYPES = {
    **{f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (2, 4, 8, 16, 32, 64)},
    **{name: name for name in ("bool", "float16", "bfloat16", "complex64", "complex128")},
    **{f"float8{layout}": f"float8_{layout}" for layout in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")},
    "float": "float32",
    "double": "float64",
    "string": "object",
    "float8e8m0": "float8_e8m0fnu",
    "float6e2m3": "float6_e2m3fn",
    "float6e3m2": "float6_e3m2fn",
    "float4e2m1": "float4_e2m1fn",
}
