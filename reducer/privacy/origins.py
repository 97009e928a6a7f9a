"""All the values that an input can get, by where they come from."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from reducer.privacy.detector import credentials_in, is_password
from reducer.privacy.literals import Contents, contents_of
from reducer.privacy.masking import Masker
from reducer.privacy.vocabulary import WORD, Vocabulary
from strategies.core.script import Script

_MOST_OF_A_FILE, _MOST_OF_ALL = 8 << 20, 32 << 20  # bytes; what lies beyond is weights or a data set


class Origins:
    """The script's own text, and what lies outside it: arguments, the environment, and the files that its runs read."""

    def __init__(self, script: Path, text: str, arguments: Sequence[str], vocabulary: Vocabulary) -> None:
        self._script, self._text, self._arguments, self._vocabulary = script, text, arguments, vocabulary
        self._files: set[Path] = set()
        self._modules: dict[Path, Contents] = {}

    def add_files(self, paths: Iterable[str | Path]) -> None:
        for path in map(str, paths):
            with contextlib.suppress(ValueError):  # it is no module's bytecode
                path = importlib.util.source_from_cache(path)
            self._files.add(Path(path))

    @functools.cached_property
    def _own(self) -> Contents:
        return contents_of(Script(self._text))

    def private_words(self, text: str, beside: Collection[str] = ()) -> list[str]:
        """Return the words of a text that are neither public nor among `beside`."""
        words = dict.fromkeys(WORD.findall(text))
        return [word for word in words if word not in beside and not self._vocabulary.is_public(word)]

    def masker(self, repro: str = "", needed: Collection[str] = (), files: Iterable[str] = ()) -> Masker:
        """Return the masker for a report that shows `repro`, whose failure is known to need these strings and files.

        The script's other strings are masked, as is every value from outside it, whether it is needed or not.
        """
        shown = contents_of(Script(repro))
        outside, code = self._outside()
        code |= self._own.code | shown.code | set(WORD.findall(" ".join(files)))
        names = {**shown.strings, **{text: name for text, name in self._own.strings.items() if name}}
        credentials = [found for text in needed for found in credentials_in(names.get(text, ""), text)]
        own = [*self._own.strings, *self._own.comments, *shown.strings]
        named = [*((names.get(text, ""), text) for text in needed), *os.environ.items()]
        passwords = [text for name, text in named if is_password(name, text)]
        words = set(WORD.findall(" ".join(needed)))
        return Masker(self._vocabulary.is_public, code, [*outside, *credentials], own, words, passwords)

    def masker_for_the_user(self) -> Masker:
        """Return the masker for the terminal, which shows the script's own strings, but for its credentials."""
        return self.masker(needed=self._own.strings)

    def _outside(self) -> tuple[list[str], set[str]]:
        """Return the values, and the words of the code in the user's other modules."""
        values = [*self._arguments, *os.environ.values()]  # a library reads variables that the script never names
        code: set[str] = set()
        room = _MOST_OF_ALL
        for file in self._users_files():
            with contextlib.suppress(OSError), file.open("rb") as stream:
                data = stream.read(min(room, _MOST_OF_A_FILE))
                room -= len(data)
                text = data.decode(errors="replace")
                if module := self._as_module(file, text):
                    values += [*module.strings, *module.comments]
                    code |= module.code
                else:
                    values += text.splitlines()
        return values, code

    def _users_files(self) -> list[Path]:
        """Return the smallest first, since a file of settings is small."""
        sizes = {}
        for file in self._files.copy():
            with contextlib.suppress(OSError):  # a run that is under way may remove its files at any moment
                if file.is_file() and not self._vocabulary.is_source(file) and file.resolve() != self._script.resolve():
                    sizes[file] = file.stat().st_size
        return sorted(sizes, key=sizes.__getitem__)

    def _as_module(self, file: Path, text: str) -> Contents | None:
        if file.suffix == ".py" and file not in self._modules:
            with contextlib.suppress(SyntaxError, ValueError, RecursionError):
                self._modules[file] = contents_of(Script(text))
        return self._modules.get(file)
