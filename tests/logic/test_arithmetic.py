"""The arithmetic that accusations rest on: scalars, arrays, tolerances and stability."""

import math
import random

import numpy as np
import pytest

from reducer.probe import arrays, stability, tolerances
from reducer.probe.references import scalars
from reducer.probe.tolerances import Tolerances

HALF, SINGLE = 2.0**-10, 2.0**-23


def compute(name, dtype, *operands):
    return scalars.operation(name, dtype, rounds=True)(*operands)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(("name", "function"), [("Add", np.add), ("Mul", np.multiply), ("Div", np.divide)])
def test_each_float_operation_rounds_as_its_dtype_does(dtype, name, function):
    first, second = (np.random.default_rng(1).standard_normal((2, 300)) * [[300], [200]]).astype(dtype)
    with np.errstate(all="ignore"):
        assert [compute(name, dtype, *pair) for pair in zip(first.tolist(), second.tolist())] == function(
            first, second
        ).tolist()


@pytest.mark.parametrize(
    ("name", "dtype", "operands", "result"),
    [
        ("Div", "int32", (-7, 2), -3),
        ("Mod", "int32", (-7, 2), -1),
        ("FloorDiv", "int32", (-7, 2), -4),
        ("FloorMod", "int32", (-7, 2), 1),
        ("FloorDiv", "float64", (1.0, 0.1), 10.0),
        ("Add", "int8", (127, 1), -128),
        ("Sub", "uint32", (0, 1), 2**32 - 1),
        ("Cast", "int32", (2**31,), -(2**31)),
        ("Cast", "int32", (-2.9,), -2),
        ("Cast", "float32", (2**60 + 2**36 + 1,), float(2**60 + 2**37)),
        ("Mul", "float16", (300.0, 300.0), math.inf),
    ],
)
def test_an_operation(name, dtype, operands, result):
    assert compute(name, dtype, *operands) == result


@pytest.mark.parametrize(
    ("name", "dtype", "operands", "hazard"),
    [
        ("Mul", "int32", (2**16, 2**15), scalars.OVERFLOW),
        ("Add", "int64", (2**63 - 1, 1), scalars.OVERFLOW),
        ("Mod", "int8", (-128, -1), scalars.OVERFLOW),
        ("shift_left", "int32", (1, 32), scalars.WIDE_SHIFT),
        ("Cast", "uint8", (-1.0,), scalars.UNFIT_CAST),
        ("Cast", "int32", (math.nan,), scalars.UNFIT_CAST),
    ],
)
def test_what_is_undefined_has_no_value(name, dtype, operands, hazard):
    with pytest.raises(scalars.UndefinedError, match=hazard):
        compute(name, dtype, *operands)


@pytest.mark.parametrize(
    ("first", "second", "nature"),
    [
        (np.float32([1, 2]), np.float32([1, 3]), "values"),
        (np.float32([1, 2]), np.float32([1, 2.000001]), "rounding"),
        (np.float32([1, 2]), np.float32([[1, 2]]), "shapes"),
        (np.int32([1, 2]), np.int64([1, 2]), "dtypes"),
        (np.int64([2**62]), np.int64([2**62 + 1]), "values"),
        (np.float32([np.nan]), np.float32([1]), "NaN or infinity"),
        (np.float32([np.nan]), np.float32([np.inf]), "NaN or infinity on both sides"),
    ],
)
def test_the_nature_of_a_difference(first, second, nature):
    assert arrays.nature(first, second, SINGLE) == nature


def test_closeness():
    assert arrays.is_close(np.float32([np.nan, 1.0005]), np.float32([np.nan, 1]), 1e-3, 0)
    assert not arrays.is_close(np.int64([2**62]), np.int64([2**62 + 1]), 1e-3, 1)
    assert not arrays.is_close(np.float32([1]), np.float32([[1]]), 1, 1)
    assert not arrays.is_same([np.ones(2), [np.ones(2)]], [np.ones(2), [np.zeros(2)]])


def test_a_wide_tensor_with_no_sum_has_a_narrow_tolerance():
    assert tolerances.for_the_largest(HALF, scale=3) == Tolerances(0.01, 0.01)
    assert tolerances.for_the_largest(SINGLE, scale=3, terms=4096) == Tolerances(0.001, 0.001)
    assert not tolerances.for_the_largest(HALF, 3, terms=256).is_too_wide
    assert tolerances.for_the_largest(HALF, 3, terms=1024).is_too_wide


@pytest.mark.parametrize("seed", range(20))
def test_a_sum_in_float16_stays_within_its_tolerance(seed):
    choose, generator = random.Random(seed).choice, np.random.default_rng(seed)
    terms = choose((8, 64, 300))
    rows = (generator.standard_normal((50, terms)) * choose((0, 0.1, 5)) + choose((0.1, 0.01, 3))).astype("float16")
    exact, rounded = rows.astype("float64").sum(1), rows.cumsum(1)[:, -1]
    limits = tolerances.for_the_largest(HALF, arrays.magnitude(exact), terms)
    assert arrays.is_close(rounded, exact, limits.relative, limits.absolute)


@pytest.mark.parametrize(("given", "written"), [(0, 0), (0.001, 0.001), (0.0011, 0.002), (0.3, 0.5), (7, 10)])
def test_a_tolerance_is_written_as_a_person_would(given, written):
    assert tolerances.round_up(given) == written


def is_unstable(function, given, actual):
    given, limits = np.float32(given), Tolerances(1e-3, 1e-3)
    with np.errstate(all="ignore"):
        samples = [function(*each) for each in stability.nudged([given], tolerances.nudge(SINGLE, 1), pairs=3)]
    difference = stability.Difference(np.asarray(actual), function(given), limits)
    return difference.is_accounted_for(difference.explained_by(samples))


@pytest.mark.parametrize(
    ("function", "given", "actual", "answer"),
    [
        (np.floor, [2.9999998, 5.5], [3.0, 5.0], True),
        (np.floor, [2.9999998, 5.5], [3.0, 6.0], False),
        (np.argsort, [1, 1, 1], [2, 1, 0], True),
        (np.argsort, [1, 2, 3], [2, 1, 0], False),
        (lambda x: x[:1] ** x[1:], [-2, 3], [8.0], False),
        (np.sign, [0.0], [1.0], False),
    ],
)
def test_only_the_elements_that_move_are_excused(function, given, actual, answer):
    assert is_unstable(function, given, actual) is answer
