"""The mutation tests can fail: they tell a converter's crash from its refusal."""

import pytest

import onnxhub
from onnxhub.plugins import Registry, register, unregister
from tests.mutations import is_refused


class Model:
    n_features_in_ = 2

    def __init__(self, error):
        self.error = error

    def predict(self, rows):
        return rows[:, 0]


@pytest.fixture
def raising_converter():
    registry = Registry("raising", api=1)

    @registry.converter(Model)
    def convert(op, model, x):
        raise model.error

    register(registry)
    yield
    unregister(registry)


def test_crash_is_not_taken_for_a_refusal(raising_converter):
    assert is_refused(lambda: onnxhub.convert(Model(onnxhub.UnsupportedError("it is odd"))))
    with pytest.raises(AssertionError, match="a crash was reported in place of a refusal"):
        is_refused(lambda: onnxhub.convert(Model(IndexError("index 3 is out of range"))))
