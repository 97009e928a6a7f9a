"""The assertion that ends a script with a wrong result.

Where only we can compute the expected value, it is `...` during the search and the probe supplies it. What is
delivered has the value written out.
"""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterator

from strategies.core.checks import is_comparison
from strategies.core.facts import Facts
from strategies.core.script import Script
from strategies.core.strategy import Edit, independent
from strategies.core.syntax import callee, changed, describe
from strategies.graph.tensors import nested

_PLACEHOLDER = re.compile(r"(?m)(^\s*(?:assert )?[\w.]+(?:close|equal)\(.*), \.\.\.(?=[,)])")
_OF_ONE_ARRAY = re.compile(r"np\.testing\.assert_allclose\((.*), \.\.\.(, \w+=[\w.+-]+)*\)")
_MOST_WRITTEN = 64  # elements


@independent
def use_placeholder(script: Script) -> Iterator[Edit]:
    """In a script that was not flattened, our reference takes the place of the script's code for the same value."""
    if not script.facts.has_own_reference:
        return
    for check in filter(is_comparison, script.nodes):
        is_whole = isinstance(script.parent(check), ast.Expr | ast.Assert) and callee(check).endswith(
            ("close", "equal")
        )
        if isinstance(check, ast.Call) and is_whole and len(check.args) > 1 and not has_placeholder(describe(check)):
            for actual in check.args[:2]:
                restated = changed(check, args=[actual, ast.Constant(...), *check.args[2:]])
                yield Edit(describe(restated), {check: restated}, keeps_meaning=True)


def has_placeholder(text: str) -> bool:
    return "..." in text and bool(_PLACEHOLDER.search(text))


def _is_exact(number: float) -> bool:
    """Whether it is the same number as a Python float as in any narrower type."""
    return not math.isfinite(number) or float(number * 4).is_integer()


def with_expected(text: str, facts: Facts) -> str | None:
    """The script as it can run without us. None where the value is too large to write, and has not been saved."""
    value = facts.expected
    check = _PLACEHOLDER.search(text)
    if check is None:
        return text
    if value is not None and facts.compares_dtypes and _OF_ONE_ARRAY.search(text):
        text = _OF_ONE_ARRAY.sub(lambda match: f"assert {match[1]}.dtype == {value.dtype!r}", text)
        return text if "np." in text else text.replace("import numpy as np\n", "")
    function = check[1].partition("(")[0]
    if value is not None and value.data is not None and 0 < len(value.data) <= _MOST_WRITTEN:
        written = nested(value.data, [int(size) for size in value.shape or ()])
        if not facts.compares_values or not function.endswith("assert_allclose") or not all(map(_is_exact, value.data)):
            written = f"np.array({written}, {value.dtype!r})"
        elif len(set(map(repr, value.data))) == 1 and not function.endswith(
            "tvm.testing.assert_allclose"
        ):  # that one compares shapes
            written = nested(value.data, [])
    elif value is not None and value.data == ():
        written = f"np.zeros({value.shape}, {value.dtype!r})"
    elif value is not None and value.stored:
        written = f"np.load({value.stored!r})"
    else:
        return None
    text = _PLACEHOLDER.sub(lambda match: f"{match[1]}, {written}", text)
    if "import numpy as np" in text or "np." not in written:
        return text
    return re.sub(r"(?m)^(?=import |from (?!__future__))", "import numpy as np\n", text, count=1)


def whole_text(script: Script) -> str:
    """Return the script with its expected value written out, where that can be done without a run."""
    return with_expected(script.text, script.facts) or script.text
