"""Bands, kernels' channels and sparse ranks that only the run settles. One file must serve each of them."""

import numpy as np
import onnxruntime
import pytest
import tensorflow as tf

import onnxhub

BANDS = [(-1, 2), (1, 1), (-2, -1), (0, 0), (1, 3)]
K = tf.TensorSpec([2], tf.int32)


def floats(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def spec(*shape, dtype=tf.float32):
    return tf.TensorSpec(shape, dtype)


def assert_same_for_each(function, specs, calls):
    model = onnxhub.convert(tf.function(function, input_signature=specs), verify=False).model
    session = onnxruntime.InferenceSession(model.SerializeToString())
    for arrays in calls:
        answers = session.run(None, {port.name: x for port, x in zip(session.get_inputs(), arrays, strict=True)})
        for ours, theirs in zip(answers, tf.nest.flatten(function(*arrays)), strict=True):
            assert ours.shape == theirs.shape
            assert np.abs(ours - theirs.numpy()).max(initial=0) < 1e-5


@pytest.mark.parametrize("align", ["RIGHT_LEFT", "LEFT_RIGHT"])
def test_band_is_taken(align):
    calls = [(floats(2, 3, 4), np.int32(band)) for band in BANDS]
    specs = [spec(None, 3, 4), K]
    assert_same_for_each(lambda x, k: tf.linalg.diag_part(x, k=k, padding_value=7.0, align=align), specs, calls)


def test_band_is_set():
    calls = [(floats(2, 3, 4), np.int32(band)) for band in BANDS]
    calls = [(x, -tf.linalg.diag_part(x, k=k).numpy(), k) for x, k in calls]
    specs = [spec(None, 3, 4), tf.TensorSpec(None), K]
    assert_same_for_each(lambda x, band, k: tf.linalg.set_diag(x, band, k=k), specs, calls)


def test_band_becomes_a_matrix():
    calls = [(floats(2, high - low + 1, 4), np.int32([low, high])) for low, high in BANDS]
    assert_same_for_each(lambda band, k: tf.linalg.diag(band, k=k, padding_value=7.0), [spec(2, None, 4), K], calls)


def test_size_of_a_matrix_is_given_at_run_time():
    calls = [(floats(3), np.int32(size)) for size in ([-1, -1], [3, -1], [-1, 4], [5, 4])]
    assert_same_for_each(lambda x, n: tf.linalg.diag(x, k=1, num_rows=n[0], num_cols=n[1]), [spec(3), K], calls)


@pytest.mark.parametrize("channels", [None, 4])
@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda x, w: tf.nn.conv2d(x, w, 2, "SAME"), [(4, 3), (4, 1), (2, 6)]),
        (lambda x, w: tf.nn.depthwise_conv2d(x, w, [1] * 4, "VALID"), [(4, 1), (4, 3)]),
        (lambda x, w: tf.nn.conv2d_transpose(x, w, [1, 10, 10, tf.shape(w)[2]], 2), [(1, 4), (3, 4)]),
    ],
    ids=["plain and in groups", "depthwise", "transposed"],
)
def test_kernel_with_free_channels(function, shapes, channels):
    calls = [(floats(1, 5, 5, 4), floats(3, 2, *shape)) for shape in shapes]
    assert_same_for_each(function, [spec(1, 5, 5, channels), spec(3, 2, None, None)], calls)


def test_sparse_reshape_of_any_rank():
    def reshaped(indices, shape, wanted):
        return tuple(tf.raw_ops.SparseReshape(input_indices=indices, input_shape=shape, new_shape=wanted))

    calls = [
        ([[0, 1, 2], [1, 2, 3]], [2, 3, 4], [-1, 6]),
        ([[5], [23]], [24], [2, 2, -1, 3]),
        ([[2**24, 2**25 - 1]], [2**25 + 1, 2**25 + 3], [-1]),
        (np.zeros((0, 2)), [3, 4], [12]),
    ]
    specs = [spec(None, None, dtype=tf.int64), spec(None, dtype=tf.int64), spec(None, dtype=tf.int64)]
    assert_same_for_each(reshaped, specs, [[np.array(part, np.int64) for part in call] for call in calls])
