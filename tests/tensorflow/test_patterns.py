"""Groups of nodes become single ops, and those that only look alike keep their own meaning."""

import math

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tf_keras.src.layers.rnn import legacy_cells

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.tensorflow.graphs import freeze, tf1_session, v1
from tests.tensorflow.parity import assert_close, floats, i32, onnx_ops, other, raw, run

STEPS = floats(4, 6, 3)
# Whole, with a hole and a tail, with a late start, and empty.
HOLED = STEPS * np.array([[1] * 6, [1, 0, 1, 1, 0, 0], [0, 0, 1, 1, 1, 1], [0] * 6], "f4")[:, :, None]
LIBRARIES = pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras 3", "keras 2"])


def ops_of(function, *arrays, free=1):
    """Checks the answers, and gives the ops that the file has."""
    specs = [tf.TensorSpec([None] * min(free, x.ndim - 1) + list(x.shape[min(free, x.ndim - 1) :])) for x in arrays]
    traced = tf.function(lambda *xs: function(*xs), input_signature=specs, autograph=False)
    model = onnxhub.convert(traced, verify=False).model
    assert_close(run(model, *arrays), [y.numpy() for y in tf.nest.flatten(function(*map(tf.constant, arrays)))], 1e-4)
    return onnx_ops(model.graph)


def built(layer, shape):
    layer.build(shape)
    layer.set_weights([floats(*weight.shape, low=-0.7, high=0.7) for weight in layer.get_weights()])
    return layer


# Each makes a layer of a cell's class, and says whether a mask comes before it.
RECURRENT = {
    "last output": (lambda cell, layers: cell(5), False),
    "sequence and state": (lambda cell, layers: cell(5, return_sequences=True, return_state=True), False),
    "backwards, no bias": (lambda cell, layers: cell(5, go_backwards=True, use_bias=False, activation="relu"), False),
    "gate by gate": (lambda cell, layers: cell(5, implementation=1, dropout=0.5, return_sequences=True), False),
    "masked": (lambda cell, layers: cell(5, return_sequences=True, return_state=True), True),
    "masked, last output": (lambda cell, layers: cell(5), True),
    "masked both ways": (lambda cell, layers: layers.Bidirectional(cell(5, return_sequences=True)), True),
}


@LIBRARIES
@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
@pytest.mark.parametrize("form", RECURRENT)
def test_keras_loop_becomes_native(library, kind, form):
    (make, is_masked), masking = RECURRENT[form], library.layers.Masking()
    layer = built(make(getattr(library.layers, kind), library.layers), (None, None, 3))
    ops = ops_of(lambda x: layer(masking(x) if is_masked else x), HOLED, free=2)
    # A TopK packs the steps that the mask lets through.
    assert (kind in ops, "Loop" in ops, "TopK" in ops) == (True, False, is_masked)


@LIBRARIES
def test_initial_state_and_early_reset(library):
    layers, masking = library.layers, library.layers.Masking()
    lstm = built(layers.LSTM(5, return_state=True), HOLED.shape)
    gru = built(layers.GRU(5, reset_after=False, return_sequences=True, return_state=True), HOLED.shape)

    def function(x, h):
        return [*lstm(masking(x), initial_state=[h, h * 2]), *gru(masking(x), initial_state=[h])]

    assert {"LSTM", "GRU", "Loop"} & set(ops_of(function, HOLED, other(4, 5))) == {"LSTM", "GRU"}


@pytest.mark.parametrize(
    "make",
    [
        lambda layers: layers.SimpleRNN(5, return_sequences=True),
        lambda layers: layers.LSTM(5, activation="gelu"),
        lambda layers: layers.RNN([layers.LSTMCell(4), layers.GRUCell(5)], return_sequences=True),
    ],
    ids=["simple", "other activation", "stacked cells"],
)
def test_other_cells_stay_loops(make):
    layer, masking = built(make(keras.layers), HOLED.shape), keras.layers.Masking()
    assert "Loop" in ops_of(lambda x: layer(masking(x)), HOLED, free=2)


class BlockCell(legacy_cells.RNNCell):
    """What tf.contrib.rnn's block cells did."""

    output_size = 5

    def __init__(self, is_lstm):
        super().__init__()
        self.is_lstm = is_lstm

    @property
    def state_size(self):
        return (5, 5) if self.is_lstm else 5

    def call(self, x, state):
        if not self.is_lstm:
            h = raw.GRUBlockCell(
                x=x, h_prev=state, w_ru=floats(8, 10), w_c=floats(8, 5), b_ru=floats(10), b_c=floats(5)
            ).h
            return h, h
        peepholes = dict.fromkeys(["wci", "wcf", "wco"], floats(5))
        step = raw.LSTMBlockCell(
            x=x, cs_prev=state[0], h_prev=state[1], w=floats(8, 20), b=floats(20), cell_clip=-1, **peepholes
        )
        return step.h, (step.cs, step.h)


TF1_CELLS = {
    "BasicLSTMCell": (lambda: legacy_cells.BasicLSTMCell(5), "LSTM"),
    "LSTMCell": (lambda: legacy_cells.LSTMCell(5, forget_bias=0.3), "LSTM"),
    "GRUCell": (lambda: legacy_cells.GRUCell(5), "GRU"),
    "LSTMBlockCell": (lambda: BlockCell(True), "LSTM"),
    "GRUBlockCell": (lambda: BlockCell(False), "GRU"),
    "peepholes": (lambda: legacy_cells.LSTMCell(5, use_peepholes=True, cell_clip=0.4, num_proj=2), "Loop"),
}


@pytest.mark.parametrize("with_lengths", [False, True])
@pytest.mark.parametrize("name", TF1_CELLS)
def test_tf1_dynamic_rnn(tmp_path, name, with_lengths):
    make, expected = TF1_CELLS[name]
    with tf1_session() as session:
        x, lengths = v1.placeholder(tf.float32, [None, None, 3], "x"), v1.placeholder(tf.int32, [None], "lengths")
        cell = make()
        start = tf.nest.map_structure(lambda zeros: zeros + 0.3, cell.zero_state(tf.shape(x)[0], tf.float32))
        y, state = v1.nn.dynamic_rnn(cell, x, lengths if with_lengths else None, start)
        outputs = [tf.identity(y, "y").name, tf.identity(tf.concat(tf.nest.flatten(state), 1), "state").name]
        session.run(v1.global_variables_initializer())
        frozen = freeze(session, "y", "state")
        saver = v1.train.Saver(v1.trainable_variables(), allow_empty=True)
        checkpoint = saver.save(session, f"{tmp_path}/model") if v1.trainable_variables() else None
    sample = {"x:0": STEPS, "lengths:0": i32([5, 0, 2, 4])} if with_lengths else {"x:0": STEPS}
    for source in filter(None, (frozen, checkpoint)):
        ops = onnx_ops(assert_same_answers(source, sample, outputs=outputs).model.graph)
        assert {"LSTM", "GRU", "Loop"} & set(ops) == {expected}


IMAGES, KERNEL = floats(2, 9, 8, 3), other(3, 2, 3, 4)


def spread(x, convolve, block, pads, crops):
    return tf.batch_to_space(convolve(tf.space_to_batch(x, block, pads)), block, crops)


@pytest.mark.parametrize("free", [1, 3])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: tf.nn.with_space_to_batch(
            x, [2, 3], "SAME", lambda y, *_, **__: tf.nn.conv2d(y, KERNEL, 1, "VALID"), KERNEL.shape
        ),
        lambda x: tf.nn.depthwise_conv2d(x, KERNEL, [1] * 4, "VALID", dilations=[2, 2]),
        lambda x: spread(x[:, 0], lambda y: tf.nn.conv1d(y, KERNEL[:, 0], 1, "VALID"), [2], [[3, 1]], [[1, 1]]),
    ],
    ids=["same", "depthwise", "one axis"],
)
def test_dilated_convolution_is_one_conv(function, free):
    ops = ops_of(function, IMAGES, free=free)
    assert ops.count("Conv") == 1
    assert free > 1 or not {"Pad", "Reshape", "Slice"} & set(ops)


def test_strided_convolution_between_blocks_is_left_alone():
    ops_of(
        lambda x: spread(x, lambda y: tf.nn.conv2d(y, KERNEL, 2, "VALID"), [2, 2], [[1, 0], [0, 0]], [[0, 0]] * 2),
        IMAGES,
    )


def written_norm(x, axis=-1, keep=True):
    mean = tf.reduce_mean(x, axis, keepdims=keep)
    return (x - mean) / tf.sqrt(tf.reduce_mean(tf.square(x - mean), axis, keepdims=keep) + 1e-3)


@LIBRARIES
@pytest.mark.parametrize(
    "options", [{}, {"epsilon": 1e-12}, {"center": False}, {"scale": False, "epsilon": 1e-6}], ids=str
)
def test_keras_layer_norm_is_one_op(library, options):
    model = built(library.layers.LayerNormalization(**options), (None, None, 3))
    assert ops_of(model, STEPS, free=2) == ["LayerNormalization"]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: written_norm(x) * floats(3) + other(3), ["LayerNormalization"]),
        (
            lambda x: tf.nn.batch_normalization(x, *tf.nn.moments(x, [1, 2], keepdims=True), floats(3), other(3), 1e-5),
            ["LayerNormalization"],
        ),
        (tf.nn.gelu, ["Gelu"]),
        (lambda x: tf.nn.gelu(x, approximate=True), ["Gelu"]),
        (lambda x: keras.ops.gelu(x * x, approximate=False), ["Mul", "Gelu"]),
        (lambda x: x * (0.5 * (1.0 + tf.math.erf(x / tf.sqrt(2.0)))), ["Gelu"]),
        (lambda x: 0.5 * x * (1 + tf.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))), ["Gelu"]),
        (lambda x: tf.reshape(x, tf.concat([tf.shape(x)[:1], [tf.shape(x)[1] * tf.shape(x)[2]]], 0)), ["Reshape"]),
    ],
)
def test_written_forms_become_single_ops(function, expected):
    assert ops_of(function, STEPS) == expected


@pytest.mark.parametrize(
    "function",
    [
        lambda x: written_norm(x, 1),
        lambda x: written_norm(x[:3, 0], 1, keep=False),
        lambda x: 0.5 * x * (1 + tf.math.erf(x * 0.7)),
        lambda x: 0.5 * -x * (1 + tf.math.erf(x / math.sqrt(2))),
        lambda x: 0.5 * x * (1 + tf.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x))),
    ],
)
def test_lookalikes_keep_their_meaning(function):
    assert not {"Gelu", "LayerNormalization"} & set(ops_of(function, STEPS))
