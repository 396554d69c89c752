"""What the files look like: native ops, free axes, state, precision and layout."""

import keras
import numpy as np
import onnx
import pytest
import tf_keras

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.keras.models import check_saved, functional, op_types, randomised
from tests.keras.tables import BOTH, KERAS_3, SEQUENCE, TOKENS, WORDS, embed, floats, image

FREE = (
    *("Conv2D(3,2,strides", "Conv2DTranspose", "AveragePooling2D", "MaxPooling1D", "DepthwiseConv2D", "UpSampling2D"),
    *("Resizing", "CenterCrop", "GroupNormalization(2", "ConvLSTM1D", "masked LSTM", "Bidirectional concat", "stacked"),
    *("masked MultiHead", "TimeDistributed", "MelSpectrogram", "STFTSpectrogram(log", "Cropping2D((", "masked Add"),
)


@pytest.mark.parametrize("name", [name for name in BOTH | KERAS_3 if name.startswith(FREE) and "first" not in name])
def test_free_axes(name):
    body, arrays = (BOTH | KERAS_3)[name]
    spatial = (1, 2) if arrays[0].ndim == 4 and "LSTM" not in name else (1,)
    inputs = [f"in{place}[N,T]" for place, x in enumerate(arrays) if x.ndim == 2 and x.shape[1] == 5]
    model = functional(body, arrays, free=spatial) if "LSTM," not in name else with_free_time(body, arrays)
    assert isinstance(assert_same_answers(model, arrays, inputs=inputs).report.inputs[0].shape[1], str)


def with_free_time(body, arrays):
    inputs = [keras.Input((None,), dtype="int32", name="in0"), keras.Input(arrays[1].shape[1:], name="in1")]
    return randomised(keras.Model(inputs, body(keras.layers, *inputs)))


@pytest.mark.parametrize(("layer", "native"), [("LSTM", "LSTM"), ("GRU", "GRU"), ("SimpleRNN", "RNN")])
def test_masked_recurrent_layers_are_native(layer, native):
    model = functional(lambda layers, x: layers.Bidirectional(getattr(layers, layer)(3))(embed(layers, x)), (TOKENS,))
    found = op_types(assert_same_answers(model, TOKENS))
    assert found.count(native) == 2
    assert not {"Loop", "Scan"} & set(found)


@pytest.mark.parametrize(("library", "suffix"), [(keras, ".keras"), (tf_keras, ".h5")])
def test_state_is_carried_through_inputs_and_outputs(library, suffix, tmp_path):
    layers = library.layers
    stack = [layers.LSTM(3, stateful=True, return_sequences=True, name="a"), layers.GRU(2, stateful=True, name="b")]
    model = randomised(library.Sequential([library.Input((5, 4), batch_size=4, name="x"), *stack]))
    check_saved(model, tmp_path / f"model{suffix}")
    result = assert_same_answers(model)
    state = {port.name: np.zeros(port.shape, "float32") for port in result.report.inputs[1:]}
    assert list(state) == ["a_state_0", "a_state_1", "b_state"]
    for x in (SEQUENCE, -SEQUENCE, SEQUENCE):
        answers = onnxhub.run(result.model, {"x": x, **state})
        np.testing.assert_allclose(answers["b"], model(x), atol=1e-5)
        state = {name: answers[f"{name}_next"] for name in state}


@pytest.mark.parametrize("kind", [keras.layers.LSTM, keras.layers.GRU])
def test_a_recurrent_layer_carries_a_gap_along(kind):
    model = keras.Sequential([keras.Input((5, 2)), keras.layers.Bidirectional(kind(3, return_sequences=True))])
    rows = np.random.default_rng(0).normal(size=(2, 5, 2)).astype("float32")
    rows[0, 2, 1] = np.nan
    (actual,) = onnxhub.run(onnxhub.convert(model).model, rows).values()
    np.testing.assert_allclose(actual, model.predict(rows, verbose=0), atol=1e-5)


def test_stateful_convolutional_lstm(tmp_path):
    stack = [keras.Input((3, 6, 2), batch_size=2), keras.layers.ConvLSTM1D(4, 3, stateful=True)]
    result = check_saved(randomised(keras.Sequential(stack)), tmp_path / "model.keras")
    assert [port.shape for port in result.report.inputs[1:]] == [[2, 4, 4]] * 2


def small_network(layers, x, dtype=None):
    x = layers.Normalization(mean=[0.485, 0.456, 0.406], variance=[0.3, 0.2, 0.1], dtype=dtype)(x / 255)
    x = layers.Conv2D(4, 3, dtype=dtype)(layers.ZeroPadding2D(dtype=dtype)(x))
    x = layers.ReLU(dtype=dtype)(layers.BatchNormalization(dtype=dtype)(x))
    return layers.Dense(3, "softmax")(layers.GlobalAveragePooling2D(dtype=dtype)(x))


@pytest.mark.parametrize(
    ("library", "suffix", "policy"),
    [(keras, ".keras", policy) for policy in ("mixed_float16", "mixed_bfloat16", "bfloat16")]
    + [(tf_keras, ".h5", "mixed_float16")],
)
def test_16_bit_policies(library, suffix, policy, tmp_path):
    x = image()
    model = functional(lambda layers, x: small_network(layers, x, policy), (x,), library)
    expected = np.asarray(model(x))
    for result in (check_saved(model, tmp_path / f"model{suffix}", x), assert_same_answers(model, x)):
        assert "16-bit layers compute in float32" in " ".join(result.report.notices)
        np.testing.assert_allclose(*onnxhub.run(result.model, x).values(), expected, atol=2e-2)
    np.testing.assert_array_equal(model(x), expected)


def test_float64():
    def body(layers, x):
        return layers.LSTM(2, dtype="float64")(layers.Dense(3, "tanh", dtype="float64")(x))

    result = assert_same_answers(functional(body, (SEQUENCE.astype("float64"),)))
    assert result.report.outputs[0].dtype == "float64"


@pytest.mark.parametrize("config", [None, keras.quantizers.Int8QuantizationConfig(activation_quantizer=None)])
def test_int8_weights_keep_8_bits(config, tmp_path):
    def body(layers, x):
        x = layers.Dense(64, "relu")(layers.Embedding(5, 300)(x))
        return layers.EinsumDense("abc,cde->abde", (5, 8, 4), bias_axes="de")(x)

    model = functional(body, (TOKENS,))
    model.quantize("int8", config=config)
    # Signed weights of a product with quantised rows would saturate on x86 without VNNI.
    of_products = onnx.TensorProto.UINT8 if config is None else onnx.TensorProto.INT8
    for result in (check_saved(model, tmp_path / "model.keras", TOKENS), assert_same_answers(model, TOKENS)):
        large = [tensor for tensor in result.model.graph.initializer if np.prod(tensor.dims) > 1000]
        assert [tensor.data_type for tensor in large] == [onnx.TensorProto.INT8, of_products, of_products]


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("int4", {"block_size": 4}),
        ("int4", {"block_size": -1}),
        ("int4", {"block_size": -1, "activation_quantizer": keras.quantizers.AbsMaxQuantizer()}),
        ("float8", None),
    ],
)
def test_int4_and_float8(mode, options, tmp_path):
    def body(layers, x):
        tied, untied = layers.ReversibleEmbedding(5, 7), layers.ReversibleEmbedding(5, 7, tie_weights=False)
        h = layers.Dense(7, use_bias=False)(layers.Dense(9, "relu")(layers.Embedding(5, 11)(x))) + tied(x) + untied(x)
        heads = layers.EinsumDense("abc,cde->abde", (5, 1, 3), bias_axes="de")(h)
        return [layers.EinsumDense("abde,dec->abc", (5, 3))(heads), tied(h, reverse=True), untied(h, reverse=True)]

    model = functional(body, (TOKENS,))
    model.quantize(mode, config=options and keras.quantizers.Int4QuantizationConfig(**options))
    expected = onnxhub.run(check_saved(model, tmp_path / "model.keras", TOKENS).model, TOKENS)
    np.testing.assert_equal(onnxhub.run(onnxhub.convert(model, verify=False).model, TOKENS), expected)


@pytest.mark.parametrize("mode", ["int8", "int4", "float8"])
def test_quantised_attention(mode, tmp_path):
    model = functional(lambda layers, x: layers.MultiHeadAttention(2, 3)(x, x), (SEQUENCE,))
    model.quantize(mode)
    assert op_types(assert_same_answers(model)).count("MatMulInteger") == 4 * (mode == "int8")
    if mode != "int8":
        model.save(tmp_path / "model.keras")
        with pytest.raises(onnxhub.UnsupportedError, match="convert the model in memory"):
            onnxhub.convert(tmp_path / "model.keras")


def test_other_quantisations_are_refused(tmp_path):
    model = functional(lambda layers, x: layers.Dense(4)(x), (floats(4),))
    model.quantize("ternary")
    model.save(tmp_path / "model.keras")
    for source in (model, tmp_path / "model.keras"):
        with pytest.raises(onnxhub.UnsupportedError, match="ternary"):
            onnxhub.convert(source)


@pytest.mark.parametrize("library", [keras, tf_keras])
def test_a_probe_shorter_than_a_window_is_no_mismatch(library):
    def body(layers, x):
        return layers.GlobalAveragePooling1D()(layers.AveragePooling1D(3, 2)(layers.Conv1D(2, 7)(x)))

    model = functional(body, (SEQUENCE,), library, free=(1,))
    before = [vars(layer).get("call") for layer in model.layers]
    assert_same_answers(model)
    assert [vars(layer).get("call") for layer in model.layers] == before


def test_padding_and_batch_norm_go_into_the_convolution():
    model = functional(small_network, (image(),), free=(1, 2))
    found = op_types(assert_same_answers(model))
    assert (found.count("Transpose"), found.count("Pad")) == (1, 0)
    assert found[found.index("Transpose") + 1 :][:3] == ["Conv", "Relu", "GlobalAveragePool"]


def test_channels_first_at_both_edges():
    model = functional(lambda layers, x: layers.Conv2D(2, 3, activation="softmax", name="y")(x / 255), (image(),))
    assert "Transpose" not in op_types(assert_same_answers(model, inputs_as_nchw=["in0"], outputs_as_nchw=["y"]))


@pytest.mark.parametrize(
    ("body", "x"),
    [
        (lambda layers, x: layers.Hashing(7, mask_value="")(x), WORDS),
        (lambda layers, x: layers.Hashing(5, output_mode="count")(x), TOKENS),
        (lambda layers, x: layers.StringLookup(vocabulary=["the"], num_oov_indices=3)(x), WORDS),
    ],
)
def test_hashing_needs_no_extension(body, x):
    model = functional(body, (x,))
    for options in ({}, {"extra_opset": "ai.onnx.contrib:1"}):
        assert "ai.onnx.contrib" not in assert_same_answers(model, x, **options).report.opsets


def test_crossing():
    pair = WORDS[:, :1], -TOKENS[:, 2:3].astype("int64")
    assert_same_answers(functional(lambda layers, a, b: layers.HashedCrossing(1000)((a, b)), pair), pair)


def test_a_lookup_without_unknown_values_fails_on_one():
    model = functional(lambda layers, x: layers.IntegerLookup(vocabulary=[3, 4], num_oov_indices=0)(x), (TOKENS,))
    result = assert_same_answers(model)
    with pytest.raises(onnxhub.OnnxHubError):
        onnxhub.run(result.model, TOKENS)
