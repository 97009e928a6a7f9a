"""The passes that TVM lets its users turn off: those that a build runs under one option, and not under another."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

from .. import events, protocol, versions

_LEVELS = (0, 3)


def report(name: str) -> None:
    """Emit an event if some option decides whether a build runs this pass."""
    keys = map(str, versions.tvm().transform.PassContext.list_configs().keys())
    settings: list[dict[str, Any]] = [{"opt_level": level} for level in _LEVELS]
    settings += [{"config": {key: value}} for key in keys for value in (False, True)]
    answers = set()
    for names in filter(None, map(_passes_under, settings)):
        answers.add(name.rpartition(".")[2] in names)
        if answers == {True, False}:
            events.emit(protocol.Switchable())
            return


def _passes_under(options: dict[str, Any]) -> set[str]:
    """Return the passes of a build of an empty kernel. There are none where it fails, as for a key that is no flag."""
    tvm, tir, names = versions.tvm(), versions.tir(), set()

    class Listing:
        def run_before_pass(self, _module: Any, info: Any) -> None:
            names.add(str(info.name).rpartition(".")[2])

    listing = sys.modules[versions.member().instrument].pass_instrument(Listing)()
    with contextlib.suppress(Exception):  # TVM has errors of several types for an option that it refuses
        with tvm.transform.PassContext(instruments=[listing], **options):
            kernel = tir.PrimFunc([], tir.Evaluate(0)).with_attr("global_symbol", "main")
            versions.resolve(versions.member().build_functions[0])(kernel, target="llvm")
        return names
    return set()
