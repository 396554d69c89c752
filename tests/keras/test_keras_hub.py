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


VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "The", "un", "##aff", "##able", "##a", "a", "!", "'"]
VOCABULARY += ["été", "ete", "strasse", "中", "中文", "한글", "t", "don", "fi", "$", "—", "é", "##é"]
TEXTS = [
    "The unaffable ÉTÉ! don't",
    "",
    "Straße\t中文 한글 ﬁ\u00ad$—a",
    "unaffablex a " * 9,
    "a" * 100,
    "é" * 51 + " été",
]


def text_classifier(family, **options):
    models = keras_hub.models
    tokeniser = getattr(models, f"{family}Tokenizer")(VOCABULARY, **options)
    preprocessor = getattr(models, f"{family}TextClassifierPreprocessor")(tokeniser, sequence_length=12)
    backbone = getattr(models, f"{family}Backbone")(**SMALL | {"num_layers": 1}, max_sequence_length=12)
    return randomised(getattr(models, f"{family}TextClassifier")(backbone, 3, preprocessor))


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("Bert", {"lowercase": True}),
        ("Bert", {"lowercase": True, "strip_accents": True}),
        ("DistilBert", {"split_on_cjk": False}),
    ],
    ids=str,
)
def test_text_classifier_takes_texts(family, options):
    task, texts = text_classifier(family, **options), np.array(TEXTS, object)
    result = assert_same_answers(task, texts)
    assert [(port.name, port.dtype) for port in result.report.inputs] == [("text", "string")]
    (actual,) = onnxhub.run(result.model, texts).values()
    np.testing.assert_allclose(actual, task(task.preprocessor(TEXTS)), rtol=1e-3, atol=1e-4)


def test_a_separate_accent_is_rejected_where_the_tokeniser_would_join_it():
    file = onnxhub.convert(text_classifier("Bert", lowercase=True), verify=False).model
    assert onnxhub.run(file, np.array(["caf\u00e9", "\u0995\u09be q\u0301"], object))
    with pytest.raises(onnxhub.OnnxHubError, match="not in NFC"):
        onnxhub.run(file, np.array(["cafe\u0301"], object))


def test_text_classifier_from_its_file_and_from_tokens(tmp_path):
    task = text_classifier("Bert")
    task.save(tmp_path / "task.keras")
    assert [port.name for port in assert_same_answers(tmp_path / "task.keras").report.inputs] == ["text"]
    tokens = {name: np.asarray(x, np.int32) for name, x in task.preprocessor(TEXTS).items()}
    assert {port.name for port in assert_same_answers(task, tokens).report.inputs} == set(tokens)
