"""What a script last handed to TVM, as text.

A check that we cannot judge compares TVM's output with a fixed expectation. The same output may be right for another
program, so pinning the output is not enough.
"""

from __future__ import annotations

from .. import state


def described() -> str:
    latest = next(iter(state.current().products), None)
    if latest is None:
        return ""
    chain = latest[2].chain()
    steps = [getattr(link.step, "function", "") for link in chain if link.step.kind == "primitive"]
    steps += [change.name for link in chain for change in link.changes]
    return repr((chain[0].model.text(), steps))
