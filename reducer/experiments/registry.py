"""Every kind of experiment, by its id."""

from __future__ import annotations

from reducer.experiments import dropped_options, neighbours, remedies, skips, twin, without_tvm
from reducer.experiments.table import Kind

KINDS: dict[str, Kind] = {
    "removal": neighbours.REMOVAL,
    "dropped option": dropped_options.KIND,
    "variation": neighbours.VARIATION,
    "target": neighbours.TARGET,
    "twin": twin.KIND,
    "check": Kind(),
    "correction": Kind(),
    "skip": Kind(),
    "skip in the input": skips.IN_THE_INPUT,
    "without TVM": without_tvm.KIND,
    "remedy": remedies.IN_THE_INPUT,
    "mend": Kind(),
}
