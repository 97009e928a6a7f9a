"""Try each node of a model alone, and give each that TVM gets wrong the first means under which it is right.

A node is tried on the frontend's own values, and the next one gets the mended result, so no fault is inherited.
"""

from __future__ import annotations

import collections
import math
import os
from dataclasses import dataclass, field
from typing import Any

from .. import jobs, protocol, state, versions
from ..audits.conversions import Conversion
from . import cuts
from .trial import Flaw, Trial, is_computed, results_in
from .walk import PLAIN, RefusedError, Site, Walk

_MOST_SHOWN = 16  # elements of a constant that tell two nodes apart


@dataclass
class _Fault:
    flaw: Flaw
    means: str
    sites: list[Site] = field(default_factory=list)


class StuckError(Exception):
    """No means converts a node."""


class Search:
    def __init__(self, walk: Walk) -> None:
        self._walk = walk
        self._sites: dict[Site, str] = {}  # each with its means
        self._faults: dict[tuple[str, str, str], _Fault] = {}
        self._answers: dict[str, tuple[Flaw | None, str]] = {}  # by all that a trial depends on
        self._symbols: dict[str, Any] = {}
        self._sizes: dict[Any, list[int]] = {}

    def run(self) -> protocol.Mended:
        stuck, others = "", []
        try:
            self._walk.run(self._convert)
        except RefusedError:
            raise
        except StuckError as error:
            stuck = str(error)
        except Exception as error:  # an importer may raise anything
            if words := self._walk.mend_the_rest():
                others.append(protocol.Mend("", "The importer fails on a weight.", words))
            else:
                stuck = f"The search stopped at {type(error).__name__}: {' '.join(str(error).split())[:200]}"
        faults = list(self._faults.values())
        faulty = {site for each in faults for site in each.sites}
        paths = cuts.save(self._walk, list(self._sites), faulty, [(each.sites[0], each.flaw) for each in faults])
        mends = (*map(self._described, faults, paths), *others)
        return protocol.Mended(self._walk.text(self._table()), mends, stuck)

    def _convert(self, site: Site) -> Any:
        conversion = Conversion(site.node, self._symbols)
        if not self._sites:
            conversion.learn_symbols(site.node.inputs())
            for name, value in self._walk.inputs().items():
                self._learn_sizes(value, [self._walk.as_array(each.get(name)) for each in self._walk.values])
        key = self._key(site)
        if key not in self._answers:
            self._answers[key] = self._decide(Trial(self._walk, site, conversion, self._sizes))
        flaw, means = self._answers[key]
        self._sites[site] = means
        if flaw:
            fault = self._faults.setdefault((site.node.operator, flaw.kind, means), _Fault(flaw, means))
            fault.sites.append(site)
            if not means:
                raise StuckError(f"No means gets `{site.node.operator}` right.")
        converted = self._walk.converted(site, means)
        expected = [self._walk.expected(site, index) for index in range(len(self._walk.values))]
        for result, values in zip(results_in(converted, site), zip(*expected)):
            self._learn_sizes(result, list(values), site.node.builder)
        with open(os.path.join(state.watch().store, jobs.PROGRESS), "w") as file:
            file.write(f"{len(self._sites)} {self._walk.total}")
        return converted

    def _decide(self, trial: Trial) -> tuple[Flaw | None, str]:
        missing = Flaw("missing", f"TVM has no converter for `{trial.site.node.operator}`.")
        flaw = trial.flaw(PLAIN) if trial.site.has_converter else missing
        if flaw is None:
            return None, PLAIN
        return flaw, next((means for means in self._walk.MEANS if trial.flaw(means) is None), "")

    def _key(self, site: Site) -> str:
        """The layers of a model repeat. Values matter most by their sign, and by being finite."""
        parts = [site.form, str(site.is_used), str(site.is_output)]
        for name, operand in site.operands.items():
            parts.append(_described(operand))
            array = self._walk.as_array(self._walk.values[0].get(name))
            if hasattr(array, "dtype") and array.size and array.dtype.kind in "if":
                low, high = float(array.min()), float(array.max())
                parts.append(f"{low < 0} {high - low < 1e30}")
        return " ".join(parts)

    def _learn_sizes(self, value: Any, expected: list[Any], builder: Any = None) -> None:
        """A trial has to pass each symbolic size that its operands' types mention."""
        if isinstance(value, (list, tuple, versions.relax().Tuple)) and isinstance(expected[0], list):
            for part, arrays_of_it in zip(value, zip(*expected)):
                self._learn_sizes(part, list(arrays_of_it), builder)
        elif not all(hasattr(each, "dtype") for each in expected):
            return
        elif is_computed(value):
            kind = versions.type_of(builder.normalize(value) if builder else value)
            for size, values in zip(versions.sizes_in(kind) or (), zip(*(each.shape for each in expected))):
                if versions.is_size_variable(size):
                    self._sizes.setdefault(size, list(values))
        elif versions.is_size_variable(value):
            self._sizes.setdefault(value, [int(each.item()) for each in expected])

    def _table(self) -> list[str]:
        """List each mended node under the widest key that takes in no node with another means."""
        under = collections.defaultdict(set)
        for site, means in self._sites.items():
            for key in site.keys:
                under[key].add(means)
        lines, listed = [], set()
        for fault in (each for each in self._faults.values() if each.means):
            keys = (
                next((key for key in each.keys[::-1] if len(under[key]) == 1), each.keys[0]) for each in fault.sites
            )
            new = [key for key in dict.fromkeys(keys) if key not in listed]
            comment = " ".join(fault.flaw.sentence.split())  # a name in the model may hold a line break
            lines += [f"# {comment}", *(f"{key!r}: {fault.means}," for key in new)]
            listed.update(new)
        return lines

    def _described(self, fault: _Fault, path: str) -> protocol.Mend:
        site = fault.sites[0]
        words = self._walk.MEANS.get(fault.means, "").format(f"`{site.node.operator}`")
        library = self._walk.OUTSIDE.get(fault.means, "")
        return protocol.Mend(
            site.node.operator, fault.flaw.sentence, words, library, len(fault.sites), site.place, path
        )


def _described(operand: Any) -> str:
    if isinstance(operand, (list, tuple, versions.relax().Tuple)):
        return str(list(map(_described, operand)))
    if is_computed(operand):
        return str(versions.type_of(operand))
    held = versions.constant_array(operand)
    if held is None:
        return str(operand) if type(operand).__module__.startswith(("tvm.", "builtins")) else str(id(operand))
    is_small = math.prod(held.shape) <= _MOST_SHOWN
    return f"constant {held.dtype} {held.shape} {held.numpy().tolist() if is_small else ''}"
