import json
import re
import shutil
import subprocess
import sys
import venv

from support.commands import NOISY_SEGFAULT, ROOT


def test_an_installed_wheel_has_all_that_a_reduction_needs(place, tmp_path):
    source, target = tmp_path / "source", tmp_path / "installed"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "*.egg-info", "build", "*.reduced"))
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", target, source], check=True)
    place.environment["PYTHONPATH"] = str(target)
    where = place.spawn(sys.executable, "-c", "import reducer; print(reducer.__file__)").communicate()[0]
    assert where.startswith(str(target))
    place.write(NOISY_SEGFAULT)
    place.finish(place.spawn(target / "bin" / "tvm-reduce", "crash.py", "--python", place.python, "-o", "out"))
    assert place.read("issue.md").startswith("Segmentation fault in string_at")


def test_the_least_version_of_each_dependency_works(place, tmp_path):
    declared = re.search(r"(?s)\ndependencies = \[(.*?)\n\]", (ROOT / "pyproject.toml").read_text())[1]
    least = [each.replace(">=", "==") for each in re.findall(r'"(.*)"', declared)]
    assert all("==" in each for each in least)
    venv.create(tmp_path / "least", symlinks=True)
    python = tmp_path / "least" / "bin" / "python"
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", "-q", *least], check=True)
    place.command, place.environment["PYTHONPATH"] = [python, "-m", "reducer"], str(ROOT)
    cell = {"cell_type": "code", "source": NOISY_SEGFAULT, "metadata": {}, "outputs": [], "execution_count": 1}
    place.write(json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": [cell]}), "a.ipynb")
    place.write(f"```python{NOISY_SEGFAULT}```".encode("utf-16"), "b.md")
    for given in ("a.ipynb", "b.md"):
        place.reduce(given=given)
        assert place.repro == "import ctypes\n\nctypes.string_at(0)\n"
    assert "reduce fuzz-out/" in place.finish(place.spawn(*place.command, "--help")).stdout
