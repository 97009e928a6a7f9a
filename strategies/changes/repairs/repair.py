"""One rewrite, as source text, and what it is made from."""

from __future__ import annotations

from dataclasses import dataclass, field

from strategies.shared.graphs import Operation, Outline
from strategies.shared.values import Value

TORCH, ONNX = "from_exported_program", "from_onnx"


@dataclass(frozen=True)
class ModelFailure:
    """A failure, as far as a repair has to know it."""

    outline: Outline  # of the repro, with the likeliest operator first
    is_in_an_operator: bool  # otherwise the importer fails on something else, such as a weight
    given: dict[str, Value] = field(default_factory=dict)  # what the user's script runs its ONNX model on
    whole: Outline | None = None  # of that model, where it is known

    def operations(self, importer: str) -> tuple[Operation, ...]:
        return self.outline.operations if self.outline.importer == importer and self.is_in_an_operator else ()


@dataclass(frozen=True)
class Repair:
    importer: str
    words: str
    statements: tuple[str, ...] = ()  # of the function that mends `model`
    decomposition: tuple[str, str] | None = None  # an operator of PyTorch, and what computes it instead
    definitions: tuple[str, ...] = ()  # the functions that those use
    gives_up: str = ""  # a sentence; such a repair changes the whole model, and is made for the user's inputs
    checks_inputs: bool = False  # it fixes an input to one value, so the imported module has to refuse any other

    def __add__(self, then: Repair) -> Repair:
        """For ONNX, where one rewrite leaves work for another."""
        return Repair(
            self.importer,
            f"{self.words} {then.words}",
            (*self.statements, *then.statements),
            definitions=(*self.definitions, *then.definitions),
            gives_up=self.gives_up or then.gives_up,
            checks_inputs=self.checks_inputs or then.checks_inputs,
        )

    @property
    def sentences(self) -> str:
        return f"{self.words} {self.gives_up}".strip()


def short(operation: Operation) -> str:
    """`cumsum` for `aten.cumsum.default`."""
    return operation.name.split(".")[1] if "." in operation.name else operation.name
