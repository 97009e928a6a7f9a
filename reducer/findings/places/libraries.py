"""What a compiled library says of its C++ source.

A stripped one keeps the path of each file that has a check. The linker lays out the code file by file, so an address
between two checks of one file is in that file.
"""

from __future__ import annotations

import functools
import itertools
import os
import posixpath
import re
import struct
import weakref
from collections.abc import Iterator
from dataclasses import dataclass

from reducer.judging import frames

_REACH = 1 << 17  # bytes of code on each side of an address, in which a check is looked for
_LOADS_AN_ADDRESS = re.compile(rb"[\x48\x4c]\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](?=(....))", re.S)  # x86-64's lea
_SOURCE = re.compile(r"(?:^|/)((?:src|include)/[\w/.-]+\.(?:cc|h))$")
_SECTION, _SYMBOL = struct.Struct("<IIQQQQIIQQ"), struct.Struct("<IBBHQQ")
_SYMBOL_TABLES, _FUNCTION = (2, 11), 2
_LONGEST_TEXT, _CHUNK = 2000, _SYMBOL.size << 14  # a library is hundreds of megabytes, and is read in pieces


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
    if found is None or re.search(r"3rdparty|tvm[_/-]ffi|/usr/|/llvm/include", path):
        return None
    return posixpath.normpath(found[1])


class Library:
    def __init__(self, path: str) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        head = self._read(0, 0x40)
        (table,), (count,) = struct.unpack_from("<Q", head, 0x28), struct.unpack_from("<H", head, 0x3C)
        headers = _SECTION.iter_unpack(self._read(table, count * _SECTION.size))
        self._sections = [_Section(each[1], *each[3:7]) for each in headers]

    def _read(self, offset: int, size: int) -> bytes:
        return os.pread(self._descriptor, size, offset)

    def _section_at(self, address: int) -> _Section | None:
        return next((each for each in self._sections if 0 < each.address <= address < each.address + each.size), None)

    def _text_at(self, offset: int) -> str:
        return self._read(offset, _LONGEST_TEXT).partition(b"\0")[0].decode(errors="replace")

    @functools.cached_property
    def files(self) -> list[str]:
        found = set()
        for offset in range(0, os.fstat(self._descriptor).st_size, _CHUNK):
            data = self._read(offset, _CHUNK + _LONGEST_TEXT)
            end = data.find(b".cc\0")
            while end >= 0:
                if start := data.rfind(b"\0", 0, end) + 1:  # otherwise it began in the chunk before
                    found.add(in_repository(data[start : end + len(".cc")].decode(errors="replace")))
                end = data.find(b".cc\0", end + 1)
        return sorted(filter(None, found))

    def _checks_near(self, address: int) -> Iterator[tuple[int, str]]:
        """Each instruction that takes the path of a `.cc` file, in order."""
        code = self._section_at(address)
        if code is None:
            return
        offset = max(0, address + code.offset - code.address - _REACH)
        first = offset - code.offset + code.address
        for match in _LOADS_AN_ADDRESS.finditer(self._read(offset, address + _REACH - first)):
            target = first + match.end() + 4 + struct.unpack("<i", match[1])[0]
            section = self._section_at(target)
            path = section and in_repository(self._text_at(target - section.address + section.offset))
            if path and path.endswith(".cc"):
                yield first + match.start(), path

    def file_at(self, address: int) -> str | None:
        checks = list(self._checks_near(address))
        before, after = [path for at, path in checks if at <= address], [path for at, path in checks if at > address]
        return before[-1] if before and after and before[-1] == after[0] else None

    def _functions(self) -> Iterator[tuple[int, int, int]]:
        """The address and the size of each that has a symbol, and where in the file its name is."""
        for table in (each for each in self._sections if each.kind in _SYMBOL_TABLES):
            for done in range(0, table.size, _CHUNK):
                symbols = _SYMBOL.iter_unpack(self._read(table.offset + done, min(_CHUNK, table.size - done)))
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
    """TVM names the file of a pass, a primitive or an analysis after it, or after the words that it begins with."""
    wanted = [word.lower() for word in re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])", name)]

    def likeness(file: str) -> tuple[int, int]:
        stem = file.rpartition("/")[2].removesuffix(".cc")
        if stem.replace("_", "") == "".join(wanted):
            return len(wanted) + 2, 0
        words = stem.split("_")
        if len(words) > 1 and "".join(words) in "".join(wanted):
            return len(words), 1
        return len(list(itertools.takewhile(bool, map(str.__eq__, words, wanted)))), 0

    within = [file for file in files if set(folders) <= set(file.split("/")) and "meta_schedule" not in file]
    best = max(map(likeness, within), default=(0, 0))
    alike = [file for file in within if likeness(file) == best]
    return alike[0] if best[0] > 1 and len(alike) == 1 else None
