import venv

import pytest
from support.commands import Workplace


def pytest_addoption(parser):
    parser.addoption("--all-versions", action="store_true", help="also test on TVM 0.25 and 0.26, and run slow tests")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all-versions"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("exhaustive")])
        items[:] = [item for item in items if not item.get_closest_marker("exhaustive")]


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    """Has neither TVM nor the reducer, so its runs take milliseconds."""
    home = tmp_path_factory.mktemp("bare")
    venv.create(home, symlinks=True)
    return home / "bin" / "python"


@pytest.fixture
def place(tmp_path, bare_python):
    made = Workplace(tmp_path, bare_python)
    yield made
    made.close()
