"""Know how to make each pass again. Its name is not enough, so remember the call that made it."""

from __future__ import annotations

import functools
import inspect
import itertools
import sys
import traceback
from typing import Any

from .. import state, versions
from ..audits import trust
from ..models.literals import UnwritableError, call_arguments
from ..patching import wrap


def wrap_factories(module: Any) -> None:
    core = sys.modules.get(f"{module.__name__.partition('.')[0]}.ir.transform") or sys.modules["tvm.ir.transform"]

    def remember(path: str, made: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if isinstance(made, core.Pass) and state.current().job.script:
            state.current().passes.appendleft((made.info, path, args, kwargs))
        return made

    def call(path: str, plain: Any, /, *args: Any, **kwargs: Any) -> Any:
        return remember(path, plain(*args, **kwargs), args, kwargs)

    def construct(path: str, plain: Any, made: Any, /, *args: Any, **kwargs: Any) -> None:
        plain(made, *args, **kwargs)
        remember(path, made, args, kwargs)

    for name, member in list(vars(module).items()):
        path = f"{module.__name__}.{name}"
        if name[0].isupper() and inspect.isfunction(member):
            wrap(module, name, functools.partial(call, path))
        elif inspect.isclass(member) and issubclass(member, core.Pass) and "<locals>" in member.__qualname__:
            wrap(member, "__init__", functools.partial(construct, path))


def note_owner(plain: Any, info: Any, /, *args: Any, **kwargs: Any) -> None:
    """Each of TVM's decorators makes a PassInfo while it has what it decorates in `pass_arg`."""
    plain(info, *args, **kwargs)
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    decorated = next(
        (each.f_locals["pass_arg"] for each in itertools.islice(frames, 4) if "pass_arg" in each.f_locals), None
    )
    if decorated is not None and not trust.is_tvms(decorated):
        state.current().own_passes.appendleft(info)


def source(info: Any) -> str | None:
    """An expression for the pass with this info; None for a pipeline, and where its arguments cannot be written."""
    for known, path, args, kwargs in list(state.current().passes):
        if known.same_as(info):
            try:
                return f"{path}({call_arguments(args, kwargs)})"
            except UnwritableError:
                return None
    return _defined_by_script(info) or _found_by_name(str(info.name))


def is_scripts_own(expression: str) -> bool:
    return "." not in expression.partition("(")[0]


def _defined_by_script(info: Any) -> str | None:
    """Flattening copies the definition of the name that this returns."""
    transform = versions.tvm().transform
    for name, value in list(vars(sys.modules["__main__"]).items()):
        if inspect.isclass(value) and issubclass(value, transform.Pass) and value.__name__ == str(info.name):
            if value.__module__ == "__main__":
                return f"{name}()"
        elif type(value).__name__ != "Sequential" and isinstance(value, transform.Pass) and value.info.same_as(info):
            return name
    return None


def _found_by_name(full_name: str) -> str | None:
    prefix, _, name = full_name.rpartition(".")
    member = versions.member()
    homes = [home for home in member.pass_modules if home.startswith(f"{member.core}.{prefix or 'relax'}.")]
    homes += [home for home in list(sys.modules) if home.startswith(f"{member.root}.") and home.endswith("transform")]
    if not name[:1].isupper():
        return None
    return next((f"{home}.{name}()" for home in homes if hasattr(sys.modules.get(home), name)), None)
