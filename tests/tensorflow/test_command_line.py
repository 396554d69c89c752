"""A tf2onnx command line, with `onnxhub convert` in front."""

import shlex
import subprocess
import sys

import onnx
import pytest
import tensorflow as tf
import tf_keras
from click.testing import CliRunner

from onnxhub.cli import main
from tests.tensorflow.graphs import floats, save_module, tf1_session, v1
from tests.tensorflow.parity import raw

# Importing TensorFlow fails in the child, unless the command verifies.
SCRIPT = """
import sys
if sys.argv.pop(1) == "alone":
    sys.modules["tensorflow"] = None
from onnxhub.cli import main
main()
"""
ROWS = tf.TensorSpec([None, 4], name="x")


def in_child(folder, arguments, mode):
    command = [sys.executable, "-c", SCRIPT, mode, "convert", *shlex.split(arguments), "--output", "out.onnx"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@pytest.fixture
def convert(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda arguments: CliRunner().invoke(main, f"convert {arguments} --output out.onnx", catch_exceptions=False)


def edges(path):
    graph = onnx.load(path).graph
    return {
        e.name: [d.dim_param or d.dim_value for d in e.type.tensor_type.shape.dim]
        for e in (*graph.input, *graph.output)
    }


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (
            "--saved-model {saved} --tag serve --signature_def serving_default --opset 0",
            {"features": ["N", 4], "scores": ["N", 3]},
        ),
        (
            "--graphdef {binary} --inputs x:0[1,4] --outputs hidden:0,y:0 --large_model",
            {"x:0": [1, 4], "hidden:0": [1, 5], "y:0": [1, 3]},
        ),
        (
            "--checkpoint {checkpoint} --inputs hidden:0[-1,5] --outputs y:0 "
            "--rename-inputs in --rename-outputs out --opset 9",
            {"in": ["N", 5], "out": ["N", 3]},
        ),
    ],
)
def test_converts_without_tensorflow(formats, tmp_path, arguments, expected):
    done = in_child(tmp_path, arguments.format(**formats), "alone")
    assert done.returncode == 0, done.stderr
    assert "not compared" in done.stdout
    assert "[tensorflow]" in done.stdout
    assert edges(tmp_path / "out.onnx") == expected


def test_verification_keeps_tensorflow_quiet(formats, tmp_path, monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)
    done = in_child(tmp_path, f"--saved-model {formats['saved']}", "with TensorFlow")
    assert (done.returncode, done.stderr) == (0, "")
    assert "same answers as TensorFlow" in done.stdout


def test_keras_flag(convert, tmp_path):
    tf_keras.Sequential([tf_keras.layers.Dense(2, input_shape=(4,))]).save(tmp_path / "model.h5")
    assert convert("--keras model.h5").exit_code == 0


def test_defaults_and_layout(convert, tmp_path):
    with tf1_session() as session:
        x = v1.placeholder(tf.float32, [None, 6, 6, 3], "x")
        a, b = (v1.placeholder_with_default(2.0, [], name) for name in "ab")
        tf.add(tf.nn.conv2d(x, floats(3, 3, 3, 2), 1, "VALID") * a, b, "y")
        tf.io.write_graph(session.graph, str(tmp_path), "graph.pb", as_text=False)
    done = convert(
        "--graphdef graph.pb --inputs x:0,a:0 --use_default a --ignore_default b "
        "--inputs-as-nchw x:0 --outputs-as-nchw y:0"
    )
    assert done.exit_code == 0, done.stderr
    assert edges(tmp_path / "out.onnx") == {"x:0": ["N", 3, 6, 6], "b:0": [], "y:0": ["N", 2, 4, 4]}


@pytest.mark.parametrize("target", ["caffe2", "nhwc"])
def test_targets_that_are_refused(convert, formats, target):
    done = convert(f"--graphdef {formats['binary']} --target {target}")
    assert done.exit_code
    assert target in done.stderr


def test_all_signatures(convert, tmp_path):
    functions = {
        name: tf.function(f, input_signature=[ROWS]) for name, f in (("up", lambda x: x + 1), ("down", lambda x: x - 1))
    }
    tf.saved_model.save(tf.Module(), tmp_path / "model", functions)
    assert "--all-signatures" in convert("model").stderr
    assert convert("model --all-signatures").exit_code == 0
    ops = {path.name: onnx.load(path).graph.node[0].op_type for path in tmp_path.glob("*.onnx")}
    assert ops == {"out.up.onnx": "Add", "out.down.onnx": "Sub"}


def test_unsupported_ops(convert, tmp_path):
    save_module(
        tmp_path / "model",
        lambda x: (
            tf.tanh(raw.TanhGrad(y=x, dy=raw.SqrtGrad(y=x, dy=x)))
            + tf.cast(tf.bitcast(tf.cast(x, tf.float16), tf.bfloat16), tf.float32)
        ),
        ROWS,
    )
    file = tmp_path / "out.onnx"
    done = convert("--saved-model model")
    assert (done.exit_code, file.exists()) == (1, False)
    assert all(op in done.stderr for op in ("TanhGrad", "SqrtGrad", "Bitcast"))

    assert convert("--saved-model model --continue_on_error").exit_code == 1
    model = onnx.load(file)
    assert {node.op_type for node in model.graph.node if node.domain} == {"TanhGrad", "SqrtGrad", "Bitcast"}
    assert "Bitcast" in {entry.key: entry.value for entry in model.metadata_props}["incomplete"]

    done = convert("--saved-model model --custom-ops TanhGrad,Bitcast,SqrtGrad:acme --extra_opset acme:3")
    assert done.exit_code == 0, done.stderr
    model = onnx.load(file)
    assert {(n.op_type, n.domain) for n in model.graph.node} >= {
        ("TanhGrad", "ai.onnx.converters.tensorflow"),
        ("SqrtGrad", "acme"),
    }
    assert {entry.domain: entry.version for entry in model.opset_import}["acme"] == 3


def test_wrong_source_flag(convert, formats):
    assert "give it with --saved-model" in convert(f"--graphdef {formats['saved']}/saved_model.pb").stderr
