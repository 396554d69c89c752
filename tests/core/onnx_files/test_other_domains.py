"""onnxruntime's own ops, and ops that nobody here knows."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest

import onnxhub
from onnxhub import MismatchError, UnsupportedError
from onnxhub.api.verify import verify_file
from onnxhub.frontends.onnx import table
from onnxhub.options import Options
from tests.core.onnx_files.oracle import (
    MICROSOFT,
    assert_kept,
    dense,
    floats,
    one_node,
    op_types,
    opsets,
    run,
    saved,
    written,
)

X, OTHER = floats(3, 5, 8), floats(3, 5, 8, seed=1)
SCALE, SHIFT = floats(8), floats(8, seed=1)
IMAGES = floats(2, 3, 6, 6)
LENGTHS = np.array([5, 2, 4], np.int32)
MASK = (np.arange(5) < LENGTHS[:, None]).astype(np.int32)
STEP, ZERO = np.float32(0.05), np.uint8(120)


def integers(*shape, dtype=np.uint8, high=256):
    return np.random.default_rng(shape).integers(0, high, shape).astype(dtype)


IDS, WEIGHTS = integers(3, 5, dtype=np.int32, high=7), integers(8, 24, dtype=np.int8, high=60)
FUSED = [
    ("Gelu", [X], {}),
    ("BiasGelu", [X, SHIFT], {}),
    ("FastGelu", [X, SHIFT], {}),
    ("QuickGelu", [X], {"alpha": 1.3}),
    ("SkipLayerNormalization", [X, OTHER, SCALE, SHIFT, SHIFT], {"fed": 2, "outputs": ["y", "", "", "total"]}),
    ("SkipSimplifiedLayerNormalization", [X, OTHER, SCALE], {"fed": 2, "epsilon": 0.1}),
    ("FusedMatMul", [X, OTHER], {"fed": 2, "transB": 1, "alpha": 0.3}),
    ("FusedMatMul", [X, OTHER], {"fed": 2, "transA": 1, "transBatchA": 1, "transBatchB": 1}),
    ("FusedGemm", [X[0], floats(4, 8)], {"transB": 1, "activation": "LeakyRelu", "activation_alpha": 0.2}),
    ("FusedConv", [IMAGES, floats(4, 3, 3, 3), floats(4)], {"activation": "Clip", "activation_params": [0.0, 1.5]}),
    ("FusedConv", [IMAGES, floats(3, 3, 1, 1), None, IMAGES], {"activation": "Relu"}),
    (
        "EmbedLayerNormalization",
        [IDS, IDS % 2, floats(7, 8), floats(9, 8), floats(2, 8), SCALE, SHIFT, MASK],
        {"fed": 2, "outputs": 3},
    ),
    ("Attention", [X, floats(8, 24), floats(24), LENGTHS], {"num_heads": 2}),
    ("Attention", [X, floats(8, 24), floats(24), np.array([5, 4, 3, 0, 2, 1], np.int32)], {"num_heads": 2}),
    ("Attention", [X, floats(8, 24), floats(24), MASK], {"num_heads": 4, "unidirectional": 1, "scale": 0.3}),
    (
        "Attention",
        [X, floats(8, 20), floats(20), None, None, floats(1, 2, 5, 5)],
        {"num_heads": 2, "qkv_hidden_sizes": [8, 8, 4]},
    ),
    ("MultiHeadAttention", [X, OTHER, OTHER * 2, floats(24), MASK], {"fed": 3, "num_heads": 2}),
    ("MultiHeadAttention", [X, OTHER, OTHER], {"fed": 3, "num_heads": 2, "unidirectional": 1}),
    ("DequantizeLinear", [integers(3, 4), STEP, ZERO], {}),
    ("DynamicQuantizeMatMul", [X, WEIGHTS, abs(floats(24)) / 50, None, floats(24)], {}),
    ("MatMulIntegerToFloat", [integers(3, 8), WEIGHTS, STEP, STEP, ZERO, np.int8(3), floats(24)], {}),
    ("QGemm", [integers(3, 8), STEP, ZERO, WEIGHTS.T, STEP, np.int8(0), np.arange(24, dtype=np.int32)], {"transB": 1}),
    ("QAttention", [integers(3, 5, 8), WEIGHTS, floats(24), STEP / 9, STEP, MASK, ZERO, np.int8(30)], {"num_heads": 2}),
    ("MatMulNBits", [floats(3, 40), integers(6, 3, 8), floats(18)], {"K": 40, "N": 6, "block_size": 16, "bits": 4}),
    (
        "MatMulNBits",
        [floats(3, 48), integers(6, 3, 8), floats(18), integers(12), None, floats(6)],
        {"K": 48, "N": 6, "block_size": 16, "bits": 4},
    ),
]
BYTES = integers(2, 3, 6, 6)
ROUNDING = [
    ("QuantizeLinear", [X, STEP, ZERO], {}),
    ("QLinearAdd", [BYTES, STEP, ZERO, integers(6), STEP * 2, ZERO, STEP * 3, ZERO], {}),
    ("QLinearMul", [BYTES, STEP, ZERO, integers(6), STEP, ZERO, STEP * 9, ZERO], {}),
    ("QLinearSigmoid", [BYTES, STEP, ZERO, STEP / 12, np.uint8(0)], {}),
    ("QLinearLeakyRelu", [BYTES, STEP, ZERO, STEP, ZERO], {"alpha": 0.2}),
    ("QLinearGlobalAveragePool", [BYTES, STEP, ZERO, STEP / 2, ZERO], {"channels_last": 1}),
    ("QLinearAveragePool", [BYTES, STEP, ZERO, STEP, ZERO], {"kernel_shape": [2, 3], "pads": [1, 0, 0, 1]}),
    ("QLinearSoftmax", [BYTES, STEP, ZERO, np.float32(1 / 256), np.uint8(0)], {"axis": 2}),
    ("QLinearConcat", [STEP, ZERO, BYTES, STEP / 2, ZERO, BYTES, STEP, np.uint8(100)], {"axis": 1, "fed": 0}),
    ("QGemm", [integers(3, 8), STEP, ZERO, WEIGHTS, STEP, np.int8(30), None, STEP * 4, ZERO], {}),
]


@pytest.mark.parametrize(("name", "inputs", "attributes"), FUSED, ids=[name for name, *_ in FUSED])
def test_a_fused_op_is_taken_apart_for_an_older_opset(name, inputs, attributes):
    model, feeds = one_node(f"{MICROSOFT}.{name}", inputs, **attributes)
    assert opsets(assert_kept(model, feeds, atol=1e-4, opset=13, verify=False)) == {"": 13}
    assert_kept(model, feeds, atol=1e-4, verify=False)


@pytest.mark.parametrize(("name", "inputs", "attributes"), ROUNDING, ids=[name for name, *_ in ROUNDING])
def test_a_quantised_op_comes_within_one_step(name, inputs, attributes):
    model, feeds = one_node(f"{MICROSOFT}.{name}", inputs, **attributes)
    if name == "QLinearSoftmax":
        model.graph.node[0].attribute.append(onnx.helper.make_attribute("opset", 11))
    converted = onnxhub.convert(model, target="core-ops", verify=False).model
    (actual,), (expected,) = (run(each, feeds).values() for each in (converted, model))
    assert opsets(converted) == {"": 21}
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert abs(actual.astype(int) - expected).max() <= 1 < np.ptp(expected)


def test_the_page_names_each_op_and_each_has_a_test():
    onnxhub.convert(dense(), verify=False)  # fills the table
    ruled = {title.rpartition(".")[2] for title in table._RULES if title.startswith(MICROSOFT)}
    assert ruled == {name for name, *_ in (*FUSED, *ROUNDING)}
    assert ruled <= set(re.findall(r"\w+", (Path(__file__).parents[3] / "docs" / "onnx.md").read_text()))


def test_standard_quantised_ops_reach_opsets_that_lack_them():
    weights, steps = integers(4, 3, 3, 3, dtype=np.int8, high=60), abs(floats(4)) / 500
    inputs = [BYTES, STEP, ZERO, weights, steps, np.zeros(4, np.int8), STEP, ZERO, np.arange(4, dtype=np.int32) * 900]
    model, feeds = one_node("QLinearConv", inputs, opset=13, pads=[1, 1, 1, 1])
    (actual,), (expected,) = (run(each, feeds).values() for each in (onnxhub.convert(model, opset=9).model, model))
    assert abs(actual.astype(int) - expected).max() <= 1 < np.ptp(expected)


@pytest.mark.parametrize("opset", [13, 20])
def test_weights_of_four_bits_in_blocks(opset):
    text = (
        "g (float[N,8] x) => (float[N,3] y) { w = DequantizeLinear<axis=0, block_size=4>(q, s, z)  y = MatMul(x, w) }"
    )
    int4 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.INT4)
    stored, zeros = ((integers(rows, 3, dtype=np.int8, high=16) - 8).astype(int4) for rows in (8, 2))
    model = written(21, text, q=stored, s=(2, 3), z=zeros)
    (actual,) = run(onnxhub.convert(model, opset=opset).model, {"x": X[0]}).values()
    scales = onnx.numpy_helper.to_array(model.graph.initializer[1])
    weights = (stored.astype(np.float32) - zeros.astype(np.float32).repeat(4, 0)) * scales.repeat(4, 0)
    np.testing.assert_allclose(actual, X[0] @ weights, atol=1e-4)


def test_a_fused_op_stays_for_onnxruntime_alone():
    text = """g (float[N,T,8] x) => (float[N,T,8] y) {
        a = com.microsoft.BiasGelu(x, b)  c = SimplifiedLayerNormalization(a, b)  y = Neg(c) }"""
    model = written(17, text, {MICROSOFT: 1}, b=(8,))
    assert f"{MICROSOFT}.BiasGelu" in op_types(assert_kept(model, {"x": X}))
    for target in ("onnxruntime:1.12", "core-ops", "rs6"):
        assert MICROSOFT not in opsets(assert_kept(model, {"x": X}, target=target))


def test_onnxruntime_s_domain_need_not_be_stated():
    assert_kept(written(17, "g (float[N,5,8] x) => (float[N,5,8] y) { y = com.microsoft.Gelu(x) }"), {"x": X}, opset=13)


def test_a_quantised_file_is_allowed_its_own_noise_and_no_more(tmp_path):
    text = """g (float[N,8] x) => (float[N,24] y) { q, s, z = DynamicQuantizeLinear(x)
        sums = MatMulInteger(q, w, z)  wide = Cast<to=1>(sums)  y = Mul(wide, s) }"""
    model, other = (written(13, text, w=weights) for weights in (WEIGHTS, np.roll(WEIGHTS, 1, axis=0)))
    assert onnxhub.convert(model, opset=10).report.verification.status == "same"
    with pytest.raises(MismatchError):
        verify_file(model, saved(other, tmp_path / "other.onnx"), None, Options())


def test_int8_weights_stay_as_they_are_stored():
    """So each processor gives what it gives for the original, even one whose products saturate."""
    weights = np.full((8, 4), 127, np.int8)
    model = written(
        13,
        "g (float[N,8] x) => (int32[N,4] y) { q, s, z = DynamicQuantizeLinear(x)  y = MatMulInteger(q, w, z) }",
        w=weights,
    )
    result = onnxhub.convert(model, opset=11)
    assert_kept(model, {"x": X[0]}, opset=11)
    assert any("without VNNI" in notice for notice in result.report.notices)


def test_an_op_of_onnxruntime_that_has_no_rule_passes_through_and_is_compared():
    model = written(
        17, "g (float[N,3,3] x) => (float[N,3,3] y) { a = com.microsoft.Inverse(x)  y = Neg(a) }", {MICROSOFT: 1}
    )
    assert_kept(model, {"x": floats(2, 3, 3)}, opset=11)
    with pytest.raises(
        UnsupportedError, match=r"com.microsoft.Inverse is unknown, and core-ops .* has no com.microsoft"
    ):
        onnxhub.convert(model, target="core-ops")


UNKNOWN = """g (float[N,3] x) => (float[N,3] y) <float[N,3] a> {
    a = acme.Warp<gain=0.5, taps=[1,2], mode="soft">(x)  b = HardSwish(a)  y = acme.Polish(b) }"""


@pytest.mark.parametrize("options", [{"opset": 11}, {"target": "tensorrt", "extra_opset": "acme:3"}], ids=str)
def test_an_unknown_op_passes_through(options):
    model = written(17, UNKNOWN, {"acme": 3})
    result = onnxhub.convert(model, **options)
    first = result.model.graph.node[0]
    assert (first.op_type, opsets(result.model)["acme"]) == ("Warp", 3)
    assert sorted(map(str, first.attribute)) == sorted(map(str, model.graph.node[0].attribute))
    assert result.report.verification.status == "not compared"


def test_unknown_ops_are_refused_by_name_all_at_once():
    with pytest.raises(UnsupportedError, match=r"(?s)2 steps.*acme.Warp .* --extra-opset acme:3.*acme.Polish"):
        onnxhub.convert(written(17, UNKNOWN, {"acme": 3}), target="rs6")
    with pytest.raises(UnsupportedError, match="does not state the type"):
        onnxhub.convert(written(17, UNKNOWN.replace("<float[N,3] a>", ""), {"acme": 3}))


def test_an_attribute_that_a_rule_does_not_handle_is_refused_by_name():
    model, _ = one_node(f"{MICROSOFT}.QuickGelu", [X], beta=2.0)
    with pytest.raises(UnsupportedError, match="with the attribute beta"):
        onnxhub.convert(model, opset=13)
