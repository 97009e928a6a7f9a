"""The types of `strategies.shared`. In the user's interpreter `boot.py` has loaded them under a private name."""

from typing import TYPE_CHECKING

if TYPE_CHECKING or __package__ == "reducer.probe":
    from strategies.shared import family, graphs, record, values
else:
    from _tvm_reduce_shared import family, graphs, record, values

__all__ = ["family", "graphs", "record", "values"]
