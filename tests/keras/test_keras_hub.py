"""Real architectures that are custom code throughout: KerasHub's backbones, built small."""

import keras_hub
import numpy as np
import pytest

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.keras.models import check_saved, randomised
from tests.keras.tables import MORE_TOKENS, TOKENS

SMALL = {"vocabulary_size": 30, "num_layers": 2, "num_heads": 2, "hidden_dim": 8, "intermediate_dim": 16}
BACKBONES = {
    "BERT": lambda: keras_hub.models.BertBackbone(**SMALL, max_sequence_length=64),
    "GPT-2": lambda: keras_hub.models.GPT2Backbone(**SMALL, max_sequence_length=64),
    "DistilBERT": lambda: keras_hub.models.DistilBertBackbone(**SMALL, max_sequence_length=64),
    "Llama": lambda: keras_hub.models.LlamaBackbone(30, 1, 4, 16, 16, 2),
}


@pytest.mark.parametrize("name", BACKBONES)
def test_keras_hub_backbone(name, tmp_path):
    model = randomised(BACKBONES[name]())
    given = {"token_ids": MORE_TOKENS * 5, "padding_mask": np.int32(MORE_TOKENS > 0), "segment_ids": TOKENS % 2}
    sample = {key: given[key] for key in model.input}
    for result in (assert_same_answers(model, sample), check_saved(model, tmp_path / "model.keras")):
        assert all(isinstance(dim, str) for port in result.report.inputs for dim in port.shape)
        assert not [step for step in result.report.steps if step.kind.startswith("tf.")]


def image_classifier(converter):
    backbone = keras_hub.models.VGGBackbone([1], [4], image_shape=(8, 8, 3))
    preprocessor = keras_hub.models.VGGImageClassifierPreprocessor(converter)
    return randomised(keras_hub.models.ImageClassifier(backbone, 3, preprocessor))


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_task_gives_what_predict_gives(dtype, tmp_path):
    task = image_classifier(keras_hub.layers.VGGImageConverter((8, 8), scale=1 / 255, offset=[-0.4, -0.5, -0.6]))
    images = np.random.default_rng(0).integers(256, size=(4, 12, 17, 3)).astype(dtype)
    task.save(tmp_path / "task.keras")
    result = assert_same_answers(tmp_path / "task.keras" if dtype == "uint8" else task, images)
    (actual,) = onnxhub.run(result.model, images).values()
    np.testing.assert_allclose(actual, task.predict_on_batch(images), rtol=1e-3, atol=1e-4)


def test_preprocessor_that_is_left_out_is_named():
    class Flipping(keras_hub.layers.VGGImageConverter):
        def call(self, images):
            return images[:, ::-1]

    result = assert_same_answers(image_classifier(Flipping((8, 8))))
    assert "Flipping, which is left out" in " ".join(result.report.notices)
