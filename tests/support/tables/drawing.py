"""Draw seeded operands, compare two results, and print the outcomes for the test to read."""

import json
import random

import numpy as np

FLOATS = ("float32", "float64")
SIGNED = ("int8", "int32", "int64")
INTEGERS = (*SIGNED, "uint8")
NUMBERS = FLOATS + INTEGERS
ANY = (*NUMBERS, "float16", "bool")
AGREES, REFUSED = "agrees", "refused"
_TOLERANCE = {"float16": 4e-3, "float32": 2e-5, "float64": 1e-6}  # some attributes and constants are float32


class Draw(random.Random):
    def flag(self):
        return self.random() < 0.5

    def ints(self, count, least, most):
        return [self.randint(least, most) for _ in range(count)]

    def shape(self, least=0, most=4):
        return self.ints(self.randint(least, most), 1, 4)

    def array(self, dtypes, shape, least=-100, most=100):
        """Return an array of one of the dtypes. Some of the floats are halves, so that there are ties and zeros."""
        dtype = dtypes if isinstance(dtypes, str) else self.choice(dtypes)
        count = int(np.prod(shape))
        if "float" in dtype:
            least, most = max(least, -4), min(most, 4)
            values = [self.uniform(least, most) for _ in range(count)]
            values = [round(each * 2) / 2 if self.flag() else each for each in values]
        elif dtype == "bool":
            values = self.ints(count, 0, 1)
        else:
            values = self.ints(count, max(least, 0) if dtype.startswith("u") else least, most)
        return np.array(values, dtype).reshape(shape)

    def tensor(self, dtypes, least_rank=0):
        return self.array(dtypes, self.shape(least_rank))

    def like(self, x, shape, *bounds):
        return self.array(x.dtype.name, shape, *bounds)

    def special(self):
        values = [np.nan, np.inf, -np.inf, 0, 1.5, -2]
        return np.array(self.sample(values, len(values)), self.choice(FLOATS))

    def narrower(self, shape):
        """Return a shape that broadcasts to this one."""
        return [self.choice((size, size, 1)) for size in shape[self.choice((0, self.randint(0, len(shape)))) :]]

    def pair(self, dtypes):
        """Return two operands that broadcast together, and are equal in some places."""
        x = self.tensor(dtypes)
        other = self.like(x, x.shape if self.flag() else self.narrower(x.shape))
        if other.shape == x.shape:
            other = np.where(self.array("bool", x.shape), x, other)
        return self.sample([x, other], 2)

    def division(self, dtypes):
        x, y = self.pair(dtypes)
        return [x, np.where(y == 0, np.ones_like(y), y)]

    def matrices(self, dtypes):
        rows, inner, columns = self.ints(3, 1, 4)
        batch = self.shape(0, 2)
        x = self.array(dtypes, self.choice(([inner], [*batch, rows, inner], [*batch, rows, inner])))
        return [x, self.like(x, self.choice(([inner], [*self.narrower(batch), inner, columns])))]

    def axis(self, rank):
        return self.randrange(-rank, rank)

    def axes(self, rank, least=1):
        return [axis - self.choice((0, rank)) for axis in self.sample(range(rank), self.randint(least, rank))]

    def parts(self, x, axis):
        """Return arrays that can be joined along this axis."""
        shapes = [list(x.shape) for _ in range(self.randint(1, 3))]
        for shape in shapes:
            shape[axis] = self.randint(1, 3)
        return [self.like(x, shape) for shape in shapes]


def outcome(ours, theirs):
    if ours is None:
        return REFUSED
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        return f"ours is {ours.dtype}{ours.shape}, theirs is {theirs.dtype}{theirs.shape}"
    if tolerance := _TOLERANCE.get(ours.dtype.name):
        is_same = np.isclose(ours, theirs, tolerance, tolerance, equal_nan=True)
    else:
        is_same = ours == theirs
    return AGREES if is_same.all() else f"ours has {ours[~is_same][:4]}, theirs has {theirs[~is_same][:4]}"


def described(value):
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{value.tolist() if value.size < 5 else value.shape}"
    return f"[{', '.join(map(described, value))}]" if isinstance(value, list) else repr(value)


def report(entries, outcomes):
    """Print the table's entries that never agreed, and each disagreement. `outcomes` has (name, call, outcome)."""
    agreed = [name for name, _, each in outcomes if each == AGREES]
    summary = {
        "entries": len(entries),
        "agreed": len(agreed),
        "refused": sum(each == REFUSED for _, _, each in outcomes),
        "never compared": sorted(set(entries) - set(agreed)),
        "disagreements": [f"{name} {call}: {each}" for name, call, each in outcomes if each not in (AGREES, REFUSED)],
    }
    print(json.dumps(summary))
