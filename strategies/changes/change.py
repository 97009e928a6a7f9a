"""One small change to a script, and the aspects of a script that can be changed."""

from __future__ import annotations

import enum
from dataclasses import dataclass


class Aspect(enum.Enum):
    """What a change changes. The value is the word for it in reports and in `state.json`."""

    # These are left out.
    OPERATOR = "operator"
    OPTION = "option"
    PASS = "pass"
    PRIMITIVE = "schedule primitive"
    SCOPE = "storage scope"
    DISABLED_PASS = "disabled pass"
    REQUIRED_PASS = "required pass"
    DYNAMIC_DIMENSION = "dynamic dimension"
    ARGUMENT = "argument"
    # These get another value.
    LAST_DIMENSION = "last dimension"
    KERNEL_SIZE = "size in a kernel"
    DTYPE = "dtype"
    INPUT = "input"
    ATTRIBUTE_VALUE = "value of an attribute"
    SIMILAR_OPERATOR = "similar operator"
    TARGET = "target"
    SPECIAL_VALUE = "value"
    CALL = "call"
    WRITTEN_DTYPE = "written dtype"
    EXPRESSION = "expression"
    RANK = "rank"
    INPUT_DTYPE = "dtype of an input"
    KIND_OF_NUMBER = "kind of number"
    OPERAND_ORDER = "order of operands"
    CONSTANT = "kind of operand"
    NUMBER = "number"
    BORROWED_NUMBER = "borrowed number"
    # No neighbour changes these.
    IMPORT = "importer"
    TEXT = "edit"


@dataclass(frozen=True)
class ScriptChange:
    aspect: Aspect
    name: str  # which one goes; or its new value
    words: str  # a sentence that says all that it does
    text: str  # the changed script
    was: str = ""  # the old value
    noun: str = ""  # a more exact word than the aspect's, such as the name of an attribute
    skip: str = ""  # a pass that our hooks leave out, so that the text stays as it was

    @property
    def what(self) -> str:
        """Return the word that a report uses for the changed thing."""
        return self.noun or self.aspect.value
