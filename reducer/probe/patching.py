"""Wrap a library's functions once it is imported, without importing it ourselves: import order can be the bug."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

from . import events

failures: dict[str, Exception] = {}
wrappers: list[Any] = []
_waiting: dict[str, list[Callable[[Any], None]]] = {}


def when_imported(name: str, install: Callable[[Any], None]) -> None:
    if name in sys.modules:
        _install(install, sys.modules[name])
        return
    _waiting.setdefault(name, []).append(install)
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def _install(install: Callable[[Any], None], module: Any) -> None:
    """A build that we do not know may lack what a hook needs. The script must still import it."""
    try:
        install(module)
    except Exception as error:
        failures[f"the hooks into {module.__name__}"] = error


def wrap(owner: Any, name: str, around: Callable[..., Any]) -> None:
    """Route `owner.name(...)` through `around(original, ...)`, if this version of the library has it."""
    original = getattr(owner, name, None)
    if original is None or (isinstance(owner, type) and not any(name in vars(base) for base in owner.__mro__)):
        return

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return around(original, *args, **kwargs)

    setattr(owner, name, wrapper)
    wrappers.append(wrapper)


class Call:
    """A call that the script has made. However it spelt the arguments, they are here by name and in order."""

    def __init__(self, plain: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.plain, self.args, self.kwargs = plain, args, kwargs
        self.arguments = dict(inspect.signature(plain).bind(*args, **kwargs).arguments)

    def __getitem__(self, position: int) -> Any:
        return list(self.arguments.values())[position]

    def after(self, position: int) -> dict[str, Any]:
        return dict(list(self.arguments.items())[position + 1 :])

    def __call__(self) -> Any:
        return self.plain(*self.args, **self.kwargs)


def hook(owner: Any, name: str, around: Callable[[Call], Any]) -> None:
    """As `wrap`, for the script's own calls only. The hook so takes exactly what its target does."""

    def dispatch(plain: Any, /, *args: Any, **kwargs: Any) -> Any:
        call = None
        if events.is_scripts_call():
            with contextlib.suppress(TypeError):  # the target will refuse these arguments in its own words
                call = Call(plain, args, kwargs)
        return plain(*args, **kwargs) if call is None else around(call)

    wrap(owner, name, dispatch)


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _waiting:
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None and spec.loader is not None:
            spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        name = module.__spec__.name
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for install in _waiting.pop(name, []):
            _install(install, module)


_FINDER = _Finder()
