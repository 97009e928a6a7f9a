"""Where there are no overlays: move the caches of just-in-time compilers to folders that a run may write.

Python's writes to such a cache would go to a private copy, which neither a compiler nor `dlopen` can see.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

_OF_ONE_RUN = ("TILELANG_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "TRITON_CACHE_DIR")
_OF_ALL_RUNS = "TVM_FFI_CACHE_DIR"  # beside an older torch, `import tvm` compiles an extension into it


def move(scratch: str, writable: Sequence[str]) -> None:
    """Leave a cache where it is if its variable names a path that may be written."""
    homes = dict.fromkeys(_OF_ONE_RUN, os.path.join(scratch, "tmp"))
    homes[_OF_ALL_RUNS] = os.environ["TMPDIR"]  # still the server's, which all runs share
    for name, home in homes.items():
        given = os.environ.get(name)
        if not given or not any(map(Path(given).resolve().is_relative_to, writable)):
            os.environ[name] = os.path.join(home, name.lower())
