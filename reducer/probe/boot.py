"""Entry point in the user's interpreter: `python boot.py serve ...` or `python boot.py run JOB`."""

import importlib.util
import os
import sys

PACKAGE = "_tvm_reduce_probe"
FOLDER = os.path.dirname(os.path.abspath(__file__))


def load_packages() -> None:
    """Under private names, so that they shadow no module of the user's."""
    shared = os.path.join(os.path.dirname(os.path.dirname(FOLDER)), "strategies", "shared")
    for name, folder in ((PACKAGE, FOLDER), ("_tvm_reduce_shared", shared)):
        location = os.path.join(folder, "__init__.py")
        spec = importlib.util.spec_from_file_location(name, location, submodule_search_locations=[folder])
        assert spec is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)


if __name__ == "__main__":
    if sys.path and os.path.realpath(sys.path[0]) == os.path.realpath(FOLDER):
        del sys.path[0]
    load_packages()
    entry = {"serve": "server", "run": "child"}[sys.argv[1]]
    importlib.import_module(f"{PACKAGE}.process.{entry}").main(sys.argv[2:])
