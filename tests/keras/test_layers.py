"""Every built-in layer, from each kind of source, against Keras's own answers."""

import pytest
import tf_keras

from onnxhub.testing import assert_same_answers
from tests.keras.models import check_saved, functional
from tests.keras.tables import BOTH, KERAS_2, KERAS_3


@pytest.mark.parametrize("name", BOTH | KERAS_3)
def test_keras_3(name, tmp_path):
    body, arrays = (BOTH | KERAS_3)[name]
    model = functional(body, arrays)
    from_file = check_saved(model, tmp_path / "model.keras", arrays)
    assert_same_answers(model, arrays)
    assert [port.name for port in from_file.report.inputs] == [x.name for x in model.inputs]


@pytest.mark.parametrize("name", BOTH | KERAS_2)
def test_keras_2(name, tmp_path):
    body, arrays = (BOTH | KERAS_2)[name]
    model = functional(body, arrays, tf_keras)
    check_saved(model, tmp_path / "model.h5", arrays)
    assert_same_answers(model, arrays)
