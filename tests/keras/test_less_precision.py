"""int8 and float16, on small networks that are trained on the digits and the texts that scikit-learn ships."""

import re
from importlib import resources

import keras
import numpy as np
import onnx
import pytest
from keras import layers
from sklearn.datasets import load_digits

import onnxhub
from onnxhub.cli.html_report import render
from onnxhub.testing import assert_same_answers

random = np.random.default_rng(0)


def trained(model, x, y, epochs):
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
    model.fit(x, y, epochs=epochs, batch_size=64, verbose=0)
    return model


@pytest.fixture(scope="module")
def cnn():
    """The model, a sample, and rows that neither has seen."""
    keras.utils.set_random_seed(0)
    x, y = load_digits(return_X_y=True)
    x = (x / 16).reshape(-1, 8, 8, 1).astype("float32")
    first = layers.Conv2D(16, 3, padding="same", activation="relu")(image := keras.Input((8, 8, 1)))
    summed = layers.ReLU()(first + layers.Conv2D(16, 3, padding="same")(first))
    hidden = layers.Dense(64, "relu")(layers.Flatten()(layers.MaxPool2D()(summed)))
    return trained(keras.Model(image, layers.Dense(10, "softmax")(hidden)), x[:900], y[:900], 6), x[900:1300], x[1300:]


@pytest.fixture(scope="module")
def text_model():
    """Tells which of scikit-learn's data sets a passage of their descriptions is about. Its ids are floats."""
    keras.utils.set_random_seed(0)
    pages = sorted(page for page in resources.files("sklearn.datasets.descr").iterdir() if page.suffix == ".rst")
    words = [re.findall(r"[a-z]+", page.read_text(encoding="utf-8").lower()) for page in pages]
    ids = {word: 3000 + place for place, word in enumerate(sorted({word for page in words for word in page}))}
    rows = [[*map(ids.get, page[i : i + 16]), label] for label, page in enumerate(words) for i in range(len(page) - 16)]
    table = random.permutation(rows).astype("float32")
    stack = [layers.Embedding(3000 + len(ids), 32), layers.GlobalAveragePooling1D(), layers.Dense(128, "relu")]
    model = keras.Sequential([keras.Input((16,)), *stack, layers.Dense(len(pages), "softmax")])
    return trained(model, table[:2000, :-1], table[:2000, -1], 3), table[2000:2600, :-1], table[2600:3200, :-1]


def changed_share(result, model, rows):
    (answers,) = onnxhub.run(result.model, rows).values()
    return np.mean(answers.argmax(axis=1) != np.argmax(model(rows), axis=1))


def weight_types(result):
    return {
        onnx.helper.tensor_dtype_to_np_dtype(w.data_type).name
        for w in result.model.graph.initializer
        if len(w.dims) > 1
    }


@pytest.mark.parametrize("network", ["cnn", "text_model"])
@pytest.mark.parametrize(
    ("options", "dtype", "gain"),
    [({"quantize": "int8"}, "int8", 2.5), ({"precision": "mixed_float16"}, "float16", 1.7)],
)
def test_trained_model_meets_its_budget_on_rows_that_nobody_saw(request, network, options, dtype, gain):
    model, sample, fresh = request.getfixturevalue(network)
    result = assert_same_answers(model, sample, max_loss=0.01, **options)
    assert changed_share(result, model, fresh) <= 0.01
    assert dtype in weight_types(result)
    assert [port.dtype for port in (*result.report.inputs, *result.report.outputs)] == ["float32", "float32"]
    saving = result.report.verification.saving
    assert saving.bytes_before > gain * saving.bytes_after
    assert saving.bytes_after == result.model.ByteSize()
    assert "loss: the best class changes on" in result.report.summary("")
    assert "Before and after" in render("model", "file", result.report)


def test_convolutions_need_a_sample_and_the_loss_is_measured_on_its_other_half(cnn):
    model, sample, _ = cnn
    with pytest.raises(onnxhub.OnnxHubError, match="calibrated on real inputs"):
        onnxhub.convert(model, quantize="int8")
    assert assert_same_answers(model, sample, quantize="int8").report.verification.loss[0].rows == len(sample) / 2


def test_products_and_embeddings_need_no_sample_and_no_row_affects_another(text_model):
    model, _, fresh = text_model
    file = assert_same_answers(model, quantize="int8").model
    (together,), (alone,) = (onnxhub.run(file, rows).values() for rows in (fresh, fresh[:1]))
    np.testing.assert_allclose(alone, together[:1], atol=1e-6)


def test_an_index_survives_float16(text_model):
    model, sample, fresh = text_model
    result = assert_same_answers(model, sample, precision="float16")
    assert [port.dtype for port in (*result.report.inputs, *result.report.outputs)] == ["float32", "float16"]
    assert changed_share(result, model, fresh) <= 0.01


def with_one_huge_input(*later):
    """One column is a thousand times the others, which int8 then rounds to zero."""
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((64,)), layers.Dense(64, name="raw"), *later])
    kernel, bias = model.layers[0].get_weights()
    kernel[0] /= 1000
    model.layers[0].set_weights([kernel, bias])
    return model, (random.normal(size=(200, 64)) * np.r_[1000, np.ones(63)]).astype("float32")


def test_a_model_that_int8_ruins_is_rescued_by_the_budget():
    model, rows = with_one_huge_input(layers.Dense(64, name="second"))
    assert assert_same_answers(model, rows, quantize="int8").report.verification.loss_figure.value > 0.5
    report = assert_same_answers(model, rows, quantize="int8", max_loss=0.02).report
    assert report.notices == ["1 of its layers compute in int8", "kept in float to meet --max-loss: raw"]
    assert 0 < report.verification.loss_figure.value <= 0.02


@pytest.mark.parametrize("options", [{"quantize": "int8"}, {"precision": "float16"}])
def test_a_budget_that_cannot_hold_is_refused(options):
    with pytest.raises(onnxhub.MismatchError, match="--max-loss 1e-06") as caught:
        onnxhub.convert(*with_one_huge_input(), max_loss=1e-6, **options)
    assert caught.value.exit_status == 3


def test_prices_are_refused_in_float16_and_survive_in_mixed_precision():
    prices = random.uniform(1e5, 9e5, (50, 3)).astype("float32")
    scaler = layers.Normalization(mean=prices.mean(axis=0), variance=prices.var(axis=0))
    model = keras.Sequential(
        [keras.Input((3,)), scaler, layers.Dense(8, "relu"), layers.Dense(1), layers.Rescaling(1e6)]
    )
    with pytest.raises(onnxhub.MismatchError, match="not finite where the source's is: use --precision mixed_float16"):
        onnxhub.convert(model, prices, precision="float16")
    for sample in (prices, None):
        result = assert_same_answers(model, sample, precision="mixed_float16")
        assert "float16" in weight_types(result)
        assert result.report.verification.loss_figure.value < 0.01
