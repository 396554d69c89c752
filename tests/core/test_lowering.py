"""Each rule against the op that it replaces, on seeded inputs, on both sides of every version boundary."""

import itertools
import math

import numpy as np
import onnx
import pytest

from onnxhub.ir import Builder, Step
from onnxhub.ml import Tree, lookup, tree_sum
from onnxhub.passes.precision.narrowing import Narrowed
from onnxhub.runtime.session import RunError, Session
from tests.core.graphs import assert_same, build, feeds, lower, model_of, run
from tests.runtimes import run_feeds

random = np.random.default_rng(0)
X = random.normal(size=(5, 4, 3)).astype("float32")
ROWS = X[:, :, 0].copy()
ODD = np.array([[np.nan, np.inf, -np.inf, 0], [2.5, -2.5, 1.5, -0.5], [3, -1, 0.5, 7]], "float32")
IMAGE = random.normal(size=(2, 4, 5, 6)).astype("float32")
INTS = random.integers(-4, 4, (5, 4))
BIG = np.array([16777217, -(2**53) - 1, 2**62, -(2**62), 0])
TEXTS = np.array([["b", "é"], ["", "zz"], ["b", "a"]], object)
DOUBLES = np.array([[0.1, 1.0], [0.1 + 1e-12, np.nan], [-3.0, 2.0], [np.nan, 5.0], [0.1 - 1e-12, 70.0]])


def trees(dtype, values):
    first = Tree(
        np.array([1, -1, 3, -1, -1]),
        np.array([2, -1, 4, -1, -1]),
        np.array([0, 0, 1, 0, 0]),
        np.full(5, 0.1),
        values,
        np.array([1, 0, 0, 0, 0], bool),
        {2: np.array([1, 70])},
    )
    stump = Tree(np.array([-1]), np.array([-1]), np.array([0]), np.array([0.0]), values[:1])
    return lambda op, x: tree_sum(op, x, [first, stump], dtype=dtype)


def resize(mode, sampling, size, **more):
    return lambda op, x: op.Resize(
        x, None, None, op.vector(op.Shape(x)[:2], size), mode=mode, coordinate_transformation_mode=sampling, **more
    )


def guarded(op, x):
    op.require(x < 99, "too large")
    return x + 1


CASES = {
    "axes as inputs": (lambda op, x: op.Squeeze(op.ReduceMax(op.Unsqueeze(x, [-1, 1]), [-2]), [1]), X),
    "sum over negative axes": (lambda op, x: op.ReduceSum(x, [-1, 0], keepdims=0), X),
    "log-sum-exp": (lambda op, x: op.ReduceLogSumExp(x * 50, [1]), X),
    "softmax on a middle axis": (lambda op, x: [op.Softmax(x, axis=1), op.LogSoftmax(x, axis=0), op.Softmax(x)], X),
    "sign": (lambda op, x: op.Sign(x), ODD),
    "sign of large integers": (lambda op, x: op.Sign(x), BIG),
    "comparing large integers": (lambda op, x: [x < x[::-1], x >= 16777217, op.Max(x, 16777216)], BIG),
    "product of large integers": (lambda op, x: x * 3, BIG[:2]),
    "where lets no NaN through": (lambda op, x: [op.Where(op.IsNaN(x), 1, x), op.Where(x > 0, x[0], x[:, :1])], ODD),
    "where of integers": (lambda op, x: op.Where(x > 0, x, -7), BIG),
    "comparing floats": (lambda op, x: [op.Equal(x, x), op.Equal(x, 2.5), x <= 0.5, x >= x[1], op.IsInf(x)], ODD),
    "round": (lambda op, x: op.Round(x), ODD),
    "max with broadcasting": (lambda op, x: [op.Max(x, x[0]), op.Min(x, 0.5), op.Clip(x, None, 0.2)], X),
    "mod": (lambda op, x: [op.Mod(x, 3), op.Mod(x, -3), op.Mod(x, 3, fmod=1)], INTS),
    "bits": (lambda op, x: [op.BitwiseXor(x, x[::-1]), op.BitwiseAnd(x, 5), op.BitwiseOr(x, -8)], BIG),
    "one-hot": (
        lambda op, x: [op.OneHot(x, 3, np.array([-1, 5], "int32")), op.OneHot(x, 6, np.float32([0, 2]), axis=1)],
        INTS,
    ),
    "range": (lambda op, x: [op.Range(1, op.size(x, 0) * 3, 2), op.Range(op.size(x, 0), -2, -3)], X),
    "negative gather": (lambda op, x, i: [op.Gather(x, i, axis=1), x[-1]], X, INTS),
    "gather elements": (lambda op, x, i: op.GatherElements(x, i, axis=-1), ROWS, INTS),
    "gather nd": (lambda op, x, i: [op.GatherND(x, i[:, :2]), op.GatherND(x, i[:, :1], batch_dims=1)], X, INTS),
    "scatter": (lambda op, x, i: op.ScatterElements(x, i[:, :1], x[:, :1] + 9, axis=1), ROWS, INTS),
    "scatter that adds": (lambda op, x, i: op.ScatterElements(x, i, x * 2, axis=1, reduction="add"), ROWS, INTS),
    "scatter nd": (lambda op, x, i: op.ScatterND(x, i[:, :1], x + 1, reduction="max"), ROWS, INTS),
    "slices": (lambda op, x: [x[1:-1, ::-1, ::2], x[op.size(x, 0) - 2 :], x[::-2]], X),
    "split": (lambda op, x: [*op.node("Split", x, num_outputs=2), *op.node("Split", x, [1, 3], axis=-2)], X),
    "fill and expand": (lambda op, x: [op.full(op.Shape(x), 7, "int64"), op.Expand(x[:, :1], op.Shape(x))], X),
    "tile": (lambda op, x: op.Tile(x, [2, 1]), INTS),
    "pads": (lambda op, x: [op.Pad(x, [1, 2], 3.0, [1]), op.Pad(x, [2, 0, 1, 1, 0, 0], mode="wrap")], X),
    "top k": (lambda op, x: [*op.node("TopK", x, [2], axis=1), *op.node("TopK", x, [1], largest=0)], X),
    "last maximum": (lambda op, x: op.ArgMax(op.Floor(x), axis=-1, select_last_index=1), X),
    "running sum": (lambda op, x: [op.CumSum(x, 1), op.CumSum(x, 0, reverse=1, exclusive=1)], X),
    "triangle": (lambda op, x: op.Trilu(x, 1, upper=0), X),
    "gelu and erf": (lambda op, x: [op.Gelu(x), op.Gelu(x, approximate="tanh"), op.Erf(x * 3)], X),
    "late activations": (
        lambda op, x: [op.HardSwish(x), op.Mish(x), op.Celu(x, alpha=2), op.ThresholdedRelu(x, alpha=0.3)],
        X,
    ),
    "layer norm": (lambda op, x: op.LayerNormalization(x, X[0], X[1], axis=1), X),
    "group norm": (lambda op, x: op.GroupNormalization(x, ROWS[0], ROWS[1], num_groups=2), IMAGE),
    "pointwise convolution": (lambda op, x: op.Conv(x, ROWS[:4, :, None, None], ROWS[4]), IMAGE),
    "transposed convolution in one dim": (lambda op, x: op.ConvTranspose(x, X[:4], strides=[2], pads=[1, 0]), X),
    "einsum": (lambda op, x: op.Einsum(x, x, X[0], equation="nab,nac,ab->ncb"), X),
    "upsample": (resize("nearest", "asymmetric", [10, 18], nearest_mode="floor"), IMAGE),
    "resize nearest": (resize("nearest", "half_pixel", [3, 11]), IMAGE),
    "resize linear": (resize("linear", "align_corners", [7, 4]), IMAGE),
    "resize cubic": (resize("cubic", "half_pixel", [8, 4], exclude_outside=1, cubic_coeff_a=-0.5), IMAGE),
    "fourier": (lambda op, x: op.DFT(x[..., :2], 6, 1), X),
    "if": (lambda op, x: op.if_(op.size(x, 0) > 2, lambda: [op.Sign(x)], lambda: [op.Gelu(x)]), X),
    "loop": (lambda op, x: op.loop(lambda i, s: Step([op.Round(s * 1.5)], [x[i]], i < 2), [x], trips=9), X),
    "scan": (lambda op, x: op.scan(lambda s, row: Step([op.Softmax(s + row, axis=0)], [s]), [x[0]], [x]), X),
    "input that nothing reads": (lambda op, x, unused: x + 1, X, INTS),
    "convolutions of few channels": (
        lambda op, x: [
            op.Conv(x, np.resize(X, (count, 4 // group, size, size)), X.ravel()[:count], group=group)
            for count, group, size in [(5, 1, 1), (16, 1, 3), (6, 2, 3), (4, 4, 1), (8, 4, 3)]
        ],
        IMAGE,
    ),
    "pools of few channels": (lambda op, x: [op.MaxPool(x, kernel_shape=[2, 2]), op.GlobalAveragePool(x)], IMAGE),
    "guard": (guarded, X),
    "lookup of strings": (lambda op, x: [lookup(op, x, ["b", "é", ""]), op.Equal(x, "b")], TEXTS),
    "lookup of integers": (lambda op, x: lookup(op, x, [2**62, 16777216, 0, -(2**53) - 1]), BIG),
    "lookup of doubles": (lambda op, x: lookup(op, x, [np.nan, 0.1, 5], [1.5, 2.5, 3.5], 9), DOUBLES),
    "trees of doubles": (trees("float64", np.array([0.1, 0.2, 0, 1 / 3, 1e-9])), DOUBLES),
    "trees of floats": (trees("float32", np.float32([0.1, 0.2, 0, 3, 4])), DOUBLES),
    "trees of rows": (trees("float32", random.random((5, 3))), DOUBLES),
    "trees of votes": (trees("float32", np.eye(3)[[0, 1, 0, 2, 0]]), DOUBLES),
}


@pytest.mark.parametrize("name", CASES)
def test_rule_gives_what_the_op_gives(name):
    function, *arrays = CASES[name]
    for free in (0, 1):
        graph = build(function, *arrays, free=free)
        expected = run(lower(graph), *arrays)
        tolerance = {"rtol": 1e-14, "atol": 0} if "doubles" in name else {"atol": 1e-5}
        for opset in (7, 8, 9, 10, 11, 12, 13, 15, 17, 19, 20, 23) if free else (7, 10):
            lowered = lower(graph, opset=opset)
            assert_same(run(lowered, *arrays), expected, **tolerance)
            assert not lowered.narrowed


@pytest.mark.old_runtime
@pytest.mark.parametrize(
    "options",
    [{"target": "rs5"}, {"target": "rs6"}, {"target": "rs6", "opset": 9}, {"target": "onnxruntime:1.16"}],
    ids=str,
)
@pytest.mark.parametrize("name", CASES)
def test_rule_runs_on_the_runtime_of_its_time(name, options):
    function, *arrays = CASES[name]
    arrays = [a.astype("float32") if a.dtype == "float64" else a for a in arrays]
    graph = Narrowed(Builder(), np.dtype("float32")).run(build(function, *arrays, free=1))
    lowered = lower(graph, **options)
    if options["target"] == "rs5" and name == "scatter nd":  # its stand-in would crash
        assert ["vectors of indices" in reason for _, reason in lowered.blocked] == [True]
        return
    assert not lowered.narrowed or name in ("tile", "mod")
    actual = run_feeds(options["target"], model_of(lowered), feeds(*arrays))
    assert_same(actual.values(), run(lower(graph), *arrays), atol=1e-5)


@pytest.mark.old_runtime
@pytest.mark.parametrize("opset", [11, 21])
def test_nan_is_greater_than_nothing_on_openvino(opset):
    graph = build(lambda op, x: [x > 0.5, x >= 0.5, x[1] > x, x[1] >= x, ~(x <= 0.5)], ODD, free=1)
    actual = run_feeds("core-ops", model_of(lower(graph, target="core-ops", opset=opset)), feeds(ODD))
    assert_same(actual.values(), [ODD > 0.5, ODD >= 0.5, ODD[1] > ODD, ODD[1] >= ODD, ~(ODD <= 0.5)])


@pytest.mark.old_runtime
@pytest.mark.parametrize("opset", [11, 21])
@pytest.mark.parametrize("name", ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp"])
def test_reductions_before_a_constant_per_channel_on_openvino(name, opset):
    def function(op, x):
        reduced = [op.GlobalAveragePool(x), op.GlobalMaxPool(x)]
        for axes, keep in itertools.product([[0], [1], [-1], [0, 2]], [0, 1]):
            reduced += op.node(f"Reduce{name}", x, axes, keepdims=keep)
        scales = [np.arange(1, math.prod(y.dims[1:]) + 1).reshape(y.dims[1:]) for y in reduced]
        return [y * scale for y, scale in zip(reduced, scales, strict=True)]

    graph = build(function, X, free=1)
    actual = run_feeds("core-ops", model_of(lower(graph, target="core-ops", opset=opset)), feeds(X))
    assert_same(actual.values(), run(lower(graph), X), atol=1e-5)


@pytest.mark.old_runtime
def test_a_negative_count_of_turns_is_none_on_openvino():
    graph = build(lambda op, x: op.loop(lambda _, y: Step([y * 2]), [x], trips=op.size(x, 0) - 9), X, free=1)
    assert_same(run_feeds("core-ops", model_of(lower(graph, target="core-ops")), feeds(X)).values(), [X])


def test_branches_of_different_ranks_are_refused_for_openvino():
    graph = build(lambda op, x: op.if_(op.size(x, 0) > 1, lambda: [x * 2], lambda: [x[0]]), X, free=1)
    assert [reason for _, reason in lower(graph, target="core-ops").blocked] == [
        "an If whose branches differ in rank is not available"
    ]


@pytest.mark.old_runtime
@pytest.mark.parametrize("opset", [10, 21])
@pytest.mark.parametrize("shape", [(3, 4), (3, 1, 1, 4)], ids=str)
def test_nan_stays_nan_on_openvino(shape, opset):
    def function(op, x):
        clipped = [op.Max(x, 0), op.Min(x, x[1]), op.Clip(x, -1, 1), op.Relu(x), op.HardSigmoid(x)]
        return [*clipped, op.Exp(x), op.Celu(x), op.Softmax(x), op.LogSoftmax(x), op.ReduceLogSumExp(x, [-1])]

    x = np.where(np.isinf(ODD), 1, ODD).reshape(shape)
    model = model_of(lower(build(function, x, free=1), target="core-ops", opset=opset))
    total = np.exp(x).sum(-1, keepdims=True)
    clipped = [np.maximum(x, 0), np.minimum(x, x[1]), x.clip(-1, 1), x.clip(0), (x / 5 + 0.5).clip(0, 1)]
    smooth = [np.exp(x), np.where(x < 0, np.expm1(x), x), np.exp(x) / total, x - np.log(total), np.log(total)]
    assert_same(run_feeds("core-ops", model, feeds(x)).values(), clipped + smooth, rtol=1e-5)


@pytest.mark.old_runtime
@pytest.mark.parametrize("opset", [17, 21])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_fourier_transforms_along_free_axes_on_openvino(axis, opset):
    def function(op, x):
        along_two = op.DFT(op.DFT(x, None, axis), None, 1, inverse=1)
        return [along_two, op.DFT(x, None, axis, onesided=1)]

    spectra = [np.fft.ifft(np.fft.fft(X, axis=axis), axis=1), np.fft.rfft(X, axis=axis)]
    # Opset 17 has no DFT along the first axis, and a product with its matrix needs a fixed length.
    graph = build(function, X[..., None], free=0 if (opset, axis) == (17, 0) else 3)
    actual = run_feeds("core-ops", model_of(lower(graph, target="core-ops", opset=opset)), feeds(X[..., None]))
    assert_same(actual.values(), [np.stack([z.real, z.imag], -1).astype("float32") for z in spectra], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "exact"),
    [
        ("Erf", np.vectorize(math.erf)),
        ("Atan", np.arctan),
        ("Tan", np.tan),
        ("Softplus", lambda x: np.logaddexp(0, x)),
        ("Asinh", np.arcsinh),
    ],
)
def test_float64_stays_float64_where_the_runtime_has_no_kernel(name, exact):
    x = random.normal(size=500) * 3
    lowered = lower(build(lambda op, x: op.node(name, x), x))
    assert not lowered.narrowed
    assert_same(run(lowered, x), [exact(x)], rtol=1e-12, atol=1e-13)


def test_a_few_long_integers_are_not_taken_for_a_shape():
    x = np.array([[2**40 + 1, 3**20, 7], [1, 2, 3]])
    graph = build(lambda op, x: [op.ReduceProd(x[0, :2], keepdims=0), op.Pow(x[0, :2], 5)], x)
    assert_same(run(lower(graph), x), [x[0, :2].prod(), x[0, :2] ** 5])


@pytest.mark.parametrize("dtype", ["int16", "uint16"])
def test_short_integers_can_be_clipped(dtype):
    x = np.arange(5, dtype=dtype)
    assert_same(run(lower(build(lambda op, x: op.Clip(x, 1, 3), x)), x), [x.clip(1, 3)])


OPSET_1 = {
    "constant operands": (lambda op, x: (2 - x) / X[0, 0] * 3 + X[0, :, :1], X),
    "operand in the middle": (lambda op, x: x + x[0, :, :1], X),
    "small operand first": (lambda op, x: [x[:, :1, :1] + x, x[0, 0] - x, 1 / x, x[0] < x], X),
    "both operands broadcast": (lambda op, x: x[:, :1] * x[:, :, :1], X),
    "reshape, pad and cast": (lambda op, x: op.Pad(op.Reshape(x, [0, -1]), [0, 1, 0, 2]).astype("int64"), X),
    "dense layer": (lambda op, x: op.Softmax(op.Selu(op.Gemm(x, X[0], X[1, 0]))), ROWS),
    "upsample": CASES["upsample"],
}


@pytest.mark.parametrize("name", OPSET_1)
def test_opset_1_lifts_back_to_the_same_answers(name):
    function, *arrays = OPSET_1[name]
    graph = build(function, *arrays, free=1)
    lowered = lower(graph, target="rs4")
    assert (model_of(lowered).ir_version, model_of(lowered).opset_import[0].version) == (3, 1)
    assert_same(run(lowered, *arrays), run(lower(graph), *arrays), atol=1e-5)


@pytest.mark.parametrize("name", ["constant operands", "dense layer"])
def test_onnx_lifts_opset_1_to_the_same_answers_too(name):
    function, *arrays = OPSET_1[name]
    graph = build(function, *arrays)
    lifted = onnx.version_converter.convert_version(model_of(lower(graph, target="rs4")), 7)
    assert_same(Session(lifted).run(feeds(*arrays)).values(), run(lower(graph), *arrays), atol=1e-5)


def test_rs4_at_opset_7_has_no_scalar_operand_and_the_higher_rank_first():
    graph = build(lambda op, x: op.Add(X[0, 0], op.Mul(2, x)) / 3, X)
    lowered = lower(graph, target="rs4", opset=7)
    assert [(node.op_type, [len(x.shape) for x in node.inputs]) for node in lowered.graph] == [
        ("Mul", [3, 1]),
        ("Add", [3, 1]),
        ("Div", [3, 1]),
    ]
    assert_same(run(lowered, X), [(X * 2 + X[0, 0]) / 3])


@pytest.mark.parametrize(("dtype", "native"), [("int32", True), ("float32", False)])
def test_rs6_uses_one_hot_for_integer_values_only(dtype, native):
    graph = build(lambda op, x: op.OneHot(x, np.int32(3), np.array([0, 1], dtype)), INTS.astype("int32"))
    nodes = [node for node in lower(graph, target="rs6", opset=9).graph if node.op_type == "OneHot"]
    assert [[x.dtype.name for x in node.inputs] for node in nodes] == [["INT64"] * 3] * native


def test_integer_that_must_pass_through_a_float_is_reported_and_a_small_one_is_not():
    def transposed(op, x):
        return op.Transpose(x if x.dtype == np.int64 else op.ArgMax(x, axis=2, keepdims=0))

    assert [loss[0] for loss in lower(build(transposed, INTS), target="rs5").narrowed.values()] == ["Transpose"]
    assert not lower(build(transposed, X), target="rs5").narrowed


@pytest.mark.parametrize("opset", [11, 13, 21])
def test_sum_of_timestamps_is_exact(opset):
    x = np.array([[2**53 + 1, 2, 2], [1766700000123456789, -1766700000000000000, 2], [-(2**62) - 1, -5, 2**32]])
    lowered = lower(build(lambda op, x: op.ReduceSum(x, [1], keepdims=0), x, free=1), opset=opset)
    assert not lowered.narrowed
    assert_same(run(lowered, x), [x.sum(1)])


@pytest.mark.parametrize(
    ("function", "options", "last_exact"),
    [
        (lambda op, x: op.ReduceProd(op.Concat(x, x, axis=1), [1]), {}, 94_906_261),
        (lambda op, x: op.Pow(x, op.Min(x, 2)), {}, 94_906_261),
        (lambda op, x: op.Transpose(op.Concat(x, x, axis=1)), {"target": "rs5"}, 2**24 - 1),
    ],
)
def test_integer_that_passes_through_a_float_is_exact_or_fails(function, options, last_exact):
    x = np.array([[last_exact]])
    lowered = lower(build(function, x, free=1), **options)
    assert set(run(lowered, x)[0].flat) == {last_exact if options else last_exact**2}
    with pytest.raises(RunError, match="is not exact"):
        run(lowered, x + 6)


def test_integer_products_and_powers_are_reported_but_sizes_and_counts_are_left_alone():
    def rounded(op, x):
        return [op.ReduceProd(x, [1]), op.Pow(x, x)]

    def small(op, x):
        return [op.ReduceProd(op.Shape(x)), op.ReduceSum((x > 0).astype(np.int64), [0])]

    assert [loss[0] for loss in lower(build(rounded, INTS)).narrowed.values()] == ["ReduceProd", "Pow"]
    assert [loss[0] for loss in lower(build(lambda op, x: op.ReduceProd(x), BIG)).narrowed.values()] == ["ReduceProd"]
    lowered = lower(build(small, INTS, free=1))
    assert not lowered.narrowed
    assert "Div" not in {node.op_type for node in lowered.graph}
