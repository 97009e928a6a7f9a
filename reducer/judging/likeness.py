"""Decide whether two failures are the same. No other module does."""

from __future__ import annotations

import enum

from reducer.judging import frames
from reducer.judging.identity import Identity
from reducer.judging.sighting import Sighting

_DISTINCT_STAGES = ("run", "print")  # the same error in a step of another kind is another failure
_TOP_OF_OTHER_INPUT = 2  # frames; two inputs may reach one faulty function from different callers
# These only hold the pass or the error that fails, and a closer look names that one.
_OUTER_PASS, _OUTER_ERROR = "_pipeline", "BackendCompilerFailed"


class Relation(enum.Enum):
    """How the second run is related to the first, which decides what the two can be expected to share."""

    CANDIDATE = enum.auto()  # a smaller form of the same script, on the same build
    OTHER_INPUT = enum.auto()  # another script on the same build, as in a batch
    OTHER_BUILD = enum.auto()  # the same script, where offsets, lines and the depth of our look may differ
    OTHER_INPUT_AND_BUILD = enum.auto()

    @property
    def has_one_input(self) -> bool:
        return self in (Relation.CANDIDATE, Relation.OTHER_BUILD)

    @property
    def has_one_build(self) -> bool:
        return self in (Relation.CANDIDATE, Relation.OTHER_INPUT)


def is_same_failure(first: Sighting, second: Sighting, relation: Relation) -> bool:
    """Return whether the second failure is the first one again."""
    one, other = first.identity, second.identity
    if relation is Relation.OTHER_BUILD and _is_unexplained_check(one) and other.kind in ("mismatch", "structure"):
        return True
    if one.kind != other.kind:
        return False
    if not relation.has_one_input and _is_nameless(one) and first.vocabulary != second.vocabulary:
        return False
    if not relation.has_one_input and one.digest and first.frozen != second.frozen:
        return False
    if one.kind == "mismatch":
        return _is_same_wrong_result(one, other, relation)
    if one.kind == "structure":
        is_same_part = one.nature == other.nature or not (relation.has_one_build or one.nature)
        return (one.name, one.culprit) == (other.name, other.culprit) and is_same_part
    if relation is Relation.OTHER_BUILD and one.name == _OUTER_ERROR:
        return one.python == other.python
    if one.name != other.name or not _is_same_place(one, other, relation):
        return False
    if one.recursion:
        return True
    if relation is Relation.CANDIDATE and one.digest != other.digest:
        return False
    if relation is Relation.CANDIDATE and one.digest and one.name == "AssertionError":
        return True  # its words are the test runner's, and the digest has the statement
    return one.wording.matches(other.wording, loosely=relation is Relation.OTHER_INPUT)


def _is_unexplained_check(identity: Identity) -> bool:
    """Return whether a check failed for a reason that was not found, and that a closer look may find."""
    is_assertion = identity.name == "AssertionError" and not identity.python
    return bool(identity.digest) or is_assertion or _function_of(identity).startswith("assert_")


def _is_nameless(identity: Identity) -> bool:
    """Return whether only the operators of its program can say which bug this is."""
    return not identity.culprit if identity.kind == "mismatch" else bool(identity.digest)


def _is_same_wrong_result(one: Identity, other: Identity, relation: Relation) -> bool:
    if not relation.has_one_input:
        return one.culprit == other.culprit and (bool(one.culprit) or one.nature == other.nature)
    if relation is Relation.OTHER_BUILD:
        return one.nature == other.nature
    if None not in (one.tolerances, other.tolerances) and one.tolerances != other.tolerances:
        return False
    return (one.nature, one.digest) == (other.nature, other.digest)


def _is_same_place(one: Identity, other: Identity, relation: Relation) -> bool:
    if not relation.has_one_build:
        # A pass's namespace changes between releases.
        passes = {each.running_pass.rpartition(".")[2] for each in (one, other)}
        is_same_pass = len(passes) == 1 or one.running_pass == _OUTER_PASS
        return is_same_pass and _function_of(one) == _function_of(other)
    if one.running_pass != other.running_pass:
        return False
    if one.stage != other.stage and (one.stage in _DISTINCT_STAGES or other.stage in _DISTINCT_STAGES):
        return False
    if one.recursion or other.recursion:
        mine, theirs = {*one.native, *one.python}, {*other.native, *other.python}
        return one.recursion == other.recursion and 2 * len(mine & theirs) >= min(len(mine), len(theirs))
    depth = frames.TOP if relation is Relation.CANDIDATE else _TOP_OF_OTHER_INPUT
    return (one.native[:depth], one.python[:depth]) == (other.native[:depth], other.python[:depth])


def _function_of(identity: Identity) -> str:
    """Return the name of the innermost Python function."""
    return identity.python[0].rpartition(" in ")[2] if identity.python else ""
