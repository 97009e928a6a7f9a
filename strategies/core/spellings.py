"""The names by which strategies recognise IR, gathered from every member of the family."""

from __future__ import annotations

from strategies.shared import family


def _endings(paths: tuple[str, ...]) -> frozenset[str]:
    """The last two names of each dotted path, under each name that its package is imported as."""
    endings = {".".join(path.split(".")[-2:]) for path in paths}
    for member in family.MEMBERS:
        own = [ending.partition(".")[2] for ending in endings if ending.startswith(f"{member.root}.")]
        endings.update(f"{alias}.{name}" for alias in member.aliases for name in own)
    return frozenset(endings)


def _last(paths: tuple[str, ...]) -> frozenset[str]:
    return frozenset(path.rpartition(".")[2] for path in paths)


ROOTS = frozenset(family.of_all(lambda member: (member.root, member.core)))
TIR_FUNCTIONS = frozenset(family.of_all(lambda member: member.spelling.tir_functions))
RELAX_FUNCTION_NAMES = _last(family.of_all(lambda member: member.spelling.relax_functions))
# These mean TIR whatever their dialect is imported as. `function` does not: Relax has one too.
TIR_FUNCTION_NAMES = _last(tuple(TIR_FUNCTIONS)) - RELAX_FUNCTION_NAMES
MACROS = frozenset(family.of_all(lambda member: member.spelling.macros))
TIR_DIALECTS = frozenset(each.partition(".")[0] for each in TIR_FUNCTIONS)
DIALECTS = TIR_DIALECTS | {"R"}

BUFFERS = frozenset(family.of_all(lambda member: member.spelling.buffers))
ALLOCATIONS = frozenset(family.of_all(lambda member: member.spelling.allocations))
SYMBOLS = frozenset(family.of_all(lambda member: member.spelling.symbols))
LOOPS = frozenset(family.of_all(lambda member: member.spelling.loops))
GRIDS = frozenset(family.of_all(lambda member: member.spelling.grids))
LAUNCHES = frozenset(family.of_all(lambda member: member.spelling.launches))

BUILDS = _endings(family.of_all(lambda member: member.build_functions))
OPTION_KEYWORDS = {holder.callee: holder.keyword for member in family.MEMBERS for holder in member.option_holders}
# The member that each decorator or call belongs to, of those that need a device.
JIT_DECORATORS = {end: each for each in family.MEMBERS if each.jit for end in _endings(each.jit.decorators)}
JIT_COMPILES = {end: each for each in family.MEMBERS if each.jit for end in _endings((each.jit.compile,))}
