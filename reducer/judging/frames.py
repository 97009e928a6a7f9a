"""The few stack frames that say where a failure is, innermost first."""

from __future__ import annotations

import collections
import ctypes
import functools
import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from strategies.shared import family

_ROOTS = tuple(member.root for member in family.MEMBERS)
GENERATED = "<generated code>"  # has no stable address
TOP = 3  # an original and its minimum may share no more than this
_OVERFLOW_DEPTH = 1500
_NATIVE_LINE = re.compile(r"(?:(.*)\((.*?)([+-]0x[0-9a-f]+)?\) ?)?\[0x[0-9a-f]+\]")
_SYSTEM = re.compile(
    r"lib(c|m|mvec|dl|rt|z|ffi|c\+\+|c\+\+abi|stdc\+\+|gcc_s|unwind|pthread|g?omp|[at]san)[.-]|ld-linux"
)
_COMPILER = re.compile(r"lib(tvm(?!_ffi)|tilelang)")
_INTERPRETER = re.compile(r"(lib)?python|core\.(cpython|abi3)")
_DUMPED_FRAME = re.compile(r'\s+File "(.*)", line (\d+|\?+) in (.*)')
_GLUE = ("<frozen ", "<string>")


@dataclass(frozen=True)
class Frame:
    file: str
    line: int
    function: str

    @property
    def is_python(self) -> bool:
        return self.file.endswith(".py") or self.file.startswith(_GLUE)

    @property
    def is_native(self) -> bool:
        """TVMScript's parser adds a frame `<ast>`, whose line is one of the script's and moves as that shrinks."""
        return not self.is_python and not self.file.endswith(".pxi") and not self.file.startswith("<")

    @property
    def in_tvm(self) -> bool:
        return self.package in ("tvm_ffi", *_ROOTS) or bool(re.search(r"tvm_ffi|\.(cc|h)$", self.file))

    @property
    def package(self) -> str:
        """The family's by any folder of that name, since a build from source lies anywhere."""
        folders = self.file.split("/")[:-1]
        if "site-packages" in folders or "dist-packages" in folders:
            return next(iter(re.findall(r"-packages/(\w+)", self.file)[-1:]), "")
        if "/lib/python3" in self.file:  # the standard library, of an environment that may be named `tvm`
            return ""
        return next((name for name in reversed(folders) if name in ("tvm_ffi", *_ROOTS)), "")

    @property
    def place(self) -> str:
        return (
            f"{os.path.basename(self.file)}:{self.line} in {short(self.function)}"
            if self.line
            else short(self.function)
        )


@dataclass(frozen=True)
class Address:
    library: str
    offset: int


def short(function: str) -> str:
    """A C++ name without its return type, template arguments and parameters."""
    count = 1
    name = function.replace("(anonymous namespace)::", "").partition(" [with")[0]
    while count and "::" in name:
        name, count = re.subn(r"<[^<>]*>|\([^()]*\)( const)?", "", name)
    return name.split()[-1] if name.split() else function


@functools.cache
def demangled(symbol: str) -> str:
    try:
        demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    except (OSError, AttributeError):
        return symbol
    demangle.restype = ctypes.c_char_p
    return short((demangle(symbol.encode(), None, None, None) or symbol.encode()).decode())


def native_frames(backtrace: str, scratch: str) -> list[str]:
    """The output of libc's `backtrace_symbols_fd`, as `library+offset` or `library name+offset`."""
    frames: list[str] = []
    for match in filter(None, map(_NATIVE_LINE.fullmatch, backtrace.splitlines())):
        library, symbol, offset = match.groups("")
        if "vdso" in library:  # where the kernel's signal trampoline is; all before it is our handler
            frames = []
        elif not library or library.startswith(os.path.join(scratch, "tmp")):
            frames.append(GENERATED)
        else:
            frames.append(
                f"{os.path.basename(library)}{' ' if symbol else ''}{demangled(symbol) if symbol else ''}{offset}"
            )
    return frames


def addresses(backtrace: str) -> tuple[Address, ...]:
    """The top frames in the libraries of TVM's family. One with a name has no offset, but others give the base."""
    lines = [match for match in map(_NATIVE_LINE.fullmatch, backtrace.splitlines()) if match and match[1]]
    lines = [match for match in lines if _COMPILER.match(os.path.basename(match[1]))]
    absolute = [int(match[0].rpartition("[")[2].rstrip("]"), 16) for match in lines]
    bases = {match[1]: at - int(match[3], 16) for match, at in zip(lines, absolute) if match[3] and not match[2]}
    return tuple(Address(match[1], at - bases[match[1]]) for match, at in zip(lines, absolute) if match[1] in bases)[
        :TOP
    ]


def printed_frames(backtrace: str) -> list[str]:
    """From TVM's own handler, which gets a fault that strikes while its library is still loading."""
    names = re.findall(r'(?m)^  File ".*", line \d+, in (.*)', backtrace)
    return [short(name) for name in names if not name.startswith("0x")]


def repeating(frames: Sequence[str]) -> list[str]:
    """Of a stack overflow, whose top frames vary from run to run: the frames that recur. Otherwise nothing."""
    counts = collections.Counter(frames if len(frames) >= _OVERFLOW_DEPTH else ())
    return sorted(frame for frame, count in counts.items() if count >= 8)


def is_systems(frame: str) -> bool:
    return bool(_SYSTEM.match(frame))


def crash_site(frames: Sequence[str]) -> list[str]:
    """The top frames, past `abort`, `memcpy` and the like, and up to the interpreter or generated code.

    What calls those most often is tvm-ffi's code for any string, array or error, which says as little. Where a script
    has called one itself, through libffi, that one is all that there is to know.
    """
    system = list(itertools.takewhile(is_systems, frames))
    called = list(itertools.takewhile(lambda frame: not frame.startswith("libffi"), system))
    if called and called != system:
        return [called[-1].partition("+")[0] if " " in called[-1] else called[-1]]
    own = list(itertools.takewhile(lambda frame: not _INTERPRETER.match(frame), frames[len(system) :]))
    if system:
        own = list(itertools.dropwhile(lambda frame: frame.startswith("libtvm_ffi") or is_systems(frame), own)) or own
    site = own[:TOP]
    return site[: site.index(GENERATED) + 1] if GENERATED in site else site


def dumped_frames(dump: str) -> list[Frame]:
    """From faulthandler's dump: the thread that is in TVM, the current one for choice."""
    threads = sorted(
        dump.split("\n\n"),
        key=lambda text: (not any(f"/{root}/" in text for root in _ROOTS), "Current thread" not in text),
    )
    matches = filter(None, map(_DUMPED_FRAME.match, next((t for t in threads if "File" in t), "").splitlines()))
    return [Frame(match[1], int(match[2]) if match[2].isdigit() else 0, match[3]) for match in matches]


def library_frames(frames: Sequence[Frame], scratch: str) -> list[Frame]:
    """Those inside the innermost pass and the script's own call. How either was reached is not the bug."""

    def inside(frame: Frame) -> bool:
        applies_pass = frame.function == "__call__" and frame.file.endswith("ir/transform.py")
        return not applies_pass and not frame.file.startswith(scratch)

    kept = itertools.takewhile(inside, frames)
    return [frame for frame in kept if "/reducer/probe/" not in frame.file and not frame.file.startswith(_GLUE)]
