"""Dataclasses as JSON and back. Each value carries its type, since Python 3.9 cannot evaluate our annotations."""

from __future__ import annotations

import dataclasses
import json
from types import ModuleType
from typing import Any


class Wire:
    """Carries the dataclasses that some modules define. A list arrives as a tuple."""

    def __init__(self, *modules: ModuleType) -> None:
        members = [member for module in modules for member in vars(module).values()]
        self._types = {each.__name__: each for each in members if _is_dataclass_type(each)}

    def dumps(self, message: object) -> str:
        return json.dumps(_plain(message))

    def loads(self, text: str | bytes) -> Any:
        return self._typed(json.loads(text))

    def _typed(self, plain: Any) -> Any:
        if isinstance(plain, list):
            return tuple(map(self._typed, plain))
        if not isinstance(plain, dict):
            return plain
        ((name, content),) = plain.items()
        if name == "dict":
            return {self._typed(key): self._typed(item) for key, item in content}
        return self._types[name](**{key: self._typed(item) for key, item in content.items()})


def _is_dataclass_type(member: object) -> bool:
    return isinstance(member, type) and dataclasses.is_dataclass(member)


def _plain(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {"dict": [[_plain(key), _plain(item)] for key, item in value.items()]}
    if dataclasses.is_dataclass(value):
        given = (each.name for each in dataclasses.fields(value) if getattr(value, each.name) is not each.default)
        return {type(value).__name__: {name: _plain(getattr(value, name)) for name in given}}
    return value
