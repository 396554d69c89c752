"""Ops with no CPU kernel, held to what TensorFlow computes for the same model on a CPU."""

import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tf_keras.src.layers.rnn.gru_lstm_utils import canonical_to_params

import onnxhub
from tests.tensorflow.cases.mathematics import z
from tests.tensorflow.graphs import save_module
from tests.tensorflow.parity import assert_close, flatten, floats, i32, other, raw, run

STEPS, LENGTHS, UNITS = floats(4, 6, 3), i32([6, 1, 4, 5]), 5
MODES = {
    "lstm": (tf_keras.layers.LSTM, {}, [0, 1, 2, 3]),
    "gru": (tf_keras.layers.GRU, {}, [1, 0, 2]),
    "rnn_relu": (tf_keras.layers.SimpleRNN, {"activation": "relu"}, [0]),
}


def answers(function, x):
    spec = tf.TensorSpec([None, None, *x.shape[2:]])
    traced = tf.function(lambda x: flatten(function(x)), input_signature=[spec], autograph=False)
    return run(onnxhub.convert(traced, verify=False).model, x)


def keras_stack(mode, starts, directions, mask):
    """The outputs and last states of Keras layers, and their weights gate by gate, as cuDNN gets them."""
    kind, options, order = MODES[mode]
    x, outputs, finals, matrices, biases = tf.constant(STEPS), [], [], [], []
    for index, start in enumerate(starts):
        backwards = bool(index % directions)
        layer = kind(UNITS, return_sequences=True, return_state=True, go_backwards=backwards, **options)
        layer.zero_output_for_mask = True
        layer.build(x.shape)
        layer.set_weights([floats(*weight.shape, low=-1 - index) / 4 for weight in layer.get_weights()])
        y, *final = layer(x, initial_state=[tf.constant(start), tf.constant(-start)][: 1 + (mode == "lstm")], mask=mask)
        outputs.append(y[:, ::-1] if backwards else y)
        finals.append(final)
        x = tf.concat(outputs[-directions:], 2) if len(outputs) % directions == 0 else x
        *weights, bias = layer.get_weights()
        for found, parts in ((matrices, weights), (biases, bias if mode == "gru" else [bias / 4, bias * 0.75])):
            found += [np.split(part, len(order), -1)[gate] for part in parts for gate in order]
    return x, [np.stack(parts) for parts in zip(*finals, strict=True)], matrices, biases


@pytest.mark.parametrize(
    ("name", "mode", "layers", "directions"),
    [
        ("CudnnRNN", "lstm", 1, 1),
        ("CudnnRNNV2", "gru", 2, 1),
        ("CudnnRNN", "rnn_relu", 1, 2),
        ("CudnnRNNV3", "lstm", 2, 2),
    ],
)
def test_cudnn_op_equals_the_keras_layers_that_it_stands_for(name, mode, layers, directions):
    starts, has_lengths = other(layers * directions, len(STEPS), UNITS) / 4, name == "CudnnRNNV3"
    y, finals, matrices, biases = keras_stack(
        mode, starts, directions, tf.sequence_mask(LENGTHS) if has_lengths else None
    )
    options = {"rnn_mode": mode, "direction": "bidirectional" if directions > 1 else "unidirectional"}

    def swapped(x):
        return tf.transpose(x, [1, 0, 2])

    def function(x):
        if has_lengths:
            sizes = {"num_layers": layers, "num_units": UNITS, "input_size": 3}
            packed = raw.CudnnRNNCanonicalToParams(**sizes, weights=[m.T for m in matrices], biases=biases, **options)
            inputs = {"input": x, "input_h": swapped(starts), "input_c": swapped(-starts), "params": packed}
            y, *states = raw.CudnnRNNV3(**inputs, **options, sequence_lengths=LENGTHS, time_major=False)[:3]
            return y, *map(swapped, states)
        packed = canonical_to_params(matrices, biases, tf.constant([-1]), transpose_weights=True)
        y, *states = getattr(raw, name)(input=swapped(x), input_h=starts, input_c=-starts, params=packed, **options)
        return swapped(y), *states[: len(finals)]

    assert_close(answers(function, STEPS), [y, *finals])


def test_cudnn_ctc_loss_equals_the_one_that_tensorflow_takes_on_a_cpu():
    x, labels = tf.constant(floats(6, 4, 3)), tf.sparse.from_dense(i32([[1, 1, 2], [2, 0, 0], [2, 1, 0], [1, 2, 1]]))
    with tf.GradientTape() as tape:
        tape.watch(x)
        loss = tf.nn.ctc_loss(labels, x, None, LENGTHS, blank_index=0)
    inputs = {"labels_indices": labels.indices, "labels_values": labels.values, "sequence_length": LENGTHS}
    assert_close(answers(lambda x: raw.CTCLossV2(inputs=x, **inputs), x), [loss, tape.gradient(loss, x)])


def test_summary_says_why_they_are_not_compared(tmp_path):
    module = save_module(tmp_path, lambda x: abs(tf.signal.rfftnd(x, [6, 3], [1, 2])), tf.TensorSpec([None, 6, 3]))
    for model in (tmp_path, module):
        found = onnxhub.convert(model, STEPS).report.verification
        assert (found.status, "no kernel for RFFTND" in found.reason) == ("not compared", True)


def test_transforms_over_axes_equal_those_of_fixed_rank():
    signal, x = tf.signal, floats(2, 3, 4, 6)
    actual = answers(
        lambda x: [
            signal.fftnd(z(x), [4, 6], [2, 3]),
            signal.ifftnd(z(x), [3, 4, 6], [-3, -2, -1]),
            signal.rfftnd(x, [3, 8], [-2, -1]),
            signal.irfftnd(z(x), [4, 10], [-2, -1]),
        ],
        x,
    )
    expected = [signal.fft2d(z(x)), signal.ifft3d(z(x)), signal.rfft2d(x, [3, 8]), signal.irfft2d(z(x), [4, 10])]
    assert_close(actual, flatten(expected))
