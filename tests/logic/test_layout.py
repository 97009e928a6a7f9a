"""Imports run one way."""

import ast
import re
import sys

import pytest
from support.commands import ROOT

# Each may import only those before it.
LAYERS = """errors cancel machine formatting progress degradation options probe area privacy inputs running judging
    search experiments result storage findings report pipeline batch api cli __init__ __main__""".split()  # noqa: SIM905
PROBE_LAYERS = """boot wire shared jobs protocol versions arrays tolerances devices stability model chains state
    events patching confinement models references audits mending hooks process __init__""".split()  # noqa: SIM905
MODEL_LIBRARIES = {"tvm", "tvm_ffi", "torch", "onnx", "onnxruntime", "numpy"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def files(package):
    return sorted((ROOT / package).rglob("*.py"))


def layer(path):
    return path.relative_to(ROOT / "reducer").parts[0].removesuffix(".py")


def test_each_part_of_the_reducer_imports_only_lower_ones():
    for path in files("reducer"):
        used = {name.split(".")[1] for name in imports(path) if name.startswith("reducer.")}
        assert used <= set(LAYERS[: LAYERS.index(layer(path)) + 1]), path


def test_each_part_of_the_probe_imports_only_lower_ones():
    for path in files("reducer/probe"):
        parts = path.relative_to(ROOT / "reducer" / "probe").with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                used = {node.module.split(".")[0]} if node.module else {alias.name for alias in node.names}
                assert used <= set(PROBE_LAYERS[: PROBE_LAYERS.index(parts[0])]), path


def test_the_search_knows_nothing_of_processes():
    used = {name.rpartition(".")[0] for name in imports(ROOT / "reducer" / "search" / "delta.py") if "reducer." in name}
    assert used == {"reducer.cancel", "reducer.degradation", "reducer.judging.requirements", "reducer.judging.verdict"}


def test_strategies_never_import_the_reducer():
    assert not [path for path in files("strategies") for name in imports(path) if name.startswith("reducer")]


def test_only_the_probe_imports_tvm_or_a_model_library():
    outside = [path for path in (*files("reducer"), *files("strategies")) if "probe" not in path.parts]
    assert not [path for path in outside for name in imports(path) if name.split(".")[0] in MODEL_LIBRARIES]


@pytest.mark.parametrize("package", ["reducer/probe", "strategies/shared"])
def test_the_probe_needs_nothing_of_ours_installed(package):
    for path in files(package):
        roots = {name.split(".")[0] for name in imports(path)}
        assert path.name == "shared.py" or roots <= sys.stdlib_module_names | MODEL_LIBRARIES, path
        ast.parse(path.read_text(), feature_version=(3, 9))


CHANGES_A_FILE = re.compile(
    r"\.(write_text|write_bytes|mkdir|unlink|rmdir|rename|symlink_to|hardlink_to|touch|chmod)\("
    r"|\bshutil\.(copy|move|rmtree)|\bos\.(remove|replace|makedirs|symlink|link|O_WRONLY|O_RDWR)\b|\btempfile\b"
    r"|\bopen\([^)]*\"[wax]b?\+?\"|remove_tree"
)


def test_one_module_makes_all_of_the_reducers_own_changes_to_files():
    ours = [path for path in (*files("reducer"), *files("strategies")) if "probe" not in path.parts]
    assert [path.name for path in ours if CHANGES_A_FILE.search(path.read_text())] == ["area.py"]
