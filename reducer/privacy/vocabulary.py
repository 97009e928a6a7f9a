"""The words that are public: those in the sources of Python, TVM's family, torch, ONNX and the reducer itself."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import subprocess
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

from strategies.shared import family

MASK = "MASKED"  # stands for a private value, in a script and in a message alike
# What joins the parts of a name, a path or a list. Other punctuation is part of a word, as it is in a password.
_SEPARATORS = " _.,:;=/\\()[]{}<>\"'`+-" + "".join(map(chr, range(32)))
WORD = re.compile(f"[^{re.escape(_SEPARATORS)}\ufffd]+")
_TO_SPACES = bytes.maketrans(_SEPARATORS.encode(), b" " * len(_SEPARATORS))
_SHORTEST, _SHORTEST_NUMBER = 4, 6  # a shorter word says nothing
_LONGEST_NAME = 32  # a longer word is not looked for in compiled code, where each search takes a tenth of a second
_CHUNK = 1 << 22

_OF_A_COMPILER = ("**/*.py", "**/libtvm*.so", "**/libtilelang*.so", "../../build/**/libtvm*.so")
_NAMES_IN = {
    **{member.root: _OF_A_COMPILER for member in family.MEMBERS},
    "tvm_ffi": ("**/*.py",),
    "torch": ("_C/*.pyi", "nn/modules/*.py", "nn/functional.py"),
    "onnx": ("*.py", "*.proto", "onnx_cpp2py_export*.so"),
}
_LOCATE = """
import importlib.util, sys
for name in sys.argv[1:]:
    spec = importlib.util.find_spec(name)
    print(spec and spec.origin or "")
"""
_OURS = [Path(__file__).parents[2] / package for package in ("reducer", "strategies")]


class Vocabulary:
    """The public words of one interpreter. Nothing is read until a word is asked for."""

    def __init__(self, python: str) -> None:
        self._python = python
        self._lock = threading.Lock()
        self._is_compiled_in: dict[str, bool] = {}

    @functools.cached_property
    def _packages(self) -> dict[str, Path]:
        found = subprocess.run([self._python, "-c", _LOCATE, *_NAMES_IN], cwd="/", capture_output=True, check=False)
        origins = os.fsdecode(found.stdout).splitlines()[-len(_NAMES_IN) :]
        return {name: Path(origin).parent for name, origin in zip(_NAMES_IN, origins) if origin}

    def is_source(self, file: Path) -> bool:
        """Return whether a file belongs to one of the public packages, and so is none of the user's."""
        return any(map(file.is_relative_to, [*self._packages.values(), *_OURS]))

    @functools.cached_property
    def _files(self) -> list[Path]:
        files = list(Path(os.__file__).parent.glob("*.py"))
        files += [file for folder in _OURS for file in folder.rglob("*.py")]
        for name, folder in self._packages.items():
            files += [file for pattern in _NAMES_IN[name] for file in folder.glob(pattern)]
        return files

    @functools.cached_property
    def _words(self) -> set[bytes]:
        words: set[bytes] = set()
        for chunk in _contents(file for file in self._files if file.suffix != ".so"):
            words.update(chunk.lower().translate(_TO_SPACES).split())
        return words

    def is_public(self, word: str) -> bool:
        if len(word) < (_SHORTEST_NUMBER if word.isdigit() else _SHORTEST) or word.startswith(MASK):
            return True
        with self._lock:
            if os.fsencode(word.lower()) in self._words:
                return True
            if word.isdigit() or not (word.isascii() and word.isalnum()) or len(word) > _LONGEST_NAME:
                return False
            if word not in self._is_compiled_in:
                self._is_compiled_in[word] = self._search_libraries(word.encode())
            return self._is_compiled_in[word]

    def _search_libraries(self, word: bytes) -> bool:
        """Only compiled code has some names, such as those of LLVM's intrinsics."""
        whole = re.compile(rb"%s(?<=[\0 _.:]%s)[\0 _.:]" % (word, word))
        chunks = _contents(file for file in self._files if file.suffix == ".so")
        return any(word in chunk and whole.search(chunk) for chunk in chunks)


def _contents(files: Iterable[Path]) -> Iterator[bytes]:
    for file in files:
        with contextlib.suppress(OSError), file.open("rb") as stream:
            while chunk := stream.read(_CHUNK):
                yield chunk


@functools.cache
def vocabulary_of(python: str) -> Vocabulary:
    return Vocabulary(python)
