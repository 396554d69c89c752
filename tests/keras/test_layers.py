"""Every built-in layer, from each kind of source, against Keras's own answers."""

import numpy as np
import pytest
import tf_keras

import onnxhub
from tests.keras.models import check_saved, functional
from tests.keras.tables import BOTH, KERAS_2, KERAS_3


def assert_both_sources_agree(model, path, arrays):
    """The file is held to Keras's answers, and the model in memory to the file's."""
    from_file, from_memory = check_saved(model, path, arrays), onnxhub.convert(model, verify=False)
    assert [port.name for port in from_file.report.inputs] == [x.name for x in model.inputs]
    expected, actual = (onnxhub.run(result.model, arrays) for result in (from_file, from_memory))
    np.testing.assert_equal(actual, expected)


@pytest.mark.parametrize("name", BOTH | KERAS_3)
def test_keras_3(name, tmp_path):
    body, arrays = (BOTH | KERAS_3)[name]
    assert_both_sources_agree(functional(body, arrays), tmp_path / "model.keras", arrays)


@pytest.mark.parametrize("name", BOTH | KERAS_2)
def test_keras_2(name, tmp_path):
    body, arrays = (BOTH | KERAS_2)[name]
    assert_both_sources_agree(functional(body, arrays, tf_keras), tmp_path / "model.h5", arrays)
