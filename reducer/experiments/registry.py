"""Every kind of experiment, by its id."""

from __future__ import annotations

from reducer.experiments import (
    attributes,
    dropped_options,
    remedies,
    removals,
    repairs,
    skips,
    twin,
    variations,
    without_tvm,
)
from reducer.experiments.table import Kind

KINDS: dict[str, Kind] = {
    "removal": removals.KIND,
    "dropped option": dropped_options.KIND,
    "variation": variations.KIND,
    "target": variations.OF_THE_TARGET,
    "twin": twin.KIND,
    "skip": skips.KIND,
    "attribute": attributes.KIND,
    "without TVM": without_tvm.KIND,
    "remedy": remedies.KIND,
    "repair of the repro": repairs.IN_THE_REPRO,
    "repair": repairs.IN_THE_INPUT,
}
