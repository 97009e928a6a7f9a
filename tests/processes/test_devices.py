"""A GPU's driver and its memory, mocked with no TVM."""

import subprocess

import pytest
from support.commands import SEGFAULT, lines

DRIVER = """
static int started;
int cuInit(unsigned flags) { started = 1; return 0; }
int cuDeviceGetCount(int *count) { *count = started; return started ? 0 : 3; }
"""
# As much of TVM's process pool as our hook uses. The worker's start is the failure.
POOL = """
import os
class PopenWorker:
    _proc = _stdout = _stderr = None
    def _start(self):
        os.abort()
"""


@pytest.fixture
def site(place):
    """A folder of installed modules, in which `driver` has loaded CUDA's library and not started it."""
    source = place.write(DRIVER, "site/driver.c")
    library = source.with_name("libcuda.so.1")
    subprocess.run(["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", library, source], check=True)
    place.write(f"import ctypes\ncuda = ctypes.CDLL({str(library)!r})", "site/driver.py")
    place.environment["PYTHONPATH"] = str(source.parent)


@pytest.mark.usefixtures("site")
@pytest.mark.parametrize("starts", [False, True])
def test_a_server_that_has_started_the_driver_is_not_forked(place, starts):
    place.write(f"import driver\n{starts} and driver.cuda.cuInit(0)", "site/backend.py")
    place.write(f"import backend\n{SEGFAULT}")
    place.reduce()
    assert place.result["forked"] != starts


@pytest.mark.usefixtures("site")
def test_a_pools_worker_is_not_forked_once_the_driver_has_started(place):
    place.write(POOL, "site/tvm/contrib/popen_pool.py")
    place.write("""
        import driver
        from tvm.contrib.popen_pool import PopenWorker
        driver.cuda.cuInit(0)
        PopenWorker()._start()
    """)
    done = place.reduce("--check")
    assert "SIGABRT" in done.stdout
    assert "Preloading changes" not in done.stderr


def test_a_script_that_once_lacked_device_memory_is_tried_again(place, tmp_path):
    """Every text lacks memory in its first run, the input too."""
    (seen := tmp_path / "seen").mkdir()
    gpu = f"""
        import hashlib, pathlib, sys
        def launch():
            mark = pathlib.Path({str(seen)!r}, hashlib.md5(open(sys.argv[0], "rb").read().strip()).hexdigest())
            if not mark.exists():
                mark.touch()
                raise RuntimeError("CUDA Runtime Error: cudaErrorMemoryAllocation (2): out of memory")
            __import__("os").abort()
    """
    place.environment["PYTHONPATH"] = str(place.write(gpu, "site/gpu.py").parent)
    place.write("import gpu\nprint('starting')\ngpu.launch()")
    place.reduce("--allow-write", seen)
    assert lines(place.repro) == ["import gpu", "gpu.launch()"]
