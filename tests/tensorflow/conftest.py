import pytest

from tests.tensorflow.graphs import write_all_formats


@pytest.fixture(scope="session")
def formats(tmp_path_factory):
    return write_all_formats(tmp_path_factory.mktemp("formats"))
