"""TFLite files, held to the LiteRT interpreter."""

import math
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter

import onnxhub
from onnxhub_tf.lite import builtins
from tests.mutations import assert_survives_mutation
from tests.tensorflow.lite_files import LiteFile

FOLDER = Path(__file__).with_name("fixtures") / "lite"
NOT_COMPARED = ("counter", "flex", "signatures")
BYTES = {onnx.TensorProto.INT8, onnx.TensorProto.UINT8}
RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.normal(0, 0.5, shape).astype(np.float32)


def verified(path, sample=None, **options):
    result = onnxhub.convert(path, sample, **options)
    assert result.report.verification.status == "same", result.report.verification.reason
    return result


def run(model, **feeds):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)


def op_types(model):
    return [node.op_type for node in model.graph.node]


@pytest.mark.parametrize("name", sorted({path.stem for path in FOLDER.iterdir()} - set(NOT_COMPARED)))
def test_file_gives_the_interpreters_answers(name):
    verified(FOLDER / f"{name}.tflite")


@pytest.mark.parametrize("form", ["int8", "uint8"])
def test_quantised_file_keeps_its_integers(form):
    result = verified(FOLDER / f"vision_{form}.tflite")
    graph = result.model.graph
    ports = {onnx.helper.tensor_dtype_to_np_dtype(x.type.tensor_type.elem_type) for x in (*graph.input, *graph.output)}
    assert ports == {np.dtype(form)}
    assert {tensor.data_type for tensor in graph.initializer if len(tensor.dims) > 1} == BYTES
    makers = {node.output[0]: node.op_type for node in graph.node}
    products = [node for node in graph.node if node.op_type in ("Conv", "ConvTranspose", "Gemm")]
    assert {makers[name] for node in products for name in node.input} == {"DequantizeLinear"}
    assert any("8 steps" in notice for notice in result.report.notices)


def test_activations_of_16_bits_are_not_rounded_to_8():
    file = onnxhub.convert(FOLDER / "dense_int16.tflite", verify=False).model
    interpreter = Interpreter(str(FOLDER / "dense_int16.tflite"))
    interpreter.allocate_tensors()
    (port,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    x = RANDOM.integers(-20_000, 20_000, port["shape"]).astype(port["dtype"])
    interpreter.set_tensor(port["index"], x)
    interpreter.invoke()
    np.testing.assert_allclose(
        *run(file, **{file.graph.input[0].name: x}), interpreter.get_tensor(result["index"]), atol=4
    )


@pytest.mark.parametrize("form", ["int8", "weights"])
def test_dequantize_writes_floats(form):
    model = verified(FOLDER / f"vision_{form}.tflite", dequantize=True).model
    assert not {"QuantizeLinear", "DequantizeLinear"} & set(op_types(model))
    assert model.graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT


@pytest.mark.parametrize("form", ["int8", "weights", "int8_inside"])
def test_tolerance_in_steps_lets_no_fault_through(form, monkeypatch):
    monkeypatch.setitem(builtins.BUILTINS, "ADD", lambda site: site.add("Sub", *site.all_real()))
    with pytest.raises(onnxhub.MismatchError):
        onnxhub.convert(FOLDER / f"vision_{form}.tflite")


@pytest.mark.parametrize("options", [{"precision": "float16"}, {"quantize": "int8"}], ids=str)
def test_quantised_file_is_not_narrowed_again(options):
    with pytest.raises(onnxhub.UsageError, match="quantised already"):
        onnxhub.convert(FOLDER / "vision_int8.tflite", **options)


@pytest.mark.parametrize("opset", [11, 13])
def test_quantised_file_at_an_older_opset(opset):
    verified(FOLDER / "vision_int8.tflite", opset=opset)


@pytest.mark.parametrize(("signature", "given", "made"), [("encode", "x", "code"), ("decode", "code", "x")])
def test_signature_is_chosen(signature, given, made):
    graph = verified(FOLDER / "signatures.tflite", signature_def=signature).model.graph
    assert ([x.name for x in graph.input], [x.name for x in graph.output]) == ([given], [made])
    assert graph.input[0].type.tensor_type.shape.dim[0].dim_param == "N"


def test_graph_names():
    model = verified(FOLDER / "signatures.tflite", signature_def="encode", use_graph_names=True).model
    assert model.graph.input[0].name == "encode_x:0"


def test_flex_ops_use_tensorflows_converters():
    x = floats(3, 4)
    (y,) = run(onnxhub.convert(FOLDER / "flex.tflite").model, x=x)
    np.testing.assert_allclose(y, np.vectorize(math.erf)(np.roll(x, 1, 1)) + 1, atol=1e-6)


def test_state_is_refused():
    with pytest.raises(onnxhub.UnsupportedError, match="keeps no state"):
        onnxhub.convert(FOLDER / "counter.tflite")


def test_all_custom_ops_are_listed_and_can_be_cut_off(tmp_path):
    file = LiteFile()
    x, y, z, last = file.input([2]), file.tensor([2]), file.tensor([2]), file.tensor([2])
    path = file.op("TANH", [x], [y]).op("Warp", [y], [z]).op("Weft", [z], [last]).save(tmp_path)
    with pytest.raises(onnxhub.UnsupportedError, match=r"(?s)custom op Warp.*custom op Weft"):
        onnxhub.convert(path)
    assert op_types(onnxhub.convert(path, outputs=["t1"]).model) == ["Tanh"]


def detector(folder, **options):
    file = LiteFile()
    anchors = np.abs(floats(40, 4)) * np.float32([0.5, 0.5, 1, 1]) + np.float32(0.2)
    inputs = [file.input([1, 40, 4]), file.input([1, 40, 4]), file.constant(anchors)]
    settings = {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0, "num_classes": 3}
    settings |= {"max_detections": 10, "max_classes_per_detection": 1, "nms_iou_threshold": 0.3}
    outputs = [file.tensor([]) for _ in range(4)]
    return file.op("TFLite_Detection_PostProcess", inputs, outputs, **settings | options).save(folder)


@pytest.mark.parametrize("threshold", [0.0, 0.9, 50.0])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_classes_per_detection": 2},
        {"max_classes_per_detection": 9},
        {"use_regular_nms": True, "detections_per_class": 4},
    ],
    ids=str,
)
def test_detection_post_processing(tmp_path, options, threshold):
    sample = {"t0": floats(1, 40, 4), "t1": floats(1, 40, 4)}
    verified(detector(tmp_path, nms_score_threshold=threshold, **options), sample)


def lstm_weights(file, *, coupled=False, peepholes=False, projected=False):
    width = 2 if projected else 5
    shapes = [(5, 3)] * 4 + [(5, width)] * 4 + [(5,) if peepholes else None] * 3 + [(5,)] * 4
    shapes += [(2, 5), (2,)] if projected else [None, None]
    for place in (0, 4, 8, 11) if coupled else ():
        shapes[place] = None
    return [-1 if shape is None else file.constant(floats(*shape)) for shape in shapes]


@pytest.mark.parametrize(
    ("parts", "options"),
    [
        ({}, {"timeMajor": True}),
        ({}, {"cellClip": 0.2}),
        ({"coupled": True}, {}),
        ({"coupled": True, "peepholes": True}, {}),
        ({"peepholes": True, "projected": True}, {"projClip": 0.3}),
    ],
    ids=str,
)
def test_fused_lstm(tmp_path, parts, options):
    file = LiteFile()
    width = 2 if parts.get("projected") else 5
    inputs = [file.input([4, 4, 3]), *lstm_weights(file, **parts)]
    inputs += [file.tensor([4, size], is_state=True) for size in (width, 5)]
    name, table = "UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTMOptions"
    verified(
        file.op(name, inputs, [file.tensor([4, 4, width])], table, fusedActivationFunction=4, **options).save(tmp_path)
    )


@pytest.mark.parametrize("clip", [0.0, 0.2])
def test_fused_bidirectional_lstm(tmp_path, clip):
    file = LiteFile()
    inputs = [file.input([6, 2, 3]), *lstm_weights(file), *lstm_weights(file)]
    inputs += [file.tensor([2, 5], is_state=True) for _ in range(4)] + [-1] * 9
    options = {"fusedActivationFunction": 4, "mergeOutputs": True, "cellClip": clip}
    outputs = [file.tensor([6, 2, 10])]
    verified(
        file.op("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, outputs, "BidirectionalSequenceLSTMOptions", **options).save(
            tmp_path
        )
    )


@pytest.mark.parametrize("directions", [1, 2])
def test_fused_rnn(tmp_path, directions):
    file = LiteFile()
    inputs = [file.input([2, 6, 3])]
    for _ in range(directions):
        inputs += [file.constant(floats(*shape)) for shape in ((5, 3), (5, 5), (5,))]
        inputs.append(file.tensor([2, 5], is_state=True))
    outputs = [file.tensor([2, 6, 5]) for _ in range(directions)]
    if directions == 1:
        file.op("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, outputs, "SequenceRNNOptions", fusedActivationFunction=1)
    else:
        table = "BidirectionalSequenceRNNOptions"
        file.op("BIDIRECTIONAL_SEQUENCE_RNN", [*inputs, -1, -1, -1], outputs, table, fusedActivationFunction=4)
    verified(file.save(tmp_path))


def test_old_uint8_convolution_whose_range_is_its_activation(tmp_path):
    file = LiteFile()
    x = file.input([1, 5, 5, 2], "uint8", scale=0.02, zero_point=128)
    kernel = file.constant(RANDOM.integers(0, 256, (3, 2, 2, 2), np.uint8), scale=0.01, zero_point=120)
    bias = file.constant(np.int32([900, -500, 0]), scale=0.0002)
    y = file.tensor([1, 5, 5, 3], "uint8", scale=6 / 255)
    path = file.op("CONV_2D", [x, kernel, bias], [y], "Conv2DOptions", strideW=1, strideH=1).save(tmp_path)
    verified(path)
    verified(path, dequantize=True)


def test_weights_of_four_bits(tmp_path):
    file = LiteFile()
    table = file.constant(RANDOM.integers(0, 256, 12, np.uint8), (6, 4), "int4", scale=0.1)
    verified(file.op("EMBEDDING_LOOKUP", [file.input([5], "int32"), table], [file.tensor([5, 4])]).save(tmp_path))


def test_ranks_of_quantised_values_are_not_called_the_same(tmp_path):
    file = LiteFile()
    x, scores = file.input([3, 5], "int8", scale=0.05), file.tensor([3, 5], "int8", scale=1 / 128)
    file.op("TANH", [x], [scores])
    file.op(
        "ARG_MAX", [scores, file.constant(np.int32([1]))], [file.tensor([3], "int32")], "ArgMaxOptions", outputType=2
    )
    verification = onnxhub.convert(file.save(tmp_path)).report.verification
    assert verification.status == "not compared"
    assert "--outputs 't1'" in verification.reason
    verified(file.save(tmp_path), outputs=["t1"])


def test_network_that_amplifies_rounding_is_not_called_the_same(tmp_path):
    file = LiteFile()
    x, y = file.input([1, 64], "int8", scale=1.0), file.tensor([1, 64], "int8", scale=1.0)
    neighbours = np.eye(64, dtype=np.int8) - np.eye(64, k=1, dtype=np.int8)
    file.op("FULLY_CONNECTED", [x, file.constant(neighbours, scale=50.0), -1], [y], "FullyConnectedOptions")
    verification = onnxhub.convert(file.save(tmp_path), np.zeros((1, 64), np.int8)).report.verification
    assert verification.status == "not compared"
    assert "moves by 50 steps" in verification.reason


@pytest.mark.parametrize("length", [0, 6, 40, 3000])
def test_file_that_is_cut_short(tmp_path, length):
    (tmp_path / "model.tflite").write_bytes((FOLDER / "vision_int8.tflite").read_bytes()[:length])
    with pytest.raises(onnxhub.OnnxHubError, match=r"cut short|no TFLite file|empty"):
        onnxhub.convert(tmp_path / "model.tflite")


@pytest.mark.parametrize("name", ["vision_int8", "control", "sparse", "vocabulary", "flex", "lstm_float32"])
def test_mutations(tmp_path, name):
    assert_survives_mutation(Path(shutil.copy(FOLDER / f"{name}.tflite", tmp_path)), 100)


def test_command_line_needs_no_tensorflow(tmp_path):
    script = (
        "import sys; sys.modules['tensorflow'] = None; import runpy; runpy.run_module('onnxhub', run_name='__main__')"
    )
    arguments = ["convert", "--tflite", FOLDER / "vision_int8.tflite", "--output", tmp_path / "model.onnx"]
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "same answers as LiteRT" in done.stdout + done.stderr
