"""Draw ONNX models from NNSmith by seed. It runs in the Python that has TVM and NNSmith."""

from __future__ import annotations

import functools
import importlib
import logging
import random
import sys
from pathlib import Path
from typing import Any

_NODES = 10
_MOST_ELEMENTS = 4096


def _write(folder: Path, opset: Any, kind: Any, seed: int) -> None:
    onnx, torch = importlib.import_module("onnx"), importlib.import_module("torch")
    generate = importlib.import_module("nnsmith.graph_gen").model_gen
    torch.manual_seed(seed)
    graph = generate(opset=opset, seed=seed, max_nodes=_NODES, max_elem_per_tensor=_MOST_ELEMENTS, timeout_ms=3000)
    model = kind.from_gir(graph.make_concrete())
    model.refine_weights()
    feeds, proto = model.make_oracle().input, model.native_model
    (folder / "test_data_set_0").mkdir(parents=True)
    onnx.save(proto, folder / "model.onnx")
    for index, each in enumerate(proto.graph.input):
        tensor = onnx.numpy_helper.from_array(importlib.import_module("numpy").asarray(feeds[each.name]), each.name)
        onnx.save_tensor(tensor, folder / "test_data_set_0" / f"input_{index}.pb")


def main(output: Path, seed: int, count: int) -> None:
    logging.disable()
    torch: Any = importlib.import_module("torch")
    torch.onnx.export = functools.partial(torch.onnx.export, dynamo=False)  # the only exporter that NNSmith knows
    kind = importlib.import_module("nnsmith.materialize").Model.init("onnx", backend_target="cpu")
    kind.add_seed_setter()
    opset, chooser, made = importlib.import_module("nnsmith.narrow_spec").auto_opset(kind), random.Random(seed), 0
    while made < count:
        try:
            _write(output / f"model-{made:03}", opset, kind, chooser.getrandbits(31))
        except (RuntimeError, ValueError, AssertionError):  # NNSmith gives up on some seeds
            continue
        made += 1


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
