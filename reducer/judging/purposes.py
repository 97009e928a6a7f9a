"""What a run is for. A caller names a purpose, and this table says which hooks that takes."""

# ruff: noqa: RUF012 - these dicts are the values of an enum, and not attributes that instances share

from __future__ import annotations

import enum
from dataclasses import replace
from typing import Any

from reducer.probe.jobs import Watch
from reducer.probe.protocol import EVERY


class Purpose(enum.Enum):
    """A member's value is what it changes in a criterion's watch, or else in the default one."""

    JUDGE = dict[str, Any]()
    NAME_FAILURE = {"facts": False}
    # These three look at an input, whose failure is not known yet.
    CHECK = {"facts": False, "audit": True}
    TRIAGE = {"facts": False, "audit": True, "blame": True}
    OBSERVE = {"observe": True, "audit": True}
    # These two serve flattening.
    RECORD = {"observe": True}
    STORE_VALUES = {"observe": True, "run_hazards": False}
    # These six look for the fault.
    BLAME_OPERATOR = {"blame": True}
    CHECK_STEPS = {"validate": EVERY, "blame": False}
    CHECK_VALUES = {"validate": EVERY, "blame": False, "bisect": True}
    INSPECT = {"observe": True, "validate": EVERY}
    TRACE = {"locate": True, "validate": EVERY}
    CORRECT = {"validate": EVERY, "blame": False, "run_hazards": False}
    RECORD_CALLS = {"facts": False, "audit": False, "records_calls": True, "seed": True}
    # These two ask whether a change makes the script pass.
    TRY_RIGHT_VALUES = {"facts": False, "mend": True, "audit": False, "blame": False}
    TRY_WORKAROUND = {"facts": False, "audit": True, "new_inputs": True, "blame": False}

    def watch(self, base: Watch | None = None, **data: Any) -> Watch:
        """Return the watch for this purpose. `data` holds what it is about, such as a pass's name or a folder."""
        return replace(base or Watch(), **self.value, **data)
