"""Entry point in the user's interpreter: `python boot.py serve ...` or `python boot.py run JOB`."""

import sys

PACKAGE = "_tvm_reduce_probe"


def main() -> None:
    import importlib.util
    import os

    folder = os.path.dirname(os.path.abspath(__file__))
    if sys.path and os.path.realpath(sys.path[0]) == os.path.realpath(folder):
        del sys.path[0]  # our module names must shadow nothing of the user's
    spec = importlib.util.spec_from_file_location(
        PACKAGE, os.path.join(folder, "__init__.py"), submodule_search_locations=[folder]
    )
    assert spec is not None
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    module = {"serve": "server", "run": "child"}[sys.argv[1]]
    importlib.import_module(f"{PACKAGE}.{module}").main(sys.argv[2:])


if __name__ == "__main__":
    main()
