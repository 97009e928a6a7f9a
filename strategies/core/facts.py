"""What was learnt about a script by running it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Size = int | str  # a string is a symbolic dimension


@dataclass(frozen=True)
class Value:
    """A variable's type and, where known, its content."""

    shape: tuple[Size, ...] | None = None  # None for all but a tensor of known shape
    dtype: str = ""
    text: str = ""  # for those others: a Relax type, or a Python literal
    data: tuple[float, ...] | None = None  # the elements of a small tensor, flattened
    stored: str = ""  # a file that holds the real tensor
    dynamic: tuple[int, ...] = ()  # axes that torch.export treats as symbolic

    @classmethod
    def load(cls, fields: Mapping[str, Any]) -> Value:
        return cls(**{name: tuple(item) if isinstance(item, list) else item for name, item in fields.items()})  # type: ignore[arg-type]

    @property
    def is_tensor(self) -> bool:
        return self.shape is not None


@dataclass(frozen=True)
class Facts:
    # By Relax function, torch module class or ONNX graph, and then by variable.
    values: Mapping[str, Mapping[str, Value]] = field(default_factory=dict)
    stored: Mapping[str, Value] = field(default_factory=dict)  # the real values of the input's run, by variable
    arguments: tuple[Value, ...] = ()  # of the last call of compiled code
    context: str = ""  # the PassContext arguments in force at the failure
    reaches_tvm: bool = False  # the script got as far as handing TVM a module or a model
    executes: bool = False  # the failure needs the compiled code to run, so tensor contents matter
    compares: bool = False  # it is a wrong result
    fragile: bool = False  # a stray or uninitialised access in edited TIR could imitate it
