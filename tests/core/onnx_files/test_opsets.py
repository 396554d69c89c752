"""Files of older and newer opsets, with bodies and local functions."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import onnxhub
from onnxhub import MismatchError, UnsupportedError, UsageError
from onnxhub.api.verify import verify_file
from onnxhub.options import Options
from tests.core.onnx_files.oracle import (
    assert_kept,
    assert_same,
    dense,
    floats,
    one_node,
    op_types,
    opsets,
    run,
    saved,
    written,
)

X = floats(2, 4, 5, 6)
POSITIVE = abs(floats(4, 5, 6)) + 0.1
NOTHING = np.zeros(0, np.float32)
BOXES = np.array([[0, 0, 3, 4], [1, 1, 5, 3.5]], np.float32)


def scales(*factors):
    return np.array([1, 1, *factors], np.float32)


OLDER = [
    ("ReduceSum", 12, [X], {"axes": [1, -1], "keepdims": 0}),
    ("ReduceMax", 17, [X], {}),
    ("ReduceL2", 13, [X], {"axes": [2]}),
    ("Squeeze", 12, [X[:, :1]], {"axes": [1]}),
    ("Unsqueeze", 7, [X], {"axes": [0, 3]}),
    ("Split", 11, [X], {"outputs": 2, "axis": 2, "split": [2, 3]}),
    ("Split", 7, [X], {"outputs": 3, "axis": 3}),
    ("Split", 13, [X], {"outputs": 2, "axis": 1}),
    ("Slice", 9, [X], {"starts": [1, -4], "ends": [99, -1], "axes": [1, 3]}),
    ("Pad", 10, [X], {"pads": [0, 0, 1, 0, 0, 0, 2, 1], "value": 0.5}),
    ("Pad", 7, [X], {"pads": [0, 0, 1, 0, 0, 0, 2, 1], "mode": "reflect"}),
    ("Clip", 10, [np.array([-np.inf, 0, 1, np.inf], np.float32)], {"max": 0.3}),
    ("TopK", 9, [X], {"outputs": 2, "k": 2, "axis": 2}),
    ("Scatter", 10, [X, np.ones((2, 1, 5, 6), np.int64), X[:, 3:]], {"axis": 1}),
    ("Softmax", 12, [X], {}),
    ("LogSoftmax", 7, [X], {"axis": 2}),
    ("Softmax", 11, [X[:, :, :1, :1]], {}),
    ("Hardmax", 11, [X], {"axis": -2}),
    ("Upsample", 7, [X], {"scales": [1.0, 1.0, 2.0, 1.5]}),
    ("Upsample", 9, [X, scales(1.7, 2)], {"mode": "linear"}),
    ("Resize", 10, [X, scales(0.6, 1.7)], {}),
    ("Resize", 10, [X, scales(0.6, 1.7)], {"mode": "linear"}),
    ("Resize", 11, [X, NOTHING, NOTHING, np.array([2, 4, 7, 3])], {"mode": "cubic"}),
    (
        "Resize",
        11,
        [X, NOTHING, scales(1.6, 0.5)],
        {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "floor"},
    ),
    ("RoiAlign", 10, [X, BOXES, np.array([0, 1])], {"output_height": 2, "sampling_ratio": 2}),
    ("GridSample", 16, [X, floats(2, 3, 3, 2)], {"mode": "bicubic"}),
    ("DFT", 17, [X[..., :1]], {}),
    ("BatchNormalization", 7, [X, *[POSITIVE] * 4], {"spatial": 0}),
    ("BatchNormalization", 9, [X, *[POSITIVE[:, 0, 0]] * 4], {"epsilon": 0.1}),
    ("Dropout", 10, [X], {"ratio": 0.4}),
    ("Dropout", 13, [X, np.float32(0.4), False], {"outputs": 2}),
    ("LayerNormalization", 12, [X, POSITIVE[0, 0], POSITIVE[0, 1]], {}),
]


@pytest.mark.parametrize(("name", "opset", "inputs", "attributes"), OLDER, ids=[f"{n}-{v}" for n, v, *_ in OLDER])
def test_an_older_form_is_raised(name, opset, inputs, attributes):
    assert_kept(*one_node(name, inputs, opset=opset, **attributes), opset=21, verify=False)


def test_group_normalization_had_a_scale_for_each_group():
    scale, bias = floats(2), floats(2, seed=1)
    model, feeds = one_node("GroupNormalization", [X, scale, bias], opset=18, num_groups=2)
    groups = X.reshape(2, 2, -1)
    expected = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    expected = (expected * scale[:, None] + bias[:, None]).reshape(X.shape)
    assert_same(run(onnxhub.convert(model, verify=False).model, feeds), {"y0": expected})


@pytest.mark.parametrize("name", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize("opset", [9, 21])
def test_a_pool_that_rounds_up_keeps_its_shape(name, opset):
    """The second has a last window that would start past the input. A Reshape reads the shape that was inferred."""
    for size, attributes in (("H,W", "kernel_shape=[3,2]"), ("5,6", "kernel_shape=[2,1], pads=[1,0,1,0]")):
        text = f"""g (float[N,4,{size}] x) => (float[N,?] y, int64[4] s) {{
            p = {name}<{attributes}, strides=[2,2], ceil_mode=1>(x)  y = Flatten(p)  s = Shape(p) }}"""
        assert_kept(written(22, text), {"x": X}, opset=opset)


def test_a_reshape_that_allows_zeros_takes_empty_tensors_at_opset_13():
    text = "g (float[A,B,C] x, int64[2] shape) => (float[?,?] y) { y = Reshape<allowzero=1>(x, shape) }"
    model = written(14, text)
    for dims, shape in (((2, 0, 5), (0, 0)), ((3, 0, 1), (0, 3)), ((3, 1, 0), (7, 0)), ((2, 3, 4), (-1, 6))):
        assert_kept(model, {"x": floats(*dims), "shape": np.array(shape)}, opset=13, verify=False)


def test_an_exporter_s_reshapes_and_normalisations_stay_quick():
    """The sizes fall away though no dim has a name, and the axis is one that onnxruntime fuses at any rank."""
    text = """g (float[?,?,8] x) => (float[?,?,2,1] y) <int64 first = {0}, int64[1] second = {1}, int64[1] two = {2},
        int64[1] rest = {-1}> { s = Shape(x)  n = Gather(s, first)  b = Unsqueeze<axes=[0]>(n)  t = Gather(s, second)
        shape = Concat<axis=0>(b, t, two, rest)  heads = Reshape(x, shape)  y = ReduceMean<axes=[-1]>(heads) }"""
    converted = assert_kept(written(11, text), {"x": floats(3, 5, 8)}, opset=11)
    assert op_types(converted) == ["Reshape", "ReduceMean"]
    assert converted.graph.node[1].attribute[0].ints == [-1]
    swapped = assert_kept(written(11, text.replace("(b, t,", "(t, b,")), {"x": floats(3, 5, 8)})
    assert "Shape" in op_types(swapped)


ATTENTION = """g (float[N,T,8] x) => (float[N,T,8] y) {
    a = RMSNormalization(x, g)  y = Attention<q_num_heads=2, kv_num_heads=2, is_causal=1>(a, a, a) }"""


@pytest.mark.parametrize("options", [{"opset": 23}, {"opset": 25}], ids=str)
def test_a_newer_op_stays_whole_where_the_opset_has_it(options):
    converted = assert_kept(written(23, ATTENTION, g=(8,)), {"x": floats(3, 5, 8)}, **options)
    assert op_types(converted) == ["RMSNormalization", "Attention"]


@pytest.mark.parametrize("options", [{}, {"opset": 11}, {"opset": 23, "target": "tensorrt"}], ids=str)
def test_elsewhere_it_comes_down_by_its_body(options):
    converted = assert_kept(written(23, ATTENTION, g=(8,)), {"x": floats(3, 5, 8)}, **options)
    assert "Attention" not in op_types(converted)


@pytest.mark.parametrize(
    ("name", "inputs", "attributes"),
    [
        ("CumProd", [X, np.int64(-2)], {"reverse": 1, "exclusive": 1}),
        (
            "BitShift",
            [np.array([-7, 7, -128, 5, -1], np.int8), np.array([1, 1, 7, 8, -1], np.int8)],
            {"direction": "RIGHT"},
        ),
        ("SpaceToDepth", [X[:, :, :4]], {"blocksize": 2, "mode": "CRD"}),
        ("DequantizeLinear", [np.arange(6, dtype=np.int8), np.float32(0.5)], {"output_dtype": 10}),
    ],
)
def test_a_newer_form_has_a_rule(name, inputs, attributes):
    model, feeds = one_node(name, inputs, opset=28, **attributes)
    expected = dict(zip(["y0"], ReferenceEvaluator(model).run(None, feeds), strict=True))
    assert_same(run(onnxhub.convert(model, verify=False).model, feeds), expected)


def test_onnx_s_evaluator_is_the_reference_where_onnxruntime_cannot_load_the_original():
    model = written(onnx.defs.onnx_opset_version(), "g (float[N,3] x) => (float[N,3] y) { y = Expm1(x) }")
    result = onnxhub.convert(model)
    assert result.report.verification.status == "same"
    assert any("evaluator" in notice for notice in result.report.notices)
    assert_same(run(result.model, {"x": floats(4, 3)}), {"y": np.expm1(floats(4, 3))})


BODIES = {
    "loop and branch": (
        18,
        """g (float[N,4] x) => (float[N,4] y, float[?,N,4] all) <int64 many = {9}, int64 one = {1}, int64 last = {3}> {
        y, all = Loop(many, , x) <body = turn (int64 i, bool go, float[N,4] h)
                => (bool again, float[N,4] next, float[N,4] seen) {
            again = Less(i, last)  late = GreaterOrEqual(i, one)  seen = Neg(h)
            next = If(late) <then_branch = a () => (float[N,4] p) { p = Mish(h) },
                             else_branch = b () => (float[N,4] q) { q = MatMul(h, w) }> }> }""",
    ),
    "scan along other axes": (
        16,
        """g (float[N,4] x) => (float[N] total, float[N,4] sums) <int64[1] axis = {1}> {
        start = ReduceSum<keepdims=0>(x, axis)
        total, sums = Scan(start, x) <num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1],
            scan_output_axes=[-1], scan_output_directions=[1],
            body = turn (float[N] s, float[N] item) => (float[N] t, float[N] u) { t = Add(s, item)  u = Neg(t) }> }""",
    ),
    "scan with a batch axis": (
        8,
        """g (float[N,4] x) => (float[N,4] total, float[N,1,4] sums) { steps = Unsqueeze<axes=[1]>(x)
        total, sums = Scan("", x, steps) <num_scan_inputs=1,
            body = turn (float[4] s, float[4] item) => (float[4] t, float[4] u) { t = Mul(s, item)  u = Neg(t) }> }""",
    ),
    "sequences": (
        17,
        """g (float[N,4] x) => (float[N,4] y) { parts = SplitToSequence<axis=1>(x)
        mapped = SequenceMap(parts) <body = each (float[N,1] part) => (float[N,1] made) { made = Tanh(part) }>
        y = ConcatFromSequence<axis=1>(mapped) }""",
    ),
    "local functions": (
        18,
        """g (float[N,4] x) => (float[N,4] y) { a = own.Layer<slope=0.1>(x, w)  y = own.Twice(a, w) }
        <domain: "own", opset_import: ["": 18]> Layer <slope: float = 0.4> (x, w) => (y) {
            a = MatMul(x, w)  k = Constant<value_float: float = @slope>()
            b = Add(a, k)  y = LeakyRelu<alpha: float = @slope>(b) }
        <domain: "own", opset_import: ["": 18, "own": 1]> Twice (x, w) => (y) {
            a = own.Layer(x, w)  y = own.Layer(a, w) }""",
    ),
}


@pytest.mark.parametrize("name", BODIES)
def test_bodies_and_functions(name):
    model = written(*BODIES[name], {"own": 1}, w=(4, 4))
    for opset in (13 if name == "sequences" else 11, 21):
        assert opsets(assert_kept(model, {"x": floats(3, 4)}, opset=opset)) == {"": opset}


def test_a_loop_over_sequences_is_refused_below_opset_13():
    with pytest.raises(UnsupportedError, match="Loop is not available for sequences: it needs opset 13"):
        onnxhub.convert(written(*BODIES["sequences"]), opset=11)


def test_names_order_free_dims_and_metadata_are_kept():
    text = """g (float[batch,width] x, float[2] unread) => (float[batch,double] z, float[batch,width] a) {
        a = Relu(x)  z = Concat<axis=1>(x, a) }"""
    model = written(13, text)
    model.doc_string, model.model_version = "Finds cats.", 7
    onnx.helper.set_model_props(model, {"names": "{0: 'cat'}", "classes": "cat, dog"})
    converted = assert_kept(model, {"x": floats(2, 3), "unread": floats(2)}, opset=9)
    assert (converted.graph.input, converted.graph.output) == (model.graph.input, model.graph.output)
    assert (converted.doc_string, converted.model_version) == ("Finds cats.", 7)
    assert {item.key: item.value for item in converted.metadata_props} == {"names": "{0: 'cat'}", "classes": "cat, dog"}


def test_what_the_file_states_wrongly_changes_no_answer():
    """One name for two sizes, and an output that is said to be as the input is."""
    text = """g (float[n,n] x) => (float[n,n] y) <int64[2] turned = {1,0}> {
        shape = Shape(x)  wanted = Gather(shape, turned)  y = Reshape(x, wanted) }"""
    feeds = {"x": floats(2, 3)}
    assert_same(run(onnxhub.convert(written(13, text)).model, feeds), {"y": feeds["x"].reshape(3, 2)})


def test_nodes_out_of_order_are_sorted():
    model = dense()
    model.graph.node.reverse()
    assert_kept(model, {"x": floats(3, 6)})


def test_inputs_and_outputs_cut_at_inner_values():
    model, x = dense(), floats(5, 6)
    w, b, _ = map(onnx.numpy_helper.to_array, model.graph.initializer)
    hidden = np.maximum(x @ w + b, 0)
    front, back = onnxhub.convert(model, outputs="hidden,a"), onnxhub.convert(model, inputs="hidden")
    assert_same(run(front.model, {"x": x}), {"hidden": hidden, "a": x @ w + b})
    assert_same(run(back.model, {"hidden": hidden}), run(model, {"x": x}))
    assert list(map(str, back.report.inputs)) == ["hidden float32[batch,64]"]
    assert front.report.verification.status == back.report.verification.status == "same"


def test_inputs_fix_and_free_dims():
    fixed = onnxhub.convert(dense(), inputs="x[1,6]").model
    freed = onnxhub.convert(fixed, inputs="x[N,6]")
    assert list(map(str, freed.report.outputs)) == ["y float32[N,3]"]
    assert freed.report.verification.status == "same"
    assert_same(run(freed.model, {"x": floats(4, 6)}), run(dense(), {"x": floats(4, 6)}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outputs": "hiden"}, "did you mean hidden"),
        ({"inputs": "x=int64"}, "drop the type"),
        ({"inputs": "x[1,2,3]"}, "3 dims"),
        ({"inputs": "c", "outputs": "a"}, "no output depends on it"),
    ],
)
def test_a_wrong_cut_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        onnxhub.convert(dense(), **options)


def test_an_op_with_no_way_down_is_refused_with_the_opset_that_has_it():
    with pytest.raises(UnsupportedError, match=r"Det .* use --opset 11"):
        onnxhub.convert(written(18, "g (float[N,3,3] x) => (float[N] y) { y = Det(x) }"), opset=9)


def test_a_mode_that_came_later_is_refused():
    model, _ = one_node("ScatterND", [floats(4), np.array([[1]]), floats(1)], opset=29, reduction="mean")
    with pytest.raises(UnsupportedError, match="reduction='mean'"):
        onnxhub.convert(model, verify=False)


def test_random_outputs_are_not_compared():
    model = written(13, "g (float[N,3] x) => (float[N,3] y, float[N,3] z) { y = RandomNormalLike(x)  z = Neg(x) }")
    assert onnxhub.convert(model).report.verification.uncompared == ["y"]


def test_generated_masks_are_zeros_and_ones(tmp_path):
    """Any other number would make every answer NaN, and so equal to that of any file."""
    text = """g (float[N,T] x, int64[N,T] mask) => (float[N,T] y) <float one = {1}, float lowest = {-3.4e38}> {
        flags = Cast<to=1>(mask)  hidden = Sub(one, flags)  bias = Mul(hidden, lowest)
        s = Add(x, bias)  y = Softmax(s) }"""
    wrong = saved(written(13, text.replace("Add(x, bias)", "Sub(bias, x)")), tmp_path / "wrong.onnx")
    assert onnxhub.convert(written(13, text)).report.verification.status == "same"
    with pytest.raises(MismatchError, match="generated inputs"):
        verify_file(written(13, text), wrong, None, Options())


def test_nan_on_both_sides_is_no_comparison():
    text = "g (float[N,3] x) => (float[N,3] y) <float far = {-99}> { a = Add(x, far)  y = Sqrt(a) }"
    verification = onnxhub.convert(written(13, text)).report.verification
    assert (verification.status, "mostly NaN" in verification.reason) == ("not compared", True)
    assert onnxhub.convert(written(13, text), floats(5, 3) + 200).report.verification.status == "same"


def test_int8_serves_any_writer_s_file():
    model = written(13, "g (float[N,128] x) => (float[N,256] y) { y = MatMul(x, w) }", w=(128, 256))
    small = onnxhub.convert(model, quantize="int8").model
    (actual,), (expected,) = (run(each, {"x": floats(9, 128)}).values() for each in (small, model))
    assert small.ByteSize() < model.ByteSize() / 3
    assert np.linalg.norm(actual - expected) < 0.05 * np.linalg.norm(expected)
    with pytest.raises(UsageError, match="quantised already"):
        onnxhub.convert(small, quantize="int8")
