import functools

import pytest
from support.commands import Workplace
from support.releases import SAMPLES, python_with


@pytest.fixture
def place(tmp_path):
    made = Workplace(tmp_path, python_with("0.27"))
    yield made
    made.close()


@pytest.fixture(scope="session")
def reduced(tmp_path_factory):
    """Reduces a sample once, for all the tests that read its results."""

    @functools.cache
    def reduce(sample, release="0.27", *arguments):
        place = Workplace(tmp_path_factory.mktemp("sample"), python_with(release))
        place.reduce(*arguments, given=SAMPLES / sample)
        assert place.result["verified"]
        assert place.result["environment"]["tvm"].startswith(release)
        return place

    return reduce
