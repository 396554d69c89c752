"""Files for TensorRT keep within its operator table. No TensorRT runs here, so onnxruntime gives their answers."""

import json
import pickle

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from sklearn.linear_model import LogisticRegression

import onnxhub
from onnxhub.ir import Step
from onnxhub.targets.tensorrt import OPS
from onnxhub.testing import assert_same_answers
from tests.core.graphs import assert_same, build, lower, run
from tests.core.test_guards import Gather
from tests.integration.test_targets import GRADE, MODELS, X, fitted

random = np.random.default_rng(0)
CUBE = random.normal(size=(3, 4, 6)).astype("float32")
IMAGE = random.normal(size=(2, 3, 4, 5)).astype("float32")
INTS = random.integers(0, 4, (3, 4))
BYTES = INTS.astype("uint8")


@pytest.mark.parametrize("name", [name for name in MODELS if name != "textbook"])
def test_classic_models_hold_only_the_ops_and_types_of_the_table(name):
    graph = onnx.shape_inference.infer_shapes(assert_same_answers(*fitted(name), target="tensorrt").model).graph
    assert {node.op_type for node in graph.node} <= OPS.keys()
    types = {onnx.TensorProto.DataType.Name(x.type.tensor_type.elem_type) for x in (*graph.input, *graph.value_info)}
    assert types <= {"FLOAT", "INT32", "INT64", "BOOL"}


def test_string_classes_become_indices(tmp_path, cli):
    names = np.array(["low", "mid", "töp"])
    model = LogisticRegression().fit(X, names[GRADE])
    result = assert_same_answers(model, X, target="tensorrt", rename_outputs=["grade", "chances"])
    assert any(notice.startswith("grade is the class's index") for notice in result.report.notices)
    metadata = {item.key: item.value for item in result.model.metadata_props}
    assert json.loads(metadata["class_names"]) == {"grade": names.tolist()}
    np.testing.assert_array_equal(names[onnxhub.run(result.model, X)["grade"]], model.predict(X))

    result.save(tmp_path / "model.onnx")
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(model))
    np.save(tmp_path / "rows.npy", X)
    verified = cli("verify", tmp_path / "model.pkl", tmp_path / "model.onnx", "--sample", tmp_path / "rows.npy")
    assert "same answers" in verified.output


def test_a_string_input_is_refused_by_name():
    with pytest.raises(onnxhub.UnsupportedError, match=r"input city +an input of type string is not available"):
        onnxhub.convert(*fitted("textbook"), target="tensorrt")


@pytest.mark.parametrize(("opset", "limit"), [(8, "starts at opset 9"), (25, "stops at opset 24|out of range")])
def test_opsets_outside_its_range_are_refused(opset, limit):
    with pytest.raises(onnxhub.OnnxHubError, match=limit):
        onnxhub.convert(fitted("ridge")[0], target="tensorrt", opset=opset)


def scatter_sum(op, x):
    return op.ScatterND(x, [[0], [0]], x[:2], reduction="add")


def cubic(op, x):
    return op.Resize(x, None, np.float32([1, 1, 2, 2]), mode="cubic")


# By the op that must be gone.
LOWERED = {
    "BitwiseAnd": (lambda op, x: op.BitwiseAnd(x, 2), INTS),
    "Compress": (lambda op, x: op.Compress(x, x[:, 0, 0] > 0, axis=0), CUBE),
    "DFT": (lambda op, x: op.DFT(x[..., None], None, 2), CUBE),
    "EyeLike": (lambda op, x: op.EyeLike(x), INTS),
    "OneHot": (lambda op, x: op.OneHot(x, op.size(x, 0), np.float32([0, 1])), INTS),
    "Resize": (cubic, IMAGE),
    "ScatterND": (scatter_sum, CUBE),
    "DequantizeLinear": (lambda op, x: op.DequantizeLinear(x, np.float32(0.5), np.uint8(3)), BYTES),
    "LayerNormalization": (lambda op, x: op.node("LayerNormalization", x, CUBE[0, 0], outputs=2), CUBE),
    "STFT": (lambda op, x: op.STFT(x[:, :, :2], 1, None, 2, onesided=0), CUBE),
}


@pytest.mark.parametrize("name", LOWERED)
def test_what_the_table_excludes_is_lowered(name):
    function, x = LOWERED[name]
    graph = build(function, x, free=1)
    lowered = lower(graph, target="tensorrt")
    assert {node.op_type for node in lowered.graph} <= OPS.keys() - {name}
    assert_same(run(lowered, x), run(lower(graph), x), atol=1e-5)


def test_a_pool_of_a_sequence_becomes_one_of_an_image():
    graph = build(lambda op, x: op.MaxPool(x, kernel_shape=[3], strides=[2], pads=[1, 0]), CUBE, free=1)
    lowered = lower(graph, target="tensorrt")
    assert [len(node.inputs[0].shape) for node in lowered.graph if node.op_type == "MaxPool"] == [4]
    assert_same(run(lowered, CUBE), run(lower(graph), CUBE))


def counted(op, x):
    return op.loop(lambda turn: Step(scanned=[turn]), trips=op.size(x, 0))


def growing(op, x):
    return op.loop(lambda turn, rows: Step([op.Concat(rows, rows, axis=1)]), [x], trips=2)


def quantised(op, x):
    return op.DequantizeLinear(op.QuantizeLinear(x, np.float32(0.5), np.int8(3)), np.float32(0.5), np.int8(3))


REFUSED = {
    "MatMulInteger": (lambda op, x: op.MatMulInteger(x, BYTES.T), BYTES),
    "Det": (lambda op, x: op.Det(x[:, :, :4]), CUBE),
    "Unique": (lambda op, x: op.Unique(x), INTS),
    "SequenceConstruct": (lambda op, x: op.SequenceAt(op.SequenceConstruct(x, x), 0), CUBE),
    "Cast that gives int16": (lambda op, x: x.astype("int16"), INTS),
    "MaxPool with dilations": (lambda op, x: op.MaxPool(x, kernel_shape=[2, 2], dilations=[2, 2]), IMAGE),
    "ReduceSum along axes that only a run can tell": (lambda op, x: op.ReduceSum(x, x[0, :1]), INTS[:, :1] * 0),
    "TopK of 3840 items or more": (lambda op, x: op.TopK(x, [3840]), np.zeros((1, 4000), "float32")),
    "Loop that stacks a number of results that only a run can tell": (counted, CUBE),
    "Loop whose state changes shape": (growing, CUBE),
    "QuantizeLinear with a zero point other than 0": (quantised, CUBE),
}


@pytest.mark.parametrize("form", REFUSED)
def test_what_cannot_be_lowered_is_refused_by_name(form):
    function, x = REFUSED[form]
    lowered = lower(build(function, x, free=1), target="tensorrt")
    assert f"{form} is not available" in [reason for _, reason in lowered.blocked]


@pytest.mark.parametrize("classes", [[False, True], np.uint8([0, 255])], ids=["bool", "uint8"])
def test_a_rejected_rows_label_is_none_of_the_classes(classes, cli, tmp_path):
    rows = np.random.default_rng(0).normal(size=(40, 2)).astype(np.float32)
    model = LogisticRegression().fit(rows, np.asarray(classes)[(rows[:, 0] > 0) * 1])
    result = onnxhub.convert(model, rows, target="tensorrt")
    assert any("label is int64" in notice for notice in result.report.notices)
    result.save(tmp_path / "model.onnx")
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(model))
    assert "same answers" in cli("verify", tmp_path / "model.pkl", tmp_path / "model.onnx").stdout
    expected, rows[1, 1] = model.predict(rows).astype(np.int64), np.nan
    expected[1] = -(2**31)
    labels, _ = ReferenceEvaluator(result.model, new_ops=[Gather]).run(None, {"X": rows})
    np.testing.assert_array_equal(labels, expected)
