"""Measure the memory that a run really holds.

A limit on what it may reserve would make failures of its own: an untouched allocation would raise `bad_alloc`, and
AddressSanitizer could not start.
"""

from __future__ import annotations

import contextlib
import resource


def resident(pid: int) -> int:
    """Of a process, or of its largest descendant where that is more. Mapped files do not count."""
    sizes = [0]
    with contextlib.suppress(OSError):  # it has just ended, or this kernel does not list children
        sizes.append(held_by(pid))
        with open(f"/proc/{pid}/task/{pid}/children") as file:
            sizes += [resident(int(child)) for child in file.read().split()]
    return max(sizes)


def held_by(pid: int) -> int:
    with open(f"/proc/{pid}/statm") as file:
        _, pages, shared, *_ = map(int, file.read().split())
    return (pages - shared) * resource.getpagesize()
