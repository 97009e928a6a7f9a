"""Walk protobuf's wire format without copying what is skipped.

The reducer's own process has no onnx, which belongs to the interpreter under test, and must not hold the weights.
"""

from __future__ import annotations

import mmap
from pathlib import Path

_VARINT, _BYTES = 0, 2
_FIXED_WIDTHS = {1: 8, 5: 4}


class DecodeError(ValueError):
    """The bytes are not a message of the expected kind."""


class Message:
    """The fields of one message, by number. A nested message is parsed only when it is asked for."""

    def __init__(self, data: memoryview) -> None:
        self._fields: dict[int, list[int | memoryview]] = {}
        position = 0
        while position < len(data):
            key, position = _varint(data, position)
            number, encoding = divmod(key, 8)
            value: int | memoryview
            if encoding == _VARINT:
                value, position = _varint(data, position)
            elif encoding == _BYTES:
                length, position = _varint(data, position)
                value, position = data[position : position + length], position + length
                if length < 0 or position > len(data):
                    raise DecodeError("the file is cut short, or is not ONNX")
            elif encoding in _FIXED_WIDTHS:
                position += _FIXED_WIDTHS[encoding]
                continue
            else:
                raise DecodeError("the file is damaged, or is not ONNX")
            self._fields.setdefault(number, []).append(value)

    @classmethod
    def from_file(cls, path: Path) -> Message:
        if not path.stat().st_size:
            raise DecodeError("the file is empty")
        with path.open("rb") as file:
            return cls(memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))

    def has(self, number: int) -> bool:
        return number in self._fields

    def messages(self, number: int) -> list[Message]:
        return [Message(value) for value in self._spans(number)]

    def message(self, number: int) -> Message:
        """Empty where the field is absent."""
        spans = self._spans(number)
        return Message(spans[-1] if spans else memoryview(b""))

    def strings(self, number: int) -> list[str]:
        return [str(value, "utf-8", "replace") for value in self._spans(number)]

    def string(self, number: int) -> str:
        return "".join(self.strings(number)[-1:])

    def integers(self, number: int) -> list[int]:
        """Packed or not."""
        found = []
        for value in self._fields.get(number, []):
            if isinstance(value, int):
                found.append(value)
                continue
            position = 0
            while position < len(value):
                integer, position = _varint(value, position)
                found.append(integer)
        return found

    def integer(self, number: int) -> int:
        integers = self.integers(number)
        return integers[-1] if integers else 0

    def _spans(self, number: int) -> list[memoryview]:
        return [value for value in self._fields.get(number, []) if isinstance(value, memoryview)]


def _varint(data: memoryview, start: int) -> tuple[int, int]:
    """A signed 64-bit integer, and the position after it."""
    value = 0
    for count, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << (7 * count)
        if byte < 0x80:
            return value - (1 << 64) if value >> 63 else value, start + count + 1
    raise DecodeError("the file is cut short, or is not ONNX")
