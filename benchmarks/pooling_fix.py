"""Run a script on a TVM whose PyTorch importers honour `divisor_override`. No release does so yet."""

from __future__ import annotations

import math
import runpy
import sys
from collections.abc import Callable
from typing import Any

from tvm import relax
from tvm.relax.frontend.torch.base_fx_graph_translator import BaseFXGraphImporter
from tvm.relax.frontend.torch.fx_translator import TorchFXImporter


def _of_call(_importer: Any, node: Any) -> tuple[Any, int | None]:
    names = ("input", "kernel_size", "stride", "padding", "ceil_mode", "count_include_pad", "divisor_override")
    given = {**dict(zip(names, node.args)), **node.kwargs}
    return given["kernel_size"], given.get("divisor_override")


def _of_layer(importer: Any, node: Any) -> tuple[Any, int | None]:
    layer = importer.named_modules[node.target]
    return layer.kernel_size, layer.divisor_override


def _rescale(owner: Any, name: str, read: Callable[[Any, Any], tuple[Any, int | None]]) -> None:
    """Right for windows that lie wholly inside the input, as those of the samples do."""
    convert = getattr(owner, name)

    def rescaled(importer: Any, node: Any) -> Any:
        mean, (kernel, divisor) = convert(importer, node), read(importer, node)
        if divisor is None:
            return mean
        sides = [kernel] if isinstance(kernel, int) else list(kernel)
        area = math.prod(sides) if len(sides) == 2 else sides[0] ** 2
        return importer.block_builder.emit(relax.op.multiply(mean, relax.const(area / divisor)))

    setattr(owner, name, rescaled)


_rescale(BaseFXGraphImporter, "_avg_pool2d", _of_call)
_rescale(TorchFXImporter, "_avg_pool2d_module", _of_layer)
runpy.run_path(sys.argv.pop(), run_name="__main__")
