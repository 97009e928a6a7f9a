"""A module or a model, written down so that a flattened script can make it again."""

from __future__ import annotations

from dataclasses import dataclass, field

from .values import Value


@dataclass(frozen=True)
class PrintedModule:
    text: str  # as TVM prints it, with its faults
    constants: tuple[Value, ...]  # those printed as `metadata[...]`, in order
    well_formed: bool


@dataclass(frozen=True)
class TorchInput:
    name: str
    value: Value
    weight: bool
    dims: dict[int, str]  # a `torch.export.Dim` for each symbolic axis


@dataclass(frozen=True)
class TorchGraph:
    inputs: tuple[TorchInput, ...]
    layers: dict[str, str]  # attribute of the module, and how to make it
    lines: tuple[str, ...]
    outputs: tuple[str, ...]
    places: dict[str, str] = field(default_factory=dict)  # by variable: its module's path and its source line


@dataclass(frozen=True)
class OnnxGraph:
    header: str
    inputs: dict[str, Value]
    outputs: dict[str, Value]
    constants: dict[str, Value]
    nodes: tuple[str, ...]
    places: dict[str, str] = field(default_factory=dict)  # by variable: the name of the node that computes it
