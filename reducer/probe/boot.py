"""Entry point in the user's interpreter: `python boot.py serve|run|redirect ...`."""

import importlib.util
import os
import sys

PACKAGE = "_tvm_reduce_probe"
FOLDER = os.path.dirname(os.path.abspath(__file__))
_ENTRIES = {"serve": ("server", "main"), "run": ("child", "main"), "redirect": ("child", "run_unhooked")}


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
    module, function = _ENTRIES[sys.argv[1]]
    getattr(importlib.import_module(f"{PACKAGE}.process.{module}"), function)(sys.argv[2:])
