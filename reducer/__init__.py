"""Reduce a script that crashes Apache TVM. The API is `__all__`; every other name and module is internal."""

from __future__ import annotations

from reducer.api import Reduced, reduce_file
from reducer.errors import BadInputError, NothingToReduceError, ReduceError

__version__ = "0.2.0"
__all__ = ["BadInputError", "NothingToReduceError", "ReduceError", "Reduced", "reduce_file"]
