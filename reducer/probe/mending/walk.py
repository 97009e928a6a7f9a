"""One import of a model, node by node, with the frontend's values for several sets of inputs beside it."""

from __future__ import annotations

import abc
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from ..models.nodes import Node
from .block import Block

PLAIN = "as_tvm_does"


class RefusedError(Exception):
    """The frontend refuses a node under one set of inputs, though it has run the whole model by leaving that out."""

    def __init__(self, inputs: int, error: Exception) -> None:
        super().__init__(f"its own library refuses a node of the model: {error}")
        self.inputs = inputs


@dataclass(eq=False)
class Site:
    """A node that is about to be converted. A value is known by whatever the importer knows it by."""

    node: Node
    raw: Any  # as the converter gets it
    keys: list[str]  # under which the user's block may list it, the narrowest first
    form: str  # all that its converter sees, apart from the operands
    operands: dict[Any, Any]  # what the importer has made of each
    results: list[Any]
    place: str  # in the user's own model
    has_converter: bool
    is_used: bool  # by another node
    is_output: bool


class Walk(abc.ABC):
    """`values` holds, for each set of inputs, the frontend's values that later nodes still need."""

    MEANS: ClassVar[dict[str, str]]  # the functions of the block, in the order of trying them, each with its words
    OUTSIDE: ClassVar[dict[str, str]]  # those that leave TVM, each with the library that it calls
    block: Block
    values: list[dict[Any, Any]]
    total: int  # nodes

    @abc.abstractmethod
    def run(self, convert: Callable[[Site], Any]) -> None:
        """Import the model, and leave each node to `convert`."""

    @abc.abstractmethod
    def converted(self, site: Site, means: str, builder: Any = None, operands: dict[Any, Any] | None = None) -> Any:
        """Convert a node. A trial gives a builder and operands of its own, after which the importer is spoilt."""

    @abc.abstractmethod
    def inputs(self) -> dict[Any, Any]:
        """Return what the importer has made of each input of the model."""

    @abc.abstractmethod
    def as_array(self, value: Any) -> Any:
        """Return one of the frontend's values as TVM should have it: an array, a list of them, or None."""

    @abc.abstractmethod
    def expected(self, site: Site, index: int) -> list[Any]:
        """Return an array for each result under one set of inputs, or None where any value will do."""

    @abc.abstractmethod
    def is_repeatable(self, site: Site) -> bool: ...

    @abc.abstractmethod
    def text(self, table: list[str]) -> str:
        """Return the user's block, given the lines of its table of means."""

    @abc.abstractmethod
    def replay(self, index: int) -> Iterator[dict[Any, Any]]:
        """Compute the model once more on one set of inputs, and yield the values after each node."""

    @abc.abstractmethod
    def save(self, sites: Collection[Site], values: dict[Any, Any], folder: str) -> str:
        """Save some nodes as a model of their own, given the values that they take. Return the file's name."""

    def mend_the_rest(self) -> str:
        """After the importer has failed outside any node: change what may help, and return the words for that."""
        return ""
