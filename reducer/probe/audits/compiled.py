"""The compiled functions of a script, to be run again by us."""

from __future__ import annotations

import dataclasses
import functools
import sys
from dataclasses import dataclass
from typing import Any

from .. import arrays, state, versions
from ..chains import Execution, Link
from ..models import signatures, tvmscript
from ..models.literals import as_array, leaves
from ..shared import record, values

_SOME_SIZE = 4


@dataclass
class Compiled:
    """A function, and a run of it. The run has no outputs where we have made up its inputs."""

    execution: Execution
    holder: Any  # an executable or a runtime module

    @property
    def build(self) -> Link | None:
        return next((link for link in self.execution.link.chain() if isinstance(link.step, record.Build)), None)

    @functools.cached_property
    def _function(self) -> Any:
        holder, execution = self.holder, self.execution
        if not execution.in_place and type(holder).__name__.endswith("Executable"):
            holder = versions.relax().VirtualMachine(holder, versions.tvm().cpu())
        return (
            holder if execution.in_place and execution.function in versions.ENTRY_NAMES else holder[execution.function]
        )

    def run(self, inputs: list[Any]) -> list[Any]:
        named = getattr(self.execution.link.step, "device", "") or "tvm.cpu()"
        device, make = versions.resolve(named.removesuffix("()"))(), versions.resolve(versions.tensor_function())
        tensors = arrays.with_each(inputs, lambda each: make(each, device))
        result = self._function(*tensors)
        return [as_array(leaf).copy() for leaf in leaves(tensors if self.execution.in_place else result)]


def builds() -> list[Link]:
    return list(dict.fromkeys(link for _, _, link in state.current().products if isinstance(link.step, record.Build)))


def functions(with_unused: bool) -> list[Compiled]:
    """Return the first run of each function. `with_unused` adds a run of each other build that can run here."""
    known = state.current()
    holders = {link: thing for thing, _, link in known.products}
    first: dict[tuple[Link, str], Compiled] = {}
    for execution in (each for each in known.executions.all if not each.timed):
        source = execution.link.source
        if source is not None and source in holders:
            first.setdefault((source, execution.function), Compiled(execution, holders[source]))
    found = list(first.values())
    if with_unused:
        used = {each.build for each in found}
        for build in builds():
            if build not in used and _runs_here(build.step) and (made_up := _made_up(build)):
                found.append(Compiled(made_up, holders[build]))
    return found


def _runs_here(step: record.Step) -> bool:
    if not isinstance(step, record.Build):
        return False
    target = versions.tvm().target.Target
    written = step.target or step.scope or "'llvm'"
    own_triple = str(target("llvm").attrs.get("mtriple", ""))
    return "'llvm" in written and "'host'" not in written and ("mtriple" not in written or own_triple in written)


def _made_up(build: Link) -> Execution | None:
    defined = tvmscript.as_module(build.module).functions
    kinds = {each.name_hint: type(function).__name__ for each, function in defined.items()}
    entries = [name for name, kind in kinds.items() if kind != "PrimFunc"] or list(kinds)
    name = "main" if "main" in entries else next(iter(entries), "")
    declared = signatures.of_function(build.module, name) if name else [values.Value()]
    if not all(each.is_tensor for each in declared):
        return None
    link = dataclasses.replace(build, step=record.Run(), source=build)
    return Execution(link, name, kinds[name] == "PrimFunc", timed=False, inputs=list(map(_ones, declared)))


def _ones(value: values.Value) -> Any:
    shape = [_SOME_SIZE if signatures.is_dynamic(size) else size for size in value.shape or ()]
    return sys.modules["numpy"].ones(shape, value.dtype)
