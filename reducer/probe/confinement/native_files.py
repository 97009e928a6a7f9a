"""The functions of TVM and torch that hand a path to native code, which the redirection of Python's calls misses."""

from __future__ import annotations

import functools
import operator
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from ..patching import when_imported, wrap
from .calls import Vetting

Translate = Callable[[Any, str], Any]


@dataclass(frozen=True)
class _Function:
    module: str
    name: str  # within the module
    use: Literal["content", "read", ""]  # of its path, as `redirection` names it; empty where it cannot be redirected
    position: int = 0
    keywords: tuple[str, ...] = ("path", "file_name", "f")


_DATABASE = ("path_workload", "path_tuning_record", "work_dir")
_FUNCTIONS = (
    *(_Function("tvm.runtime", f"Module.{name}", "content", 1) for name in ("export_library", "write_to_file", "save")),
    _Function("tvm.runtime", "save_param_dict_to_file", "content", 1),
    *(_Function("tvm.runtime", name, "read") for name in ("load_module", "load_param_dict_from_file")),
    _Function("tvm.meta_schedule.database", "JSONDatabase.__init__", "", 1, _DATABASE),
    _Function("tvm.s_tir.meta_schedule.database", "JSONDatabase.__init__", "", 1, _DATABASE),
    _Function("torch", "save", "content", 1),
    _Function("torch.export", "save", "content", 1),
)


def install(translate: Translate, vetting: Vetting) -> None:
    def hook(function: _Function, module: Any) -> None:
        holder, _, name = function.name.rpartition(".")
        owner = operator.attrgetter(holder)(module) if holder else module
        wrap(owner, name, functools.partial(_call, function, translate, vetting))

    for function in _FUNCTIONS:
        when_imported(function.module, functools.partial(hook, function))


def _call(function: _Function, translate: Translate, vetting: Vetting, plain: Any, /, *args: Any, **kwargs: Any) -> Any:
    def sent(path: Any) -> Any:
        if not isinstance(path, (str, os.PathLike)):
            return path
        if not function.use:
            vetting.vet([function.name, path])
        return translate(path, function.use)

    positional = [sent(each) if index == function.position else each for index, each in enumerate(args)]
    return plain(*positional, **{key: sent(each) if key in function.keywords else each for key, each in kwargs.items()})
