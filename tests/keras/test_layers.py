"""Every built-in layer, from each kind of source, against Keras's own answers."""

from collections import defaultdict

import numpy as np
import pytest
import tf_keras

import onnxhub
from tests.keras.models import check_saved, functional, side_by_side
from tests.keras.tables import BOTH, KERAS_2, KERAS_3

# These steer the probes, or make Keras refuse some, and would do so for their neighbours too.
ALONE = ("CategoryEncoding", "Discretization", "IntegerLookup", "Masking", "StringLookup", "TextVectorization")


def assert_both_sources_agree(model, path, arrays):
    """The file is held to Keras's answers, and the model in memory to the file's."""
    from_file, from_memory = check_saved(model, path, arrays), onnxhub.convert(model, verify=False)
    assert [port.name for port in from_file.report.inputs] == [x.name for x in model.inputs]
    expected, actual = (onnxhub.run(result.model, arrays) for result in (from_file, from_memory))
    np.testing.assert_equal(actual, expected)


def together(rows):
    """Saving and loading cost more than a layer does, so rows that read the same arrays stand side by side in a model.

    Each result is an output of its own, and a mismatch names the layer.
    """
    groups = defaultdict(list)
    for name, (_, arrays) in rows.items():
        groups[name if name.startswith(ALONE) else tuple(map(id, arrays))].append(name)
    return [
        pytest.param([rows[name][0] for name in names], rows[names[0]][1], id="|".join(names))
        for group in groups.values()
        for names in (group[start : start + 16] for start in range(0, len(group), 16))
    ]


@pytest.mark.parametrize(("bodies", "arrays"), together(BOTH | KERAS_3))
def test_keras_3(bodies, arrays, tmp_path):
    assert_both_sources_agree(functional(side_by_side(bodies), arrays), tmp_path / "model.keras", arrays)


@pytest.mark.parametrize(("bodies", "arrays"), together(BOTH | KERAS_2))
def test_keras_2(bodies, arrays, tmp_path):
    assert_both_sources_agree(functional(side_by_side(bodies), arrays, tf_keras), tmp_path / "model.h5", arrays)
