"""TVM and the compilers that derive from it, each described as data. Adding one is one entry and one sample.

An entry lists the names of all of a member's releases, so a reader must skip those that the installed one lacks.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Spelling:
    """How a member's scripts write IR. Functions are given with the usual alias of their dialect, all else without."""

    tir_functions: tuple[str, ...]  # decorators
    buffers: tuple[str, ...]  # types of a parameter; the first is the one to write
    allocations: tuple[str, ...]  # calls that declare a buffer, and take its shape first
    symbols: tuple[str, ...]  # calls that declare a symbolic size, and take its name first; write the first
    loops: tuple[str, ...]  # over one variable, with the arguments of `range`
    grids: tuple[str, ...]  # loops that take an extent for each of their variables
    launches: tuple[str, ...] = ()  # `with` blocks that take an extent for each of their variables
    relax_functions: tuple[str, ...] = ()  # decorators
    macros: tuple[str, ...] = ("T.macro", "T.inline")  # decorators of TIR that is pasted where it is called


@dataclass(frozen=True)
class OptionHolder:
    """A call that takes a dictionary of pass options."""

    callee: str  # the last part of its name
    keyword: str


@dataclass(frozen=True)
class Jit:
    """The calls that compile a kernel and load it on a device, and how to do only the first half."""

    decorators: tuple[str, ...]  # dotted paths; the first makes a kernel of a function, the others wrap it
    compile: str  # dotted path of the function that takes a PrimFunc
    lower: str  # the same, for the one that needs neither a device nor its compiler
    targets: tuple[str, ...]  # as source: what to try in place of a target that was detected from the device


@dataclass(frozen=True)
class IssueTemplate:
    """The title prefix and the section headings of a bug report. A heading is empty where there is no such section."""

    title_prefix: str
    expected: str
    actual: str
    environment: str
    steps: str
    version: str = ""
    traceback: str = ""
    triage: str = ""
    order: tuple[str, ...] = ()  # the names of the fields above, as the template arranges them


@dataclass(frozen=True)
class Member:
    """One compiler of the family. Modules and functions are given as dotted paths."""

    name: str  # for display
    root: str  # the package that a script imports, and that has `__version__`
    distribution: str
    core: str  # the package that has `IRModule`, `transform.PassContext`, `target.Target` and `ir.BaseFunc`
    instrument: str  # the module that has `pass_instrument`
    build_functions: tuple[str, ...]  # each takes a module or a function first, and a keyword `target`
    pass_modules: tuple[str, ...]  # where pass factories and pipelines live
    verifiers: tuple[str, ...]  # each tells whether the TIR of a module is well formed
    option_holders: tuple[OptionHolder, ...]
    spelling: Spelling
    issue: IssueTemplate
    jit: Jit | None = None
    aliases: tuple[str, ...] = ()  # other names that scripts import the root as
    prints_own_source: bool = True  # otherwise its printed IR is not what its users write, and a result stays source


_PASS_CONTEXT = OptionHolder("PassContext", "config")
_LOOPS = ("serial", "parallel", "vectorized", "unroll", "thread_binding")
_APACHE_ISSUE = IssueTemplate(
    title_prefix="[Bug] ",
    expected="Expected behavior",
    actual="Actual behavior",
    environment="Environment",
    steps="Steps to reproduce",
    triage="Triage",
    order=("expected", "actual", "environment", "steps", "triage"),
)

TVM = Member(
    name="TVM",
    root="tvm",
    distribution="apache-tvm",
    core="tvm",
    instrument="tvm.ir.instrument",
    build_functions=("tvm.compile", "tvm.build", "tvm.relax.build", "tvm.tir.build", "tvm.tirx.build"),
    pass_modules=(
        "tvm.relax.transform",
        "tvm.relax.backend",
        "tvm.tir.transform",
        "tvm.tirx.transform",
        "tvm.s_tir.transform",
        "tvm.dlight",
        "tvm.s_tir.dlight",
    ),
    verifiers=(
        "tvm.s_tir.analysis.verify_well_formed",
        "tvm.tirx.analysis.verify_well_formed",
        "tvm.tir.analysis.verify_well_formed",
    ),
    option_holders=(_PASS_CONTEXT,),
    spelling=Spelling(
        tir_functions=("T.prim_func", "Ts.prim_func", "T.function", "Ts.function", "s_tir.function"),
        buffers=("Buffer", "Tensor"),
        allocations=("alloc_buffer", "sblock_alloc_buffer", "decl_buffer", "alloc_tensor", "sblock_alloc_tensor"),
        symbols=("TypeVar", "dynamic"),
        loops=_LOOPS,
        grids=("grid",),
        relax_functions=("R.function",),
    ),
    issue=_APACHE_ISSUE,
)

TIRX = Member(
    name="TIRx",
    root="tvm_tirx",
    distribution="apache-tvm-tirx",
    core="tvm_tirx",
    instrument="tvm_tirx.ir.transform",
    build_functions=("tvm_tirx.tirx.compile",),
    pass_modules=("tvm_tirx.tirx.transform", "tvm_tirx.backend.cuda.transform"),
    verifiers=("tvm_tirx.tirx.analysis.check_well_formed",),
    option_holders=(_PASS_CONTEXT,),
    spelling=Spelling(
        tir_functions=("T.function", "Tx.function", "tirx.function"),
        buffers=("Tensor",),
        allocations=("alloc_tensor", "decl_tensor", "alloc_local", "alloc_shared"),
        symbols=("dynamic", "TypeVar"),
        loops=_LOOPS,
        grids=("grid",),
    ),
    issue=_APACHE_ISSUE,
)

TILELANG = Member(
    name="TileLang",
    root="tilelang",
    distribution="tilelang",
    core="tvm",  # its own copy, which can be imported only after the root
    instrument="tvm.ir.instrument",
    build_functions=("tilelang.lower", "tilelang.engine.lower", "tilelang.compile"),
    pass_modules=(
        "tilelang.transform",
        "tilelang.cuda.transform",
        "tilelang.cpu.transform",
        "tilelang.metal.transform",
        "tvm.tirx.transform",
        "tvm.s_tir.transform",
    ),
    verifiers=(),
    option_holders=(
        _PASS_CONTEXT,
        OptionHolder("compile", "pass_configs"),
        OptionHolder("jit", "pass_configs"),
    ),
    spelling=Spelling(
        tir_functions=("T.prim_func",),
        buffers=("Tensor", "Buffer", "StridedTensor"),
        allocations=("alloc_fragment", "alloc_shared", "alloc_local", "alloc_buffer", "alloc_reducer", "empty"),
        symbols=("dynamic", "symbolic"),
        loops=(*_LOOPS, "Serial", "Unroll", "Vectorized", "Pipelined"),
        grids=("grid", "Parallel"),
        launches=("Kernel",),
    ),
    issue=IssueTemplate(
        title_prefix="[BUG] ",
        expected="Expected behavior",
        actual="Problem description",
        environment="System information",
        steps="Reproducible example code",
        version="What version of TileLang are you using?",
        traceback="Traceback",
        order=("version", "environment", "actual", "steps", "traceback", "expected"),
    ),
    jit=Jit(
        decorators=("tilelang.jit", "tilelang.autotune"),
        compile="tilelang.compile",
        lower="tilelang.lower",
        targets=("'cuda'", *(f"{{'kind': 'cuda', 'arch': 'sm_{arch}'}}" for arch in ("80", "90a", "100a"))),
    ),
    aliases=("tl",),
    prints_own_source=False,
)

# One that carries or uses another comes before it, so that the first whose root is imported is the one in use.
MEMBERS = (TILELANG, TVM, TIRX)


def in_use(modules: Iterable[str]) -> Member | None:
    """The member that a script works with, given the names of the modules that it has imported."""
    roots = {name.partition(".")[0] for name in modules}
    return next((member for member in MEMBERS if member.root in roots), None)


def of_all(names: Callable[[Member], Iterable[str]]) -> tuple[str, ...]:
    """Some names of every member, each once."""
    return tuple(dict.fromkeys(name for member in MEMBERS for name in names(member)))
