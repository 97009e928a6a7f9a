"""Steps that compile a module."""

from __future__ import annotations

import contextlib
import functools
import sys
import traceback
from typing import Any

from .. import events, state, versions
from ..chains import Link
from ..models.literals import UnwritableError, call_arguments, literal, target_literal
from ..patching import Call, hook
from ..shared import family, record
from . import passes, steps


def install(member: family.Member, _root: Any) -> None:
    for path in member.build_functions:
        home, _, name = path.rpartition(".")
        hook(sys.modules.get(home), name, functools.partial(_build, path))


def follow_pipelines(relax: Any) -> None:
    for name in ("get_pipeline", "get_default_pipeline"):
        hook(relax, name, functools.partial(_pipeline, f"{relax.__name__}.{name}"))


def _pipeline(path: str, call: Call) -> Any:
    made = call()
    with contextlib.suppress(UnwritableError):
        state.current().pipelines.appendleft((made, f"{path}({call_arguments(call.args, call.kwargs)})"))
    return made


def install_in_dynamo(module: Any) -> None:
    """TVM's backend for `torch.compile` holds the function under a name of its own, and tags the module first."""
    if not hasattr(module.relax_build, "__wrapped__"):
        hook(module, "relax_build", functools.partial(_build, "tvm.relax.build"))
    hook(versions.tvm().IRModule, "with_attr", functools.partial(_tag, module.__file__))


def _tag(backend: str, call: Call) -> Any:
    tagged = call()
    source = steps.producer(call[0])
    if source and any(frame.f_code.co_filename == backend for frame, _ in traceback.walk_stack(None)):
        steps.produced(source, tagged)
    return tagged


def _weigh(link: Link, options: dict[str, Any], target: str) -> None:
    """A default build is meant to keep values. One that is given more may not be."""
    relax_pipeline = options.get("relax_pipeline")
    if isinstance(relax_pipeline, (str, versions.tvm().transform.Pass)):
        link.awaits_pipeline = not isinstance(relax_pipeline, str) or relax_pipeline != "default"
    elif relax_pipeline is not None:
        link.doubt = "the build was given a function as its pipeline, which may be meant to change the result"
    if any(callable(options.get(name)) for name in ("tir_pipeline", "pipeline")):
        link.doubt = "the build was given its own TIR pipeline, which may be meant to change the result"
    if "fast-math" in target:
        link.doubt = "the target asks for fast math"


def _build(path: str, call: Call) -> Any:
    given = call.after(0)
    target, written = given.pop("target", None), ""
    options, own_pipeline = {}, False
    for name, value in given.items():
        try:
            options[name] = literal(value)
        except UnwritableError as error:
            if name == "relax_pipeline":
                own_pipeline = True
            else:
                events.degrade(f"writing the build's option {name}", error)
    if target is not None:
        with events.own_work("writing the target"):
            written = target_literal(target)
    if written.startswith("{"):  # 0.21 builds for no dict
        written = f"{versions.member().core}.target.Target({written})"
    named = next((text for made, text in list(state.current().pipelines) if made is given.get("relax_pipeline")), "")
    step = record.Build(function=path, target=written, options=options, own_pipeline=own_pipeline, pipeline=named)
    link = steps.new(step, steps.source_of(call[0]))
    link.module = link.given = versions.snapshot(call[0])
    _weigh(link, given, written)
    passes.trace_default_context()
    with steps.running(link):
        result = passes.traced(call)
    steps.produced(link, result)
    if type(result).__name__.endswith("Executable"):
        steps.produced(link, result.mod)
    return result
