"""Signatures that parse records or decode images, and inputs of unknown rank."""

import numpy as np
import onnxruntime
import pytest
import tensorflow as tf

import onnxhub

RECORDS = tf.TensorSpec([None], tf.string, "records")
FEATURES = {
    "age": tf.io.FixedLenFeature([], tf.float32, 0.0),
    "city": tf.io.FixedLenFeature([1], tf.string),
    "visits": tf.io.FixedLenSequenceFeature([2], tf.int64, allow_missing=True),
    "tags": tf.io.VarLenFeature(tf.string),
    "ids": tf.io.VarLenFeature(tf.int64),
    "prices": tf.io.RaggedFeature(tf.float32),
}


def verified(model, sample=None, **options):
    result = onnxhub.convert(model, sample, **options)
    assert result.report.verification.status == "same", result.report.verification.reason
    return result


def saved(folder, function, *specs):
    module = tf.Module()
    module.serve = tf.function(function, input_signature=specs)
    tf.saved_model.save(module, str(folder), signatures=module.serve)
    return folder


def run(result, **feeds):
    return onnxruntime.InferenceSession(result.model.SerializeToString()).run(None, feeds)


def ranks(result):
    return {port.name: len(port.type.tensor_type.shape.dim) for port in result.model.graph.input}


def scores(row):
    lists = [tf.sparse.to_dense(row[name]) for name in ("tags", "ids")]
    prices = row["prices"].to_tensor() if isinstance(row["prices"], tf.RaggedTensor) else row["prices"]
    return [row["age"] * 2, row["city"] == "Rome", tf.reduce_sum(row["visits"], -1), *lists, prices]


def test_features_become_inputs(tmp_path):
    folder = saved(tmp_path, lambda records: scores(tf.io.parse_example(records, FEATURES)), RECORDS)
    sample = {
        "age": np.float32([3, 4]),
        "city": np.array([["Rome"], ["Oslo"]], object),
        "visits": np.arange(12).reshape(2, 3, 2),
        "tags": np.array([["a", "", "b"], ["", "", ""]], object),
        "ids": np.array([[-1, 7], [0, -1]]),
        "prices": np.float32([[1, np.nan], [2, 3]]),
    }
    result = verified(folder, sample)
    assert ranks(result) == {name: array.ndim for name, array in sample.items()}
    assert run(result, **sample)[4].tolist() == [[7], [0]]
    assert any("tf.Example" in notice and "ids with -1" in notice for notice in result.report.notices)
    fixed = verified(folder, inputs=["tags[N,5]"]).model.graph.input
    assert [port.type.tensor_type.shape.dim[1].dim_value for port in fixed if port.name == "tags"] == [5]


def test_single_record():
    signature = [tf.TensorSpec([], tf.string)]
    function = tf.function(lambda x: scores(tf.io.parse_single_example(x, FEATURES)), input_signature=signature)
    assert ranks(verified(function))["age"] == 0


def test_parser_of_tensorflow_1():
    with tf.Graph().as_default() as graph:
        parsed = tf.raw_ops.ParseExample(
            serialized=tf.compat.v1.placeholder(tf.string, name="records"),
            names=[],
            sparse_keys=["ids"],
            dense_keys=["x"],
            dense_defaults=[tf.zeros([0])],
            sparse_types=[tf.int64],
            dense_shapes=[[2]],
        )
        tf.add(parsed.dense_values[0], tf.cast(tf.reduce_sum(parsed.sparse_values[0]), tf.float32), name="y")
    assert ranks(verified(graph.as_graph_def(), outputs=["y:0"])) == {"x": 2, "ids": 2}


def thumbnails(files, decode=lambda file: tf.io.decode_jpeg(file, 3)):
    return tf.map_fn(lambda file: tf.image.resize(decode(file), (3, 4)), files, fn_output_signature=tf.float32)


def from_base64(text):
    return tf.io.decode_image(tf.io.decode_base64(text), 1, expand_animations=False)


def from_records(records):
    return thumbnails(tf.io.parse_example(records, {"photo": tf.io.FixedLenFeature([], tf.string)})["photo"])


@pytest.mark.parametrize(
    ("function", "shape", "expected"),
    [
        (lambda x: thumbnails(x), [None], {"x": 4}),
        (lambda x: thumbnails(x[::-1, 0], from_base64), [None, 1], {"x": 5}),
        (lambda x: tf.image.resize(tf.io.decode_png(x, 4), (2, 2)), [], {"x": 3}),
        (from_records, [None], {"photo": 4}),
    ],
)
def test_file_takes_pixels(tmp_path, function, shape, expected):
    result = verified(saved(tmp_path, function, tf.TensorSpec(shape, tf.string, "x")))
    assert ranks(result) == expected
    assert any("pixels" in notice for notice in result.report.notices)


def test_files_whose_bytes_are_read_are_refused():
    function = tf.function(lambda x: (thumbnails(x), tf.strings.length(x)), input_signature=[RECORDS])
    with pytest.raises(onnxhub.UnsupportedError, match="DecodeJpeg has no converter"):
        onnxhub.convert(function)


def of_unknown_rank(function, *dtypes):
    specs = [tf.TensorSpec(None, dtype, name) for dtype, name in zip(dtypes, "xy", strict=False)]
    return tf.function(function, input_signature=specs)


def test_unknown_rank_stays_unknown():
    result = verified(of_unknown_rank(lambda x: x * 0.5 + 2, tf.float32))
    for shape in [(), (3,), (2, 1, 3)]:
        np.testing.assert_array_equal(run(result, x=np.ones(shape, np.float32))[0], np.full(shape, 2.5), strict=False)


def test_product_tells_the_shape():
    assert ranks(verified(of_unknown_rank(lambda x: tf.raw_ops.MatMul(a=x, b=tf.ones([5, 2])), tf.float32))) == {"x": 2}


def test_op_that_needs_the_rank_asks_for_it():
    with pytest.raises(onnxhub.UnsupportedError, match="--inputs"):
        onnxhub.convert(of_unknown_rank(lambda x: tf.linalg.diag_part(x), tf.float32))


@pytest.mark.parametrize(
    ("function", "ids"),
    [
        (tf.math.segment_mean, [0, 0, 2]),
        (tf.math.segment_max, [0, 2, 2]),
        (lambda x, y: tf.math.unsorted_segment_sum(x, y, 3), [[2, 0], [-1, 2], [0, 0]]),
    ],
)
def test_segments_of_unknown_rank(function, ids):
    result = onnxhub.convert(of_unknown_rank(lambda x, y: function(x, y), tf.float32, tf.int32), verify=False)
    for shape in [(3, 2), (3, 2, 4)]:
        x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
        np.testing.assert_allclose(run(result, x=x, y=np.int32(ids))[0], function(x, ids), rtol=1e-6)


def test_diagonal_whose_number_is_an_input():
    def diagonals(x, k):
        part = tf.linalg.diag_part(x, k=k)
        return [part, tf.linalg.diag(part, k=k), tf.linalg.set_diag(x, -part, k=k)]

    specs = [tf.TensorSpec([2, 3, 4], name="x"), tf.TensorSpec([], tf.int32, "k")]
    result = onnxhub.convert(tf.function(diagonals, input_signature=specs), verify=False)
    x = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    for k in (-2, 0, 1, 3):
        for ours, theirs in zip(run(result, x=x, k=np.array(k, np.int32)), diagonals(x, k), strict=True):
            np.testing.assert_array_equal(ours, theirs)
