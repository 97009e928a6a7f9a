import shutil
import subprocess
import sys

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
    assert "[Bug] Segmentation fault" in place.read("issue.md")
