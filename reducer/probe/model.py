"""What the probe may ask of any model: one from PyTorch or ONNX, or a module that the script wrote itself."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from .shared import values

Operation = tuple[str, list[Any]]  # an operator's name, and its operands
Exposed = tuple[Any, list[str], list[Any], list[Any]]  # a module, each output's operator, inputs, and right outputs


def traits_of(operator: str, attributes: Iterable[str], dtypes: Iterable[str]) -> set[str]:
    """A repro has float32 wherever the dtype does not matter, and any width of integer may stand for another."""
    kinds = {re.sub(r"u?int\d+", "int", each) for each in dtypes} - {"float32", ""}
    return {f"{operator}({each})" for each in (*attributes, *kinds)}


class Model:
    """This class stands for a model of which nothing is known. Each kind in `models/` overrides what it can tell."""

    module: Any = None  # only a model that is a module of TVM's has one

    @property
    def is_module(self) -> bool:
        return self.module is not None

    def operators(self) -> list[str]:
        return []

    def traits(self) -> set[str]:
        """Return what tells two bugs of one operator apart: `add(alpha)` for an attribute, `add(int)` for a dtype."""
        return set()

    def text(self) -> str:
        """Return a text that changes when the model's operators do."""
        return ""

    def input_types(self, function: str) -> list[values.Value]:
        """Return the type of each input, without the weights of an imported model. A dynamic size is a string."""
        return []

    def has_its_weights(self) -> bool:
        """Return whether the script has left the weights as TVM imported them."""
        return True

    def why_it_may_differ(self) -> str:
        """Return why the model need not give now what it gave when TVM ran it, or "" if it has to."""
        return ""

    def can_run(self, inputs: list[Any]) -> bool:
        """Return False if the model's own library is known to refuse these inputs."""
        return True

    def require_sizes(self, inputs: list[Any]) -> None:
        """Raise if a size is outside a range that the model declares, and that its reference does not check."""

    def operations(self, inputs: list[Any]) -> Iterable[Operation]:
        """Yield each operator with the operands that it really gets, before it is computed."""
        return ()

    def exposed(self, inputs: list[Any]) -> Exposed | None:
        """Import the model again with every value as an output, or return None if its kind does not allow that."""
        return None

    def store_values(self, function: str, inputs: list[Any]) -> None:
        """Save the real value of each variable, until one fails or crashes."""


UNKNOWN = Model()
