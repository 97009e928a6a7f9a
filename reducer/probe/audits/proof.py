"""Decide whether an output of TVM's is right or wrong. Each of the two needs proof, and any other is unchecked.

`judge` is a pure function of what was observed. An observation may cost many runs, so it asks only for those it needs.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Protocol


class Claim(enum.Enum):
    """What the script itself says of the output."""

    NONE = enum.auto()
    FAILS = enum.auto()  # it fails, for a reason that may be this output
    HOLDS = enum.auto()  # it has computed the value that the reference gives
    DEMANDS = enum.auto()  # its failed comparison expects that value, perhaps more closely than we would
    ACCEPTS = enum.auto()  # it has compared the output with a value of its own, which is TVM's


class Steadiness(enum.Enum):
    """How the reference behaves in the elements where TVM differs."""

    STABLE = ""
    ROUNDING = "the difference is rounding: each element differs by no more than its own uncertainty"
    UNKNOWN = "the difference is small beside the largest element, and nothing shows how exact each element is"
    FREE = "the model leaves the answer open: a tie, an overflow or uninitialised memory decides it"
    UNSTABLE = "the answer is unstable: the reference moves as far when its inputs move by a rounding error"
    ON_A_THRESHOLD = "a value lies exactly on a threshold, where another order of rounding may decide otherwise"


@dataclass(frozen=True)
class Opinions:
    """The names of the other references that give TVM's output, and the first reference's."""

    with_tvm: str = ""
    with_reference: str = ""
    clears_tvm: bool = False  # the one that is with TVM is what TVM was given, so nothing outvotes it


@dataclass(frozen=True)
class Setup:
    """What is known of an output without a further run."""

    reference: str  # its name
    claim: Claim = Claim.NONE
    is_claim_independent: bool = True  # the script's value does not come from one of our references
    is_deeper: bool = False  # see Reference, as for the next
    needs_witness: bool = False
    has_one_operator: bool = False
    has_other_dtype: bool = False
    second_witness: str = ""  # advice on where to get one


class Observations(Protocol):
    """What runs of the references show of one output."""

    setup: Setup

    def is_near(self) -> bool:
        """Return whether each element is within its own tolerance."""

    def is_only_rounded(self) -> bool:
        """Return whether the output is so near that even a check with no tolerance could not blame TVM."""

    def too_coarse(self) -> str:
        """Return why the tolerances cannot tell whether the output is right, or "" where they can."""

    def is_repeatable(self) -> bool: ...

    def undefined(self) -> str:
        """Return what leaves the program's answer undefined, or "" where nothing does."""

    def steadiness(self) -> Steadiness: ...

    def opinions(self, of_dtype: bool) -> Opinions:
        """Return what the other references say of the output's values, or else of its dtype."""


class Ruling(enum.Enum):
    RIGHT = enum.auto()
    WRONG_VALUES = enum.auto()  # or the wrong shape
    WRONG_DTYPE = enum.auto()
    UNCHECKED = enum.auto()


@dataclass(frozen=True)
class Judgement:
    ruling: Ruling
    reason: str = ""  # why it is not wrong

    @property
    def is_wrong(self) -> bool:
        return self.ruling in (Ruling.WRONG_VALUES, Ruling.WRONG_DTYPE)


def unchecked(reason: str) -> Judgement:
    return Judgement(Ruling.UNCHECKED, reason)


def judge(seen: Observations) -> Judgement:
    """Judge an output's values and shape, and then its dtype, which counts whatever the script checks."""
    values = _of_values(seen)
    if values.is_wrong or not seen.setup.has_other_dtype:
        return values
    doubt = _doubt_of_the_reference(seen.setup, seen.opinions(of_dtype=True))
    return unchecked(doubt) if doubt else Judgement(Ruling.WRONG_DTYPE)


def _of_values(seen: Observations) -> Judgement:
    setup = seen.setup
    if seen.is_only_rounded() if setup.claim is Claim.DEMANDS else seen.is_near():
        return Judgement(Ruling.RIGHT, f"the difference is rounding: TVM is about as exact as {setup.reference}")
    opinions = seen.opinions(of_dtype=False)
    if not opinions.clears_tvm and (doubt := _doubt_of_the_answer(seen)):
        # With no one answer to hold it to, the script's own check is all that there is.
        return Judgement(Ruling.RIGHT) if setup.claim is Claim.ACCEPTS else doubt
    if setup.claim is Claim.ACCEPTS:
        return unchecked(f"the references disagree: the script expects what TVM gives, and {setup.reference} does not")
    doubted = _doubt_of_the_reference(setup, opinions)
    return unchecked(doubted) if doubted else Judgement(Ruling.WRONG_VALUES)


def _doubt_of_the_answer(seen: Observations) -> Judgement | None:
    """Return None where the program has one answer, and TVM's is not that."""
    setup = seen.setup
    if reason := seen.too_coarse():
        return unchecked(reason)
    if setup.is_deeper and setup.claim is Claim.NONE:
        return unchecked("only a reference of our own writing differs")
    if not seen.is_repeatable():
        return unchecked(f"the model is random: {setup.reference} gives another result each time")
    if hazard := seen.undefined():
        return unchecked(f"the program has {hazard}")
    steadiness = seen.steadiness()
    if steadiness is Steadiness.ROUNDING:
        return Judgement(Ruling.RIGHT, steadiness.value)
    # Such a value is unstable, and yet defined, where nothing on the way to it can have been rounded.
    is_exact = setup.has_one_operator or setup.claim in (Claim.HOLDS, Claim.DEMANDS)
    if steadiness is Steadiness.STABLE or (steadiness is Steadiness.ON_A_THRESHOLD and is_exact):
        return None
    return unchecked(steadiness.value)


def _doubt_of_the_reference(setup: Setup, opinions: Opinions) -> str:
    """Return why the reference, and not TVM, may be the one that is wrong."""
    is_backed = bool(opinions.with_reference)
    if setup.claim is Claim.DEMANDS and opinions.with_tvm and not opinions.clears_tvm:
        if setup.is_claim_independent or is_backed:
            return ""
        return f"the script's reference, ONNX's evaluator, stands alone here: TVM agrees with {opinions.with_tvm}"
    if opinions.with_tvm:
        return f"the references disagree: {opinions.with_tvm} gives what TVM does, and {setup.reference} does not"
    has_own_value = setup.claim in (Claim.FAILS, Claim.HOLDS) and setup.is_claim_independent
    if setup.needs_witness and not (is_backed or has_own_value or setup.claim is Claim.DEMANDS):
        return (
            f"TVM and {setup.reference} disagree, and no second witness agrees with either, so we cannot tell who is "
            f"right. {setup.second_witness}"
        )
    return ""
