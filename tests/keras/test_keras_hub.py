"""Real architectures that are custom code throughout: KerasHub's backbones, built small."""

import keras_hub
import numpy as np
import pytest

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
