"""A module that the script wrote or built itself."""

from __future__ import annotations

import os
from typing import Any

from .. import events, versions
from . import tvmscript
from .literals import describe


class RelaxModel:
    def __init__(self, module: Any) -> None:
        self.module = module

    def outputs(self, _inputs: list[Any]) -> list[Any]:
        """There is nothing but TVM to compute them with."""
        return []

    def store_values(self, name: str, inputs: list[Any]) -> None:
        """Find each binding's real value by compiling and running it alone, until one fails or crashes."""
        os.environ["TVM_NUM_THREADS"] = "1"
        tvm = versions.tvm()
        module = tvmscript.as_module(self.module)
        function = module[name]
        to_tensor = eval(versions.tensor_function(), {"tvm": tvm})
        known = {p: to_tensor(value) if hasattr(value, "dtype") else value for p, value in zip(function.params, inputs)}
        for block in function.body.blocks:
            for binding in block.bindings:
                known[binding.var] = value = _evaluate(module, name, binding.value, known)
                if hasattr(value, "dtype"):
                    variable = versions.name_of(binding.var)
                    events.report_stored(variable, describe(value, f"relax_{len(known)}"))


def _evaluate(module: Any, entry: str, expression: Any, known: dict[Any, Any]) -> Any:
    tvm = versions.tvm()
    used = [variable for variable in tvm.relax.analysis.all_vars(expression) if variable in known]
    builder = tvm.relax.BlockBuilder(tvm.IRModule({g: f for g, f in module.functions.items() if g.name_hint != entry}))
    with builder.function(entry, used):
        builder.emit_func_output(builder.emit(expression))
    alone = tvm.relax.transform.DeadCodeElimination([entry])(builder.get())
    return tvm.relax.VirtualMachine(tvm.compile(alone, "llvm"), tvm.cpu())[entry](*[known[v] for v in used])
