"""A damaged file converts or is refused. It never raises anything else."""

import shutil

import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import onnxhub
from onnxhub import OnnxHubError
from onnxhub_tf.formats import protos
from tests.mutations import assert_survives_mutation, is_refused
from tests.tensorflow.graphs import floats, save_module, tf1_session, v1


@pytest.fixture(scope="module")
def files(formats, tmp_path_factory):
    folder = tmp_path_factory.mktemp("damage")
    with tf1_session() as session:
        x = v1.placeholder(tf.float32, [None, 4], "x")
        tf.identity(tf.map_fn(lambda row: tf.cond(row[0] > 0, lambda: row * floats(4), lambda: -row), x), "y")
        tf.io.write_graph(session.graph, str(folder), "frames.pb", as_text=False)
    (folder / "words.txt").write_text("cat\t1\ndog\t2\n")
    table = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(f"{folder}/words.txt", tf.string, 0, tf.int64, 1), 0
    )
    layers = [
        tf_keras.layers.Embedding(3, 2, mask_zero=True),
        tf_keras.layers.GRU(2),
        tf_keras.layers.LayerNormalization(),
    ]
    network = tf_keras.Sequential(layers)
    network.build([None, None])
    spec = tf.TensorSpec([None, None], tf.string)
    save_module(
        folder / "tf2", lambda words: tf.nn.gelu(network(table[words])), spec, table=table, weights=network.weights
    )
    return formats | {"frames": folder / "frames.pb", "tf2": folder / "tf2"}


def copied(files, kind, tmp_path):
    model = files[kind]
    if kind in ("saved", "tf2", "checkpoint"):
        return shutil.copytree(model if model.is_dir() else model.parent, tmp_path / "model")
    return shutil.copy(model, tmp_path / model.name)


@pytest.mark.parametrize(
    ("kind", "part"),
    [
        ("binary", ""),
        ("text", ""),
        ("frames", ""),
        ("saved", "saved_model.pb"),
        ("checkpoint", "model.ckpt.meta"),
        ("checkpoint", "checkpoint"),
        ("tf2", "assets/words.txt"),
    ],
)
def test_changed_bytes(files, tmp_path, kind, part):
    model = copied(files, kind, tmp_path)
    count = 20 if kind == "tf2" else 80
    assert_survives_mutation(model / part, count, lambda: onnxhub.convert(model, verify=False), alphabet=range(256))


def change_a_node(nodes, random):
    node, other = (nodes[i] for i in random.integers(len(nodes), size=2))
    change, attribute = random.integers(5), random.choice(sorted(node.attr) or [""])
    if change == 0:
        node.op = other.op
    elif change == 1 and node.input:
        node.input[random.integers(len(node.input))] = other.input[0] if other.input else other.name
    elif change == 2:
        node.attr.pop(attribute, None)
    elif change == 3 and other.attr:
        node.attr[attribute].CopyFrom(other.attr[random.choice(sorted(other.attr))])
    else:
        del node.input[-1:]


@pytest.mark.parametrize(("kind", "turns"), [("frames", 150), ("tf2", 30)])
def test_changed_nodes(files, tmp_path, kind, turns):
    model, random = copied(files, kind, tmp_path), np.random.default_rng(0)
    file = model / "saved_model.pb" if kind == "tf2" else model
    data = file.read_bytes()
    refused = 0
    for _ in range(turns):
        message = protos.parse("SavedModel" if kind == "tf2" else "GraphDef", data, "")
        graph = message.meta_graphs[0].graph_def if kind == "tf2" else message
        change_a_node(
            [*graph.node, *(node for function in graph.library.function for node in function.node_def)], random
        )
        file.write_bytes(message.SerializeToString())
        refused += is_refused(lambda: onnxhub.convert(model, verify=False))
    assert 0 < refused < turns


@pytest.mark.parametrize(
    ("part", "content", "message"),
    [
        ("saved_model.pb", b"", "holds no graph"),
        ("saved_model.pb", b"\x89PNG\r\n\x1a\n", "not a TensorFlow SavedModel"),
        ("variables/variables.index", None, r"variables\.index .* copy it too"),
        ("variables/variables.data-00000-of-00001", None, r"data-00000-of-00001 .* copy it too"),
        ("variables/variables.data-00000-of-00001", b"", "cut short"),
        ("assets/words.txt", None, "words.txt.* not in its folder"),
    ],
)
def test_message_names_the_part(files, tmp_path, part, content, message):
    model = copied(files, "tf2", tmp_path)
    (model / part).unlink()
    if content is not None:
        (model / part).write_bytes(content)
    with pytest.raises(OnnxHubError, match=message):
        onnxhub.convert(model)


def test_tf2_checkpoint_has_no_graph(tmp_path):
    tf.train.Checkpoint(weight=tf.Variable(1.0)).save(f"{tmp_path}/model")
    with pytest.raises(OnnxHubError, match="holds only weights"):
        onnxhub.convert(tmp_path)
