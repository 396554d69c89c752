import gc

import pytest

from tests.tensorflow.graphs import write_all_formats


def pytest_collection_finish():
    """TensorFlow's modules are a million objects, which each full collection would otherwise walk."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def formats(tmp_path_factory):
    return write_all_formats(tmp_path_factory.mktemp("formats"))
