"""What was learnt about a script by running it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from strategies.shared.values import Value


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
    compares_values: bool = False  # and not of shapes or dtypes, so a bare number can be the expected value
    compares_dtypes: bool = False  # so the check needs no expected value, only its dtype
    has_own_reference: bool = False  # the expected value comes from no model, and no script can compute it as we do
    fragile: bool = False  # a stray or uninitialised access in edited TIR could imitate it
    seen: Mapping[str, str] = field(default_factory=dict)  # a literal for the value that an expression last had
    frozen: frozenset[str] = frozenset()  # statements of a check that no edit may touch, as `ast.unparse` writes them
    expected: Value | None = None  # what our own reference gave, where the script's check has `...` in its place
