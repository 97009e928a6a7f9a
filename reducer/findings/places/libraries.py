"""What a compiled library says of its C++ source.

A stripped one keeps the path of each file that has a check. The linker lays out the code file by file, so an address
between two checks of one file is in that file.
"""

from __future__ import annotations

import functools
import mmap
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass

from reducer.judging import frames

_REACH = 1 << 17  # bytes of code on each side of an address, in which a check is looked for
_LOADS_AN_ADDRESS = re.compile(rb"[\x48\x4c]\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](?=(....))", re.S)  # x86-64's lea
_SOURCE = re.compile(r"(?:^|/)((?:src|include)/[\w/.-]+\.(?:cc|h))$")
_SECTION, _SYMBOL = struct.Struct("<IIQQQQIIQQ"), struct.Struct("<IBBHQQ")
_SYMBOL_TABLES, _FUNCTION = (2, 11), 2


@dataclass(frozen=True)
class _Section:
    kind: int
    address: int
    offset: int
    size: int
    link: int


def in_repository(path: str) -> str | None:
    """For a path on the machine that built the library. None for code of another project's."""
    found = _SOURCE.search(path)
    return found[1] if found and not re.search(r"3rdparty|tvm[_/-]ffi|/usr/|/llvm/include", path) else None


class Library:
    def __init__(self, path: str) -> None:
        with open(path, "rb") as file:
            self._data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        (table,), (count,) = struct.unpack_from("<Q", self._data, 0x28), struct.unpack_from("<H", self._data, 0x3C)
        headers = (_SECTION.unpack_from(self._data, table + index * _SECTION.size) for index in range(count))
        self._sections = [_Section(each[1], *each[3:7]) for each in headers]

    def _section_at(self, address: int) -> _Section | None:
        return next((each for each in self._sections if 0 < each.address <= address < each.address + each.size), None)

    def _text_at(self, offset: int) -> str:
        return self._data[offset : offset + 2000].partition(b"\0")[0].decode(errors="replace")

    @functools.cached_property
    def files(self) -> list[str]:
        found, end = set(), self._data.find(b".cc\0")
        while end >= 0:
            found.add(in_repository(self._text_at(self._data.rfind(b"\0", 0, end) + 1)))
            end = self._data.find(b".cc\0", end + 1)
        return sorted(filter(None, found))

    def _checks_near(self, address: int) -> Iterator[tuple[int, str]]:
        """Each instruction that takes the path of a `.cc` file, in order."""
        code = self._section_at(address)
        if code is None:
            return
        shift = code.offset - code.address
        for match in _LOADS_AN_ADDRESS.finditer(self._data, address + shift - _REACH, address + shift + _REACH):
            target = match.end() + 4 - shift + struct.unpack("<i", match[1])[0]
            section = self._section_at(target)
            path = section and in_repository(self._text_at(target - section.address + section.offset))
            if path and path.endswith(".cc"):
                yield match.start() - shift, path

    def file_at(self, address: int) -> str | None:
        checks = list(self._checks_near(address))
        before, after = [path for at, path in checks if at <= address], [path for at, path in checks if at > address]
        return before[-1] if before and after and before[-1] == after[0] else None

    def _functions(self) -> Iterator[tuple[int, int, int]]:
        """The address and the size of each that has a symbol, and where in the file its name is."""
        for table in (each for each in self._sections if each.kind in _SYMBOL_TABLES):
            symbols = _SYMBOL.iter_unpack(self._data[table.offset : table.offset + table.size])
            for name, kind, _, _, start, size in symbols:
                if kind & 0xF == _FUNCTION and start:
                    yield start, size, self._sections[table.link].offset + name

    def function_at(self, address: int) -> str | None:
        names = (name for start, size, name in self._functions() if start <= address < start + size)
        return next((frames.demangled(self._text_at(name)) for name in names), None)

    def definitions(self, name: str) -> Iterator[tuple[str, str]]:
        """The file and the name of each function that C++ calls as Python does this one: `FindRoot` for `find_root`."""
        wanted = name.replace("_", "").lower()
        for start, _, at in self._functions():
            symbol = self._text_at(at)
            if f"{len(wanted)}{wanted}e" in symbol.lower() and (file := self.file_at(start)):
                yield file, frames.demangled(symbol)


def named_after(name: str, files: list[str], folders: list[str]) -> str | None:
    """TVM names the file of a pass, a primitive or an analysis after it, or after the part that several share."""
    wanted = name.replace("_", "").lower()
    within = [file for file in files if set(folders) <= set(file.split("/")) and "meta_schedule" not in file]
    stems = {file: file.rpartition("/")[2].removesuffix(".cc") for file in within}
    same = [file for file, stem in stems.items() if stem.replace("_", "") == wanted]
    shared = [file for file, stem in stems.items() if "_" in stem and stem.replace("_", "") in wanted]
    return next(iter(same or sorted(shared, key=lambda file: -len(stems[file]))), None)
