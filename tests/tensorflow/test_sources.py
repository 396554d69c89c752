"""Each kind of source converts and verifies, and what cannot is refused by name."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import onnxhub
from onnxhub import OnnxHubError, UnsupportedError
from onnxhub.testing import assert_same_answers
from onnxhub_tf.graph.endpoints import BATCH_SOURCES
from onnxhub_tf.ops.table import OPS
from tests.tensorflow.graphs import dense_graph, floats, freeze, save_module, tf1_session, v1
from tests.tensorflow.parity import assert_close, onnx_ops, raw, run, texts

ROWS, X = tf.TensorSpec([None, 4], name="x"), floats(3, 4)
WORDS = tf.TensorSpec([None], tf.string, "words")


def ports(result):
    return [port.name for port in result.report.inputs], [port.name for port in result.report.outputs]


def function_of(body, *specs):
    return tf.function(body, input_signature=specs or [ROWS], autograph=False)


@pytest.mark.parametrize("kind", ["checkpoint", "saved", "binary", "text"])
def test_tf1_file(formats, kind):
    names = (["features"], ["scores"]) if kind == "saved" else (["x:0"], ["y:0"])
    assert ports(assert_same_answers(formats[kind])) == names


@pytest.mark.parametrize("name", ["", "model.ckpt", "model.ckpt.index", "model.ckpt.data-00000-of-00001"])
def test_checkpoint_by_any_of_its_names(formats, name):
    assert_same_answers(formats["checkpoint"].parent / name)


@pytest.mark.parametrize("kind", ["binary", "text"])
def test_graph_is_known_by_its_content(formats, tmp_path, kind):
    (tmp_path / "model").write_bytes(formats[kind].read_bytes())
    assert_same_answers(tmp_path / "model")


class Scaler(tf.Module):
    def __init__(self):
        self.weight, self.shift = tf.Variable(floats(4, 4)), tf.constant(floats(200, 4))

    @tf.function(input_signature=[ROWS])
    def __call__(self, x):
        return {"scaled": tf.nn.relu(x @ self.weight, "inner") + self.shift[7], "row": tf.gather(self.weight, 1)}

    @tf.function(input_signature=[ROWS])
    def negate(self, x):
        return -x


@pytest.mark.parametrize(
    "form",
    [lambda m: m, lambda m: m.__call__, lambda m: m.__call__.get_concrete_function()],
    ids=["module", "function", "concrete"],
)
def test_in_memory(form):
    module = Scaler()
    assert ports(assert_same_answers(form(module))) == (["x"], ["row", "scaled"])


def test_saved_and_loaded_modules_have_signatures(tmp_path):
    module = Scaler()
    tf.saved_model.save(module, tmp_path, {"serving_default": module.__call__, "negate": module.negate})
    for model in (module, tmp_path, tf.saved_model.load(tmp_path)):
        assert ports(assert_same_answers(model, outputs=["scaled"])) == (["x"], ["scaled"])
        assert onnx_ops(assert_same_answers(model, signature_def="negate").model.graph) == ["Neg"]
        with pytest.raises(OnnxHubError, match=r"no signature other: choose one of .*negate"):
            onnxhub.convert(model, signature_def="other")


def test_keras_3_model_saved_without_export(tmp_path):
    network = keras.Sequential([keras.Input((4,)), keras.layers.Dense(3, bias_initializer="normal")])
    tf.saved_model.save(network, tmp_path)
    assert_close(run(assert_same_answers(tmp_path).model, X), [network(X)])


def test_function_without_a_signature_is_traced():
    function = tf.function(lambda a, b: a * 2 + b)
    assert ports(assert_same_answers(function, (X, X))) == (["a", "b"], ["output_0"])
    assert ports(assert_same_answers(function, inputs=["u=float32[N,4]", "v=float32[4]"]))[0] == ["u", "v"]
    with pytest.raises(OnnxHubError, match="no input_signature"):
        onnxhub.convert(function)


@pytest.mark.parametrize("resource", [False, True])
def test_session_and_graph(resource):
    with tf1_session() as session:
        dense_graph(resource)
        with pytest.raises(OnnxHubError, match="no value for"):
            onnxhub.convert(session)
        session.run(v1.global_variables_initializer())
        before = session.graph.version
        assert_same_answers(session)
        assert_same_answers(session.graph)
        assert session.graph.version == before
    with pytest.raises(OnnxHubError, match=r"no value for the variable \w+: .* freeze"):
        onnxhub.convert(session.graph.as_graph_def())


def test_tensors_inside_a_tf2_function(tmp_path):
    tf.saved_model.save(module := Scaler(), tmp_path, module.__call__)
    head = onnxhub.convert(tmp_path, outputs=["StatefulPartitionedCall/inner:0"])
    tail = onnxhub.convert(tmp_path, inputs=["inner:0[-1,4]"], outputs=["scaled"])
    assert "inside a function" in head.report.verification.reason
    assert_close(run(tail.model, *run(head.model, X)), [module(X)["scaled"]])


def test_input_in_mid_graph_cuts_off_what_cannot_convert(tmp_path):
    with tf1_session() as session:
        image = tf.cast(tf.io.decode_png(v1.placeholder(tf.string, [], "png"), 3), tf.float32, "image")
        tf.reduce_mean(image, [0, 1], name="colour")
    assert assert_same_answers(session.graph).report.inputs[0].dtype == "uint8"
    assert ports(assert_same_answers(session.graph, inputs=["image:0[-1,-1,3]"])) == (["image:0"], ["colour:0"])

    file = tf.io.write_graph(session.graph, str(tmp_path), "graph.pb", as_text=False)
    assert assert_same_answers(file, inputs=["DecodePng:0[-1,-1,3]"]).report.inputs[0].dtype == "uint8"


PAIRS = {"component_types": [tf.int64, tf.float32]}


def queue(kind):
    return kind(**PAIRS, shapes=[[], [4]])


def iterated(kind):
    shapes = {"output_types": [tf.int64, tf.float32], "output_shapes": [[None], [None, 4]]}
    return kind(iterator=raw.IteratorV2(shared_name="", container="", **shapes), **shapes)


BATCHES = {
    "IteratorGetNext": iterated,
    "IteratorGetNextSync": iterated,
    "QueueDequeue": lambda take: take(handle=queue(raw.FIFOQueue), **PAIRS),
    "QueueDequeueV2": lambda take: take(handle=queue(raw.FIFOQueueV2), **PAIRS),
    "QueueDequeueMany": lambda take: take(handle=queue(raw.PaddingFIFOQueue), n=3, **PAIRS),
    "QueueDequeueManyV2": lambda take: take(handle=queue(raw.RandomShuffleQueueV2), n=3, **PAIRS),
    "QueueDequeueUpTo": lambda take: take(handle=queue(raw.FIFOQueue), n=3, **PAIRS),
    "QueueDequeueUpToV2": lambda take: take(handle=queue(raw.FIFOQueueV2), n=3, **PAIRS),
}


@pytest.mark.parametrize("name", BATCH_SOURCES)
def test_iterator_or_queue_gives_inputs(name):
    """The GraphDef records no shapes, so they come from the ops' attributes."""
    with tf1_session() as session:
        tf.tanh(BATCHES[name](getattr(raw, name))[1], "y")
    (port,) = assert_same_answers(session.graph.as_graph_def()).report.inputs
    shape = [4] if name.removesuffix("V2") == "QueueDequeue" else ["N", 4]
    assert (port.name, port.dtype, port.shape) == (f"{name}:1", "float32", shape)


def test_dataset_is_cut_off():
    with tf1_session() as session:
        data = tf.data.Dataset.from_tensor_slices((X, [1, 2, 3])).batch(2)
        tf.tanh(v1.data.make_one_shot_iterator(data).get_next()[0], "y")
    assert ports(assert_same_answers(session.graph)) == (["IteratorGetNext:0"], ["y:0"])


def test_given_shape_replaces_the_recorded_ones():
    with tf1_session() as session:
        tf.reshape(tf.exp(v1.placeholder(tf.float32, [1, 4], "x")), [-1, 2], "y")
    model = onnxhub.convert(session.graph, inputs=["x:0[-1,4]"]).model
    assert not model.graph.output[0].type.tensor_type.shape.dim[0].HasField("dim_value")
    assert_close(run(model, X), [np.exp(X).reshape(-1, 2)])


def test_doubt_is_listed():
    with tf1_session() as session:
        x = v1.placeholder(tf.float32, None, "x")
        tf.sin(x, "one"), tf.cos(x, "two")
    with pytest.raises(OnnxHubError, match="--outputs one:0,two:0"):
        onnxhub.convert(session.graph)
    assert_same_answers(session.graph, outputs=["one:0"])
    with pytest.raises(OnnxHubError, match="no tensor ones:0: is it one:0"):
        onnxhub.convert(session.graph, outputs=["ones:0"])
    assert_same_answers(session.graph, X, outputs=["two:0"])


def test_training_graph_with_a_switch_for_batch_norm(tmp_path):
    with tf1_session() as session:
        x, training = (
            v1.placeholder(tf.float32, [None, 3, 3, 4], "x"),
            v1.placeholder_with_default(False, [], "training"),
        )
        normed = tf_keras.layers.BatchNormalization()(x, training=training)
        kept = tf.cond(training, lambda: tf.nn.dropout(normed, 0.5), lambda: normed)
        train = v1.train.AdamOptimizer().minimize(tf.reduce_sum(tf.nn.softmax(kept, name="y") ** 2))
        session.run(v1.global_variables_initializer())
        session.run(train, {x: floats(5, 3, 3, 4), training: True})
        prefix = v1.train.Saver().save(session, f"{tmp_path}/model")
    with pytest.raises(OnnxHubError, match=r"--outputs .*y:0"):
        onnxhub.convert(prefix)
    assert "If" not in onnx_ops(assert_same_answers(prefix, outputs=["y:0"]).model.graph)
    assert ports(onnxhub.convert(prefix, outputs=["y:0"], ignore_default="training")) == (
        ["x:0", "training:0"],
        ["y:0"],
    )


def test_partitioned_embedding(tmp_path):
    with tf1_session() as session:
        table = v1.get_variable("table", [10, 4], partitioner=v1.fixed_size_partitioner(3))
        tf.identity(v1.nn.embedding_lookup(table, v1.placeholder(tf.int64, [None, 2], "ids"), "div"), "y")
        session.run(v1.global_variables_initializer())
        assert_same_answers(
            v1.train.Saver().save(session, f"{tmp_path}/model"), np.arange(10).reshape(5, 2), outputs="y:0"
        )


def from_file(path):
    path.write_text("cat\ndog\n")
    return tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(str(path), tf.string, -2, tf.int64, -1), -1)


def filled(table):
    table.insert(["cat", "dog"], tf.constant([0, 1], tf.int64))
    return table


TABLES = {
    "asset": from_file,
    "pairs": lambda _: tf.lookup.StaticHashTable(
        tf.lookup.KeyValueTensorInitializer(["cat", "dog"], tf.range(2, dtype=tf.int64)), -1
    ),
    "mutable": lambda _: filled(tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)),
    "dense": lambda _: filled(tf.lookup.experimental.DenseHashTable(tf.string, tf.int64, -1, "<empty>", "<gone>", 8)),
}


@pytest.mark.parametrize("kind", TABLES)
def test_table_of_a_tf2_model(tmp_path, kind):
    table = TABLES[kind](tmp_path / "words.txt")
    save_module(tmp_path / "model", table.lookup, WORDS, table=table)
    (tmp_path / "words.txt").unlink(missing_ok=True)
    assert run(assert_same_answers(tmp_path / "model").model, texts(["dog", "", "cat"]))[0].tolist() == [1, -1, 0]


def test_table_of_a_tf1_model(tmp_path):
    with tf1_session() as session:
        words = v1.placeholder(tf.string, [None], "words")
        ids = tf.identity(from_file(tmp_path / "words.txt").lookup(words), "ids")
        builder = v1.saved_model.Builder(f"{tmp_path}/saved")
        signatures = {"predict": v1.saved_model.predict_signature_def({"words": words}, {"ids": ids})}
        assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
        builder.add_meta_graph_and_variables(session, ["serve"], signatures, assets, main_op=v1.tables_initializer())
        builder.add_meta_graph(["eval", "gpu"])
        builder.save()
        tf.io.write_graph(session.graph, str(tmp_path), "graph.pb", as_text=False)
    for model in (tmp_path / "graph.pb", tmp_path / "saved"):
        assert run(assert_same_answers(model).model, texts(["dog", "?"]))[0].tolist() == [1, -1]
    with pytest.raises(OnnxHubError, match="--tag serve or --tag eval,gpu"):
        onnxhub.convert(tmp_path / "saved", tag="eval")


def test_text_vectorization(tmp_path):
    layer = tf_keras.layers.TextVectorization(ngrams=2, output_mode="tf_idf")
    layer.adapt(["The cat sat.", "A dog, a cat!"])
    model = tf_keras.Sequential([tf_keras.Input((1,), dtype=tf.string), layer, tf_keras.layers.Dense(2)])
    model.export(tmp_path)
    assert_same_answers(tmp_path, texts([["the CAT, sat"], [""], ["dog a  bird"]]))


def test_everything_unsupported_is_listed_at_once():
    total = tf.Variable(0.0)

    def body(x):
        looped = tf.while_loop(lambda a: a[0, 0] < 3, lambda a: [tf.linalg.sqrtm(a)], [x])[0]
        text = tf.strings.regex_replace(tf.strings.as_string(x, shortest=True), r"\p{Greek}+", "b")
        return looped, text, tf.math.sobol_sample(4, 3) + total.assign_add(1.0)

    with pytest.raises(UnsupportedError) as caught:
        onnxhub.convert(function_of(body))
    causes = [
        "MatrixSquareRoot has no",
        "make them a constant",
        "shortest=True",
        "--extra-opset ai.onnx.contrib:1",
        "keeps no state",
    ]
    assert [cause for cause in causes if cause not in str(caught.value)] == []


@pytest.mark.parametrize(
    ("body", "spec", "message"),
    [
        (tf.signal.rfft, ROWS, "return its real and imaginary parts"),
        (tf.abs, tf.TensorSpec([4], tf.complex64), "take its real and imaginary parts"),
        (lambda x: tf.transpose(x, tf.argsort(x[0, :2])), ROWS, "permutation is computed at run time"),
        (lambda x: tf.bitcast(x, tf.bfloat16), ROWS, "Bitcast from float32"),
    ],
)
def test_refusal_names_the_way_out(body, spec, message):
    with pytest.raises(OnnxHubError, match=message):
        onnxhub.convert(function_of(body, spec))


def test_prints_are_dropped_and_checks_kept():
    def body(x):
        tf.debugging.assert_less(x, 1e9)
        tf.print(x[:0])
        return tf.stop_gradient(tf.debugging.check_numerics(-x, ""))

    assert assert_same_answers(function_of(body)).report.verification.guards


def test_number_that_tensorflow_cannot_parse_fails_too():
    model = onnxhub.convert(function_of(tf.strings.to_number, WORDS), verify=False).model
    with pytest.raises(Exception, match=r"not.a.number"):
        run(model, texts(["12abc"]))


def test_same_bytes_each_time(formats):
    assert len({onnxhub.convert(formats["saved"], verify=False).model.SerializeToString() for _ in range(2)}) == 1


def test_frozen_tf2_function_keeps_its_loop():
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    weight = tf.Variable(floats(4))
    function = function_of(lambda x: tf.scan(lambda a, b: a * weight + b, x)).get_concrete_function()
    for lowered in (False, True):
        assert_same_answers(convert_variables_to_constants_v2(function, lowered).graph.as_graph_def())


def test_frozen_tf1_loop_with_a_variable():
    with tf1_session() as session:
        weight = v1.get_variable("weight", [4], use_resource=False)
        tf.identity(tf.scan(lambda a, b: a * weight + b, v1.placeholder(tf.float32, [None, 4], "x")), "y")
        session.run(v1.global_variables_initializer())
        assert_same_answers(freeze(session, "y"))


def test_names_inside_functions_do_not_shadow_outer_ones():
    inner = tf.function(lambda y: tf.add(y + 2, 1.0, "x"), autograph=False)
    assert_same_answers(function_of(lambda x: (x * 2, inner(x), inner(x * 3))), X)
    with pytest.raises(OnnxHubError, match="several tensors"):
        onnxhub.convert(function_of(lambda x: (inner(x), inner(-x))), outputs=["add/y:0"])


def test_signature_input_by_its_tf2onnx_name(tmp_path):
    save_module(tmp_path, lambda x: x + 1, ROWS)
    (port,) = assert_same_answers(tmp_path, inputs=["x:0[2,4]"]).report.inputs
    assert (port.name, port.shape) == ("x:0", [2, 4])


def test_saved_model_without_a_signature(tmp_path):
    tf.saved_model.save(tf.train.Checkpoint(weight=tf.Variable(1.0)), tmp_path)
    with pytest.raises(OnnxHubError, match="has no signature: save it with"):
        onnxhub.convert(tmp_path)


def test_mismatch_names_the_op(formats, monkeypatch):
    monkeypatch.setitem(OPS, "Relu", OPS["Elu"])
    with pytest.raises(onnxhub.MismatchError, match="first step that diverges is hidden"):
        onnxhub.convert(formats["binary"])


@pytest.mark.parametrize(
    ("spec", "value", "dense"),
    [
        (tf.RaggedTensorSpec([None, None]), tf.ragged.constant([[1.0, 2, 3, 4], [], [5]]), lambda x: x.to_tensor()),
        (tf.SparseTensorSpec([None, 4]), tf.sparse.from_dense(X * (X > 0)), tf.sparse.to_dense),
    ],
    ids=["ragged", "sparse"],
)
def test_parts_of_a_composite_input_have_their_own_lengths(tmp_path, spec, value, dense):
    save_module(tmp_path, lambda x: dense(x), spec)
    result = onnxhub.convert(tmp_path, verify=False)
    assert "N" not in [port.shape[0] for port in result.report.inputs]
    assert_close(run(result.model, *tf.nest.flatten(value, expand_composites=True)), [dense(value)])
