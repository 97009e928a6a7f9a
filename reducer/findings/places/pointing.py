"""Turn what the runs point to, such as an operator, a pass or a frame, into places."""

from __future__ import annotations

import contextlib
import functools
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from reducer.experiments.traces import Traces
from reducer.findings.places import libraries, python_source, ranking
from reducer.findings.places.libraries import Library
from reducer.findings.places.ranking import Suspect
from reducer.judging import frames, messages
from reducer.judging.outcome import Outcome
from reducer.judging.sighting import Sighting
from reducer.probe.protocol import Covered, HandedOver, Loaded, Work
from reducer.result import SourcePlace

_SHARED = 4  # callers, from which on a function on the stack is a mere helper
_MOST_PER_WORK, _LEAST_SHARE = 2, 0.2  # functions; of the best score, below which one is not named


@dataclass(frozen=True)
class Pointer:
    outcome: Outcome  # a run of the repro
    failure: Sighting  # as it shows there
    traces: Traces | None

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

    def suspects(self, work: Work) -> list[Suspect]:
        return ranking.suspects(self.traces, work) if self.traces else []

    def of_suspects(self, suspects: list[Suspect], why: str) -> Iterator[SourcePlace]:
        best = [each for each in suspects if not each.only_calls_cpp][:_MOST_PER_WORK]
        for each in (each for each in best if each.score >= best[0].score * _LEAST_SHARE):
            count = len(each.own_lines)
            lines = f"{count} of its lines run" if count > 1 else "One of its lines runs"
            more = f" {lines} for the repro and for no passing neighbour." if count else ""
            yield python_source.place(each.function.file, each.line, self._packages, why + more)

    def work(self, work: Work, why: str) -> Iterator[SourcePlace]:
        return self.of_suspects(self.suspects(work), why)

    def kernel(self, operator: str, why: str) -> Iterator[SourcePlace]:
        """TOPI comes first where the legalization has only handed it the operator, with all its attributes."""
        suspects = self.suspects(Work("legalization", operator))
        topi = [each for each in suspects if "/topi/" in each.function.file and not each.only_calls_cpp]
        own = [each for each in suspects if "/topi/" not in each.function.file]
        own = [each for each in own if _computes(each)] or own
        calls = {each for each in self.outcome.all(HandedOver) if each.operator == operator}
        withheld = sorted({name for each in calls for name in each.withheld})
        if withheld and len(calls) == 1:
            lacks = f" Its legalization does not hand TOPI the value of `{withheld[0]}`."
            yield from self.of_suspects(own[:1], why + lacks)
        elif len(calls) == 1 and not any(map(_computes, own)):
            yield from self.of_suspects(topi, f"{why} Its legalization hands it to TOPI with all its attributes.")
        yield from self.of_suspects(own[:1], why)
        yield from self.of_suspects(topi, why)

    def python_stack(self, is_anywhere: bool = False) -> Iterator[SourcePlace]:
        """Only the frames of the work that failed: those further out merely dispatch to it."""
        ours = [each for each in self.failure.stack if python_source.in_repository(each.file, self._packages)]
        stack = [each for each in ours if each.is_python and (is_anywhere or ranking.DECIDES.search(each.file))]
        work = self.traces.failing.interrupted if self.traces else None
        if work and work.kind != "call" and self.failure.kind == "exception":
            ran = {
                (event.file, line) for event in self.outcome.all(Covered) if event.work == work for line in event.lines
            }
            stack = [each for each in stack if (each.file, each.line) in ran]
        else:
            stack = stack[:1]
        if self.failure.operator and not (work and work.kind == "converter"):  # the loop over the nodes has failed
            stack = [each for each in stack if each is self.failure.stack[0]]
        for frame in sorted(stack, key=_is_helper):
            is_innermost = frame is self.failure.stack[0]
            why = "The failure arises on this line." if is_innermost else "The failure arises in a call on this line."
            yield python_source.place(frame.file, frame.line, self._packages, why)

    def check(self) -> Iterator[SourcePlace]:
        """The check in C++ that failed, and its caller where that has a line too."""
        native = [each for each in self.failure.stack if each.is_native and each.line]
        for frame in native[:2]:
            if file := libraries.in_repository(frame.file):
                is_check = frame is native[0]
                why = "The check on this line fails." if is_check else "It calls the check that fails."
                yield SourcePlace(file, frames.short(frame.function), frame.line, why, self._excerpt(file, frame.line))

    def quoted_callers(self) -> Iterator[SourcePlace]:
        """Of a schedule primitive, in the traceback that an error quotes."""
        functions = [frames.short(each) for each in messages.quoted_functions(self.failure.message)]
        within = [index for index, function in enumerate(functions) if "ScheduleNode::" in function]
        for function in functions[within[-1] + 1 :][:_MOST_PER_WORK] if within else []:
            yield SourcePlace(None, function, None, "It asks for the primitive that refuses.")

    def _excerpt(self, file: str, line: int) -> str:
        """A build from source has its C++ beside `python/`."""
        trees = [package.parent.parent for package in self._packages if package.parent.name == "python"]
        return next((python_source.excerpt(str(tree / file), line) for tree in trees), "")

    def crash(self) -> Iterator[SourcePlace]:
        for index, address in enumerate(self.failure.addresses):
            if library := self._libraries.get(address.library):
                file, function = library.file_at(address.offset), library.function_at(address.offset)
                where = "The crash is" if not index else "A caller of the code that crashes is"
                if file:
                    yield SourcePlace(file, function, None, f"{where} between two checks of this file in the library.")
                elif function and function.startswith("tvm::") and not re.search("ffi::|Functor", function):
                    yield SourcePlace(None, function, None, f"{where} in this function.")

    def _definitions(self, name: str) -> Iterator[tuple[str, str]]:
        """Not of a pass: its function only makes it, and comes before the first check of its file."""
        if name.islower():
            for library in self._libraries.values():
                yield from library.definitions(name)

    def makers(self, operator: str, why: str) -> Iterator[SourcePlace]:
        """The converters that have emitted this operator of Relax."""
        for event in self.outcome.all(Covered):
            if event.work.kind == "converter" and "/relax/op/" in event.file:
                function = python_source.function_at(event.file, event.lines[0])
                if function and function.name == operator:
                    yield from self.work(event.work, f"It converts `{event.work.name}`, and emits `{operator}`. {why}")

    def named(self, name: str, folders: list[str], why: str) -> Iterator[SourcePlace]:
        for file, function in self._definitions(name):
            if set(folders) <= set(file.split("/")):
                yield SourcePlace(file, function, None, f"{why} This function of the library is named after it.")
                return
        if alike := libraries.named_after(name, self._files, folders):
            yield SourcePlace(alike, None, None, f"{why} This file of the library is named after it.")

    def of_pass(self, name: str, why: str, sources: list[str]) -> Iterator[SourcePlace]:
        """`sources` are expressions for passes, from which the package of this one is told."""
        if self.traces and (rules := self.traces.failing.works("rule")) and "Schedule" in name:
            for rule in self.traces.failing.ended("rule", "done")[::-1][:2] or rules[-1:]:
                yield from self.work(rule, f"{why} {_of_rule(self.traces, rule)}")
            return
        in_python = list(self.work(Work("pass", name), why))
        yield from in_python
        bare = name.rpartition(".")[2]
        homes = [match[1] for each in sources if (match := re.match(rf"\w+\.(\w+)\.[\w.]*{bare}\(", each))]
        if not in_python:
            yield from self.named(bare, homes[:1] or name.split(".")[:-1], why)

    def code_generator(self, target: str, why: str) -> Iterator[SourcePlace]:
        kind = re.search(r"\w+", target.removeprefix("{'kind':").replace("tvm.target.Target", ""))
        for file in self._files:
            if kind and file.endswith(f"/codegen_{kind[0]}.cc"):
                yield SourcePlace(file, None, None, f"{why} This is the code generator for `{kind[0]}`.")

    def direct_calls(self, why: str) -> Iterator[SourcePlace]:
        """The functions of TVM's that the script calls itself, the last first, where C++ has a file for one."""
        entries = [each for each in self.outcome.all(Covered) if each.work.kind == "call" and not each.depth]
        for event in reversed(entries):
            parts = (python_source.in_repository(event.file, self._packages) or "").split("/")
            said = f"{why} The script calls `{event.work.name}`."
            if ranking.DECIDES.search(event.file):
                yield from self.work(event.work, said)
            elif "_" in event.work.name.strip("_") and len(parts) > 3 and "script" not in parts:
                yield from self.named(event.work.name, parts[2:3], said)


def _computes(legalization: Suspect) -> bool:
    return bool(re.search(r"te\.compute|te\.extern|(?<!^)\bdef te_|topi\.\w+\(", legalization.function.text))


def _is_helper(frame: frames.Frame) -> bool:
    function = python_source.function_at(frame.file, frame.line)
    return function is None or function.callers >= _SHARED or frame.file.endswith(("utils.py", "common.py"))


def _of_rule(traces: Traces, rule: Work) -> str:
    if rule in traces.failing.ended("rule", "done"):
        return f"The rule `{rule.name}` made the schedule."
    return f"`{rule.name}` is the last rule that is tried, and gives no schedule."
