import pytest

from onnxhub.plugins import Registry, register, unregister


@pytest.fixture
def registry():
    """A plugin that lasts for one test."""
    register(made := Registry("trial", api=1))
    yield made
    unregister(made)
