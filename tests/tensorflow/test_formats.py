"""Our readers of messages and checkpoints, held to TensorFlow's."""

import shutil
import struct

import cramjam
import google_crc32c
import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format

from onnxhub import OnnxHubError
from onnxhub.testing import assert_same_answers
from onnxhub_tf.formats import protos, sstable
from onnxhub_tf.formats.checkpoint import Checkpoint
from onnxhub_tf.formats.values import array_of
from onnxhub_tf.formats.vocabulary import locate, read_vocabulary
from tests.tensorflow.graphs import floats, tf1_session, v1

TYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?", "c8", "c16", ml_dtypes.bfloat16]
TENSORS = {
    **{np.dtype(t).name: (np.abs(floats(2, 3)) * 9).astype(t) for t in TYPES},
    **{f"scalar_{np.dtype(t).name}": np.array(3).astype(t) for t in TYPES},
    "negative": np.array(-3, "i1"),
    "empty": np.zeros((0, 3), "f4"),
    "strings": np.array([[b"", b"\xff\0"], ["é".encode(), b"x" * 300]], object),
    "string": np.array(b"one", object),
}


def assert_identical(ours, theirs):
    np.testing.assert_array_equal(ours, np.array(theirs, ours.dtype if ours.dtype == object else None), strict=True)


@pytest.mark.parametrize(
    "tensor",
    [
        *(pytest.param(tf.make_tensor_proto(value), id=name) for name, value in TENSORS.items()),
        pytest.param(tf.make_tensor_proto(2.5, shape=[3, 2]), id="one value repeats"),
        pytest.param(tf.make_tensor_proto(b"a", shape=[2]), id="one string repeats"),
        pytest.param(
            text_format.Parse(
                "dtype: DT_INT32 tensor_shape {dim {size: 4}} int_val: [1, 2]", tf.make_tensor_proto(0).__class__()
            ),
            id="last value repeats",
        ),
    ],
)
def test_constant_equals_tensorflows(tensor):
    assert_identical(array_of(protos.parse("TensorProto", tensor.SerializeToString(), "")), tf.make_ndarray(tensor))


def save(prefix, tensors):
    values = [tf.constant(value) for value in tensors.values()]
    tf.raw_ops.SaveV2(prefix=str(prefix), tensor_names=[*tensors], shape_and_slices=[""] * len(values), tensors=values)
    return prefix


def assert_reads_as_tensorflow(prefix):
    ours, theirs = Checkpoint(prefix), tf.train.load_checkpoint(str(prefix))
    assert sorted(ours.names()) == sorted(theirs.get_variable_to_shape_map())
    for name in ours.names():
        assert_identical(ours.read(name), theirs.get_tensor(name))


def test_checkpoint_of_every_type(tmp_path):
    assert_reads_as_tensorflow(save(tmp_path / "c", TENSORS))


def test_checkpoint_whose_index_has_many_blocks(tmp_path):
    assert_reads_as_tensorflow(save(tmp_path / "c", {f"{i}/{'long' * 200}": np.array(i) for i in range(700)}))


def test_checkpoint_in_shards(tmp_path):
    parts = [str(save(tmp_path / "parts" / name, {name: floats(3, seed=ord(name))})) for name in "abc"]
    tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=parts, destination_prefix=str(tmp_path / "c"))
    assert_reads_as_tensorflow(tmp_path / "c")


@pytest.mark.parametrize(("shape", "axis"), [([10, 4], 0), ([2, 30000], 1), ([200], 0)])
def test_partitioned_variable(tmp_path, shape, axis):
    with tf1_session() as session:
        v1.get_variable("parts", shape, partitioner=v1.fixed_size_partitioner(3, axis))
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, f"{tmp_path}/c")
    assert_reads_as_tensorflow(tmp_path / "c")


def test_weights_are_views_of_the_file(tmp_path):
    checkpoint = Checkpoint(save(tmp_path / "c", {"w": floats(50)}))
    assert np.shares_memory(checkpoint.read("w"), checkpoint.read("w"))


@pytest.mark.parametrize("suffix", ["index", "data-00000-of-00001"])
@pytest.mark.parametrize("name", ["float32", "strings"])
def test_no_flipped_bit_gives_other_values(tmp_path, suffix, name):
    file = save(tmp_path / "c", {name: TENSORS[name]}).with_suffix(f".{suffix}")
    data, refused = file.read_bytes(), 0
    for at in range(len(data)):
        file.unlink()
        file.write_bytes(data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :])
        try:
            assert_identical(Checkpoint(tmp_path / "c").read(name), TENSORS[name])
        except OnnxHubError:
            refused += 1
    assert refused > len(data) // 2


@pytest.mark.parametrize(("columns", "size", "offset"), [((-2, -1), None, 0), ((0, 1), None, 0), ((0, -1), 2, 5)])
def test_vocabulary_equals_tensorflows(tmp_path, columns, size, offset):
    (path := tmp_path / "words.txt").write_bytes("a b\t7\r\né\t-2\nlast\t0".encode())
    file = tf.lookup.TextFileInitializer(
        str(path), tf.string, columns[0], tf.int64, columns[1], size, value_index_offset=offset
    )
    attrs = {"key_index": columns[0], "value_index": columns[1], "vocab_size": size or -1, "offset": offset}
    ours = read_vocabulary(path, np.dtype(object), np.dtype("i8"), attrs | {"delimiter": "\t"})
    theirs = [part.numpy() for part in tf.lookup.StaticHashTable(file, -1).export()]
    assert dict(zip(*ours, strict=True)) == dict(zip(*theirs, strict=True))


@pytest.mark.parametrize("name", ["../../outside.txt", "../outside.txt", "{root}/outside.txt", "link.txt", "\0"])
def test_assets_stay_inside_the_models_folder(tmp_path, name):
    (tmp_path / "model" / "assets").mkdir(parents=True)
    (tmp_path / "outside.txt").write_text("a\n")
    (tmp_path / "model" / "assets" / "link.txt").symlink_to(tmp_path / "outside.txt")
    with pytest.raises(OnnxHubError, match="not in its folder"):
        locate(name.format(root=tmp_path), tmp_path / "model")


def as_varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + as_varint(number >> 7)


def snappy_table(entries):
    """A table with one block of entries, in which every block is compressed."""
    content = bytearray()

    def add_block(pairs):
        body = b"".join(b"\0" + as_varint(len(key)) + as_varint(len(value)) + key + value for key, value in pairs)
        packed = bytes(cramjam.snappy.compress_raw(body + struct.pack("<II", 0, 1))) + b"\1"
        handle = as_varint(len(content)) + as_varint(len(packed) - 1)
        content.extend(packed + struct.pack("<I", sstable.masked(google_crc32c.value(packed))))
        return handle

    data = add_block(sorted(entries.items()))
    handles = add_block([]) + add_block([(b"\xff", data)])
    return bytes(content) + handles.ljust(40, b"\0") + sstable.MAGIC


def test_compressed_index_is_read_as_tensorflow_reads_it(formats, tmp_path):
    index = shutil.copytree(formats["saved"], tmp_path / "saved") / "variables/variables.index"
    index.write_bytes(snappy_table(sstable.read_table(index.read_bytes())))
    assert_same_answers(tmp_path / "saved")
