"""Files that earlier releases of Keras saved, held to those releases' own answers, and Keras 2's own meanings."""

from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.keras.models import check_saved, functional, randomised
from tests.keras.tables import floats

FILES = sorted((Path(__file__).parent / "fixtures").glob("*/*.keras"))
CHANGED_SINCE = ("merged_masks", "sparsemax", "3.5/random_crop", "3.6/random_crop", "3.7/random_crop")


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_file_gives_the_answers_of_the_release_that_saved_it(path):
    recorded = dict(np.load(path.with_suffix(".npz")))
    rows = recorded.pop("rows")
    result = onnxhub.convert(path)
    for actual, expected in zip(onnxhub.run(result.model, rows).values(), recorded.values(), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-6)
    found = result.report.verification
    if path.with_suffix("").as_posix().endswith(CHANGED_SINCE):
        assert f"install keras=={path.parent.name}" in found.reason
    else:
        assert found.status == "same"


def test_tensorflow_functions_of_keras_2_keep_their_own_meaning(tmp_path):
    def body(layers, x, counts):
        rows = tf.compat.v1.where(x[:, 0] > 0, x, -x * 2)
        return [rows, tf.where(x[0] > 0, x, -x * 2), tf.reduce_mean(counts, axis=1), tf.reduce_mean(counts, [0, 1])]

    arrays = [floats(4), np.int32([[1, 2], [-1, -2], [7, 0], [-9, -4]])]
    check_saved(functional(body, arrays, tf_keras), tmp_path / "model.h5", {"in0": arrays[0], "in1": arrays[1]})


def saved_with_own_activation(library, name, path):
    source = path.with_name(f"own_{name}_{library.__name__}_{path.suffix[1:]}.py")
    source.write_text(f"def {name}(x):\n    return x * x + 1\n")
    namespace = {"__name__": "__main__"}
    exec(source.read_text(), namespace)
    model = library.Sequential([library.Input((4,)), library.layers.Dense(3, namespace[name])])
    randomised(model).save(path)
    return model, source


@pytest.mark.parametrize(
    ("library", "file"),
    [(tf_keras, "model.h5"), (tf_keras, "model.keras"), (keras, "model.keras"), (keras, "model.h5")],
)
def test_own_function_with_a_built_in_name_is_kept(library, file, tmp_path):
    model, source = saved_with_own_activation(library, "gelu", tmp_path / file)
    rows = floats(4)
    (actual,) = onnxhub.run(assert_same_answers(tmp_path / file, imports=[source]).model, rows).values()
    np.testing.assert_allclose(actual, model(rows), rtol=1e-5)
    try:
        said = onnxhub.convert(tmp_path / file).report.notices
    except onnxhub.UnsupportedError as error:
        said = [str(error)]
    assert any("--import" in text for text in said)


def test_name_that_keras_2_never_had_is_the_user_s_own(tmp_path):
    saved_with_own_activation(tf_keras, "hard_swish", tmp_path / "model.h5")
    with pytest.raises(onnxhub.UnsupportedError, match="--import"):
        onnxhub.convert(tmp_path / "model.h5")


@pytest.fixture
def sharded(tmp_path):
    model = randomised(keras.Sequential([keras.Input((4,)), *(keras.layers.Dense(16) for _ in range(3))]))
    (tmp_path / "model.json").write_text(model.to_json())
    model.save_weights(tmp_path / "model.weights.json", max_shard_size=1100 / 2**30)
    assert len(list(tmp_path.glob("*.h5"))) > 1
    return tmp_path


def test_sharded_weights(sharded):
    assert_same_answers(sharded / "model.json", weights=sharded / "model.weights.json")
    assert_same_answers(sharded / "model.weights.json")


def test_missing_shard_is_named(sharded):
    (shard := max(sharded.glob("*.h5"))).unlink()
    with pytest.raises(onnxhub.OnnxHubError, match=f"{shard.name}, which is not beside it"):
        onnxhub.convert(sharded / "model.weights.json")


def test_json_beside_a_file_of_weights_is_found(tmp_path):
    model = functional(lambda layers, x: layers.Dense(2)(x), [floats(4)], tf_keras)
    (tmp_path / "model.json").write_text(model.to_json())
    model.save_weights(tmp_path / "best.h5")
    assert "model.json" in " ".join(assert_same_answers(tmp_path / "best.h5").report.notices)
