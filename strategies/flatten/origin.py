"""The first part of a flattened script, which makes the module."""

from __future__ import annotations

from dataclasses import dataclass, field

from strategies.shared.values import Value


class CannotFlattenError(Exception):
    """The record lacks something that a flattened script would need."""


@dataclass(frozen=True)
class Usage:
    """What the rest of the script does with the module."""

    faithful: bool = False  # keep weights as constants and types as printed, at the cost of a longer script
    function: str = ""  # the one that is run, if any
    arguments: tuple[Value, ...] = ()
    output: int | None = None  # the one that is compared, if any
    stored: dict[str, Value] = field(default_factory=dict)


@dataclass(frozen=True)
class Origin:
    imports: list[str]
    lines: list[str]
    module: str  # an expression for the module
    inputs: str = "args"  # for what to run it on
    result: str = ""  # what follows a call of the compiled function to get the compared tensor
    reference: str = ""  # an expression for that tensor, computed without TVM
    whole_run: str = ""  # where there is no module to name: one call that takes every step, and gives the result
    is_faithful: bool = False  # each step is then spelt as the script spelt it
