"""Turn what the runs point to, such as an operator, a pass or a frame, into places."""

from __future__ import annotations

import contextlib
import functools
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from reducer.experiments.traces import Traces
from reducer.findings.places import libraries, python_source, ranking
from reducer.findings.places.libraries import Library
from reducer.judging import frames, messages
from reducer.judging.outcome import Outcome
from reducer.judging.sighting import Sighting
from reducer.probe.protocol import Covered, Loaded, Work
from reducer.result import SourcePlace
from strategies.shared import record

_MOST_IN_PYTHON = 3  # functions
_SHARED = re.compile(r"^tvm::Object(Visitor|Mutator)::")
_RAISES = re.compile(r"(?i)ffi|traceback|log(fatal|message)|error")


@dataclass(frozen=True)
class Pointer:
    outcome: Outcome  # a run of the repro
    failure: Sighting  # as it shows there
    traces: Traces | None
    inspected: Outcome  # a run that has recorded its passes

    @property
    def interrupted(self) -> Work | None:
        return self.traces.failing.interrupted if self.traces and not self.failure.is_unjudged else None

    @functools.cached_property
    def _packages(self) -> list[Path]:
        return [Path(event.path) for event in self.outcome.all(Loaded)]

    @functools.cached_property
    def _libraries(self) -> dict[str, Library]:
        paths = {path for event in self.outcome.all(Loaded) for path in event.libraries}
        found = {}
        for path in sorted(paths | {each.library for each in self.failure.addresses}):
            with contextlib.suppress(OSError, ValueError, struct.error):  # then it points to nothing
                found[path] = Library(path)
        return found

    @functools.cached_property
    def _files(self) -> list[str]:
        return [file for library in self._libraries.values() for file in library.files]

    def python(self, works: list[Work], is_failing: bool) -> Iterator[SourcePlace]:
        """Yield the likeliest functions that these pieces of work ran. `is_failing` if the failure is within them."""
        stack = list(self.failure.stack) if is_failing else []
        if self.traces is None:
            for frame in [each for each in stack if each.is_python and ranking.DECIDES.search(each.file)][:1]:
                yield python_source.place(frame.file, frame.line, self._packages, "The failure arises on this line.")
            return
        for each in ranking.ranked(self.traces, works, stack)[:_MOST_IN_PYTHON]:
            place = python_source.place(each.function.file, each.line or each.function.first, self._packages, each.why)
            yield place if each.line else replace(place, line=None, excerpt="")

    def native(self) -> Iterator[SourcePlace]:
        yield from self._check()
        yield from self._crash()
        quoted = [each for each in messages.quoted_functions(self.failure.message) if not _RAISES.search(each)]
        for function in quoted[:2]:
            yield SourcePlace(None, frames.short(function), None, "It is in the traceback that the error quotes.")

    def _check(self) -> Iterator[SourcePlace]:
        """The check in C++ that failed, and its caller where that has a line too."""
        native = [each for each in self.failure.stack if each.is_native and each.line]
        for frame in native[:2]:
            if file := libraries.in_repository(frame.file):
                is_check = frame is native[0]
                why = "The check on this line fails." if is_check else "It calls the check that fails."
                yield SourcePlace(file, frames.short(frame.function), frame.line, why, self._excerpt(file, frame.line))

    def _excerpt(self, file: str, line: int) -> str:
        """A build from source has its C++ beside `python/`."""
        trees = [package.parent.parent for package in self._packages if package.parent.name == "python"]
        return next((python_source.excerpt(str(tree / file), line) for tree in trees), "")

    def _crash(self) -> Iterator[SourcePlace]:
        for index, address in enumerate(self.failure.addresses):
            if library := self._libraries.get(address.library):
                file, function = library.file_at(address.offset), library.function_at(address.offset)
                where = "The crash is" if not index else "A caller of the code that crashes is"
                if function and _SHARED.search(function):  # the linker has kept it in any one of the files that use it
                    continue
                if file:
                    yield SourcePlace(file, function, None, f"{where} between two checks of this file in the library.")
                elif function and function.startswith("tvm::") and not re.search("ffi::|Functor", function):
                    yield SourcePlace(None, function, None, f"{where} in this function.")

    def _definitions(self, name: str) -> Iterator[tuple[str, str]]:
        """Not of a pass: its function only makes it, and comes before the first check of its file."""
        if name.islower():
            for library in self._libraries.values():
                yield from library.definitions(name)

    def source_of(self, work: Work | None) -> Iterator[SourcePlace]:
        """Yield the C++ of a step, which only its name leads to. With no step, take the script's own calls."""
        if work is None or work.kind == "call":
            yield from self._of_calls(work)
        elif work.kind == "primitive":
            yield from self._named(work.name, ["schedule"])
        elif work.kind == "pass":
            *namespace, bare = work.name.split(".")
            sources = (each for passes in self.inspected.record.passes.values() for each in passes)
            homes = [match[1] for each in sources if (match := re.match(rf"\w+\.(\w+)\.[\w.]*{bare}\(", each))]
            yield from self._named(bare, homes[:1] or namespace)
        elif work.name == "codegen":
            builds = [step for step in self.outcome.record.steps.values() if isinstance(step, record.Build)]
            words = re.findall(r"\w+", builds[-1].target or builds[-1].scope) if builds else []
            for file in self._files:
                if file.rpartition("/codegen_")[2].removesuffix(".cc") in words:
                    yield SourcePlace(file, None, None, "It is the code generator for the target of the build.")

    def _named(self, name: str, folders: list[str]) -> Iterator[SourcePlace]:
        for file, function in self._definitions(name):
            if set(folders) <= set(file.split("/")):
                yield SourcePlace(file, function, None, f"This is a guess, from the likeness of its name to `{name}`.")
                return
        if alike := libraries.named_after(name, self._files, folders):
            yield SourcePlace(alike, None, None, f"This is a guess, from the likeness of its name to `{name}`.")

    def _of_calls(self, work: Work | None) -> Iterator[SourcePlace]:
        entries = [each for each in self.outcome.all(Covered) if each.work.kind == "call" and not each.depth]
        for event in reversed(entries):
            parts = (python_source.in_repository(event.file, self._packages) or "").split("/")
            if work not in (None, event.work) or len(parts) <= 3 or "script" in parts:
                continue
            if ranking.DECIDES.search(event.file):
                yield from self.python([event.work], is_failing=False)
            elif "_" in event.work.name.strip("_"):
                yield from self._named(event.work.name, parts[2:3])
