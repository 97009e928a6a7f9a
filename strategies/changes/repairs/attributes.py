"""An attribute spelt out as operators, for a converter that ignores it. PyTorch's tables have none of these."""

from __future__ import annotations

from collections.abc import Iterator

from strategies.changes.repairs.repair import TORCH, ModelFailure, Repair, short

_SCALED_OPERAND = """\
def {name}(x, other, alpha=1):
    return NotImplemented if alpha == 1 else {operator}(x, other * alpha)"""
_SCALED_SELF = """\
def {name}(x, other, alpha=1):
    return NotImplemented if alpha == 1 else other - x * alpha"""
_SCALED_PRODUCT = """\
def {name}(x, first, second, beta=1, alpha=1):
    return NotImplemented if beta == alpha == 1 else x * beta + (first @ second) * alpha"""
# With `ceil_mode` a window may reach past the padding, and then has fewer elements than the kernel.
_SCALED_MEAN = """\
def {name}(x, kernel, stride=(), padding=0, ceil_mode=False, count_include_pad=True, divisor=None):
    if divisor is None or ceil_mode:
        return NotImplemented
    window = torch.Size(kernel * ({rank} // len(kernel))).numel()
    return {operator}(x * (window / divisor), kernel, stride, padding)"""
_SPELLINGS = {
    ("add", "alpha"): _SCALED_OPERAND,
    ("sub", "alpha"): _SCALED_OPERAND,
    ("rsub", "alpha"): _SCALED_SELF,
    **{(name, each): _SCALED_PRODUCT for name in ("addmm", "baddbmm") for each in ("alpha", "beta")},
    **{(f"avg_pool{rank}d", "divisor_override"): _SCALED_MEAN for rank in (2, 3)},
}


def repairs(failure: ModelFailure) -> Iterator[Repair]:
    for operation in failure.operations(TORCH):
        for attribute in operation.attributes:
            if spelling := _SPELLINGS.get((short(operation), attribute)):
                name = f"{short(operation)}_without_{attribute}"
                definition = spelling.format(
                    name=name, operator=f"torch.ops.{operation.name}", rank=short(operation)[-2]
                )
                words = f"Spell out the `{attribute}` of `{short(operation)}` as operators."
                yield Repair(TORCH, words, decomposition=(operation.name, name), definitions=(definition,))
