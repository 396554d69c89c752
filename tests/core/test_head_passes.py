"""What is folded into a product, a two-class head or a lookup, what must not be, and that the answers stay."""

import numpy as np
import pytest

from onnxhub.ml import both_classes, logistic, lookup
from onnxhub.passes import optimise
from onnxhub.runtime.session import RunError
from tests.core import graphs
from tests.core.built_graphs import build, op_types, run

rng = np.random.default_rng(0)
X, W, V, MEAN, SCALE, BIAS = (rng.normal(size=shape) for shape in [(50, 4), (4, 3), (3, 3), 4, 4, 3])
MARGINS = np.array([0, 1e-300, -1e-300, 3, -3, 50, -50, 800, -800, np.inf, -np.inf])[:, None]

PRODUCTS = {
    "standard scaler": (lambda op, x: (x - MEAN) / SCALE @ W + BIAS, "Gemm"),
    "range scaler": (lambda op, x: (x * SCALE + MEAN) @ W - BIAS + 2, "Gemm"),
    "two products": (lambda op, x: (x / SCALE @ W - BIAS) @ V, "Gemm"),
    "a narrow middle": (lambda op, x: x @ np.tile(W, 30) @ np.ones((90, 1)) @ np.ones((1, 40)), "Gemm MatMul"),
    "a far mean": (lambda op, x: (x - MEAN * 1e6) / SCALE @ W + BIAS, "Sub Gemm"),
    "a mean of unknown spread": (lambda op, x: (x - MEAN) @ W + BIAS, "Sub Gemm"),
    "no bias, so zero stays zero": (lambda op, x: (x - X[0]) / SCALE @ W, "Sub Gemm"),
    "two readers": (lambda op, x: [(y := x * SCALE) @ W + BIAS, -y], "Mul Gemm Neg"),
    "also an output": (lambda op, x: [y := x @ W, y + BIAS], "MatMul Add"),
    "as divisor": (lambda op, x: SCALE / x @ W, "Div MatMul"),
    "subtracted from": (lambda op, x: BIAS - x @ W, "MatMul Sub"),
    "a bias that widens": (lambda op, x: x @ W[:, :1] + BIAS, "MatMul Add"),
    "by zero": (lambda op, x: x / (SCALE * [1, 1, 1, 0]) @ W, "Div MatMul"),
    "before a choice": (lambda op, x: op.TopK(x * SCALE @ W + BIAS, [1]), "Mul MatMul Add TopK"),
    "float32": (lambda op, x: x.astype("float32") * SCALE @ W + BIAS, "Cast Mul MatMul Add"),
}


def head(op, z, label=lambda z: z > 0):
    return [label(z[:, 0] if z.rank == 1 else op.Squeeze(z, [1])).astype("int64"), both_classes(op, logistic(op, z))]


HEADS = {
    "above zero": (head, "MatMul Exp Add Reciprocal ArgMin"),
    "zero counts": (lambda op, z: head(op, z, lambda z: z >= 0), "MatMul Exp Add Reciprocal ArgMin"),
    "after an intercept": (lambda op, z: head(op, z + 3), "Gemm Exp Add Reciprocal ArgMin"),
    "another threshold": (lambda op, z: head(op, z, lambda z: z > 1), "MatMul Exp Add Reciprocal Squeeze Greater Cast"),
    "its logarithm": (lambda op, z: op.Log(head(op, z)[1]), "Neg Exp Add Reciprocal Sub Concat Log"),
    "p has another reader": (
        lambda op, z: [both_classes(op, p := logistic(op, z)), p > 0.5],
        "Neg Exp Add Reciprocal Sub Concat Greater",
    ),
}


@pytest.mark.parametrize("name", [*PRODUCTS, *HEADS])
def test_rewrite(name):
    (function, left), x = (PRODUCTS[name], X) if name in PRODUCTS else (HEADS[name], MARGINS)
    optimise(graph := build(function, [x]))
    assert op_types(graph) == left.split()
    for actual, expected in zip(run(graph, [x]), run(build(function, [x]), [x]), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-12, atol=2e-16 * (name in HEADS), strict=True)


@pytest.mark.parametrize("options", [{}, {"opset": 9}], ids=str)
@pytest.mark.parametrize("is_read", [True, False], ids=["codes are read", "only their shape"])
def test_an_unknown_key_still_fails_by_name(is_read, options):
    def function(op, x):
        op.require((codes := lookup(op, x, ["a", "b", "c"], [2, 0, 1])) >= 0, "unknown town")
        return codes * 2 if is_read else op.Shape(codes)

    known = np.array(["c", "a"], object)
    optimise(graph := graphs.build(function, known, free=1))
    lowered = graphs.lower(graph, **options)
    assert ("Less" in op_types(lowered.graph)) == (not is_read or "opset" in options)
    assert graphs.run(lowered, known)[0].tolist() == ([2, 4] if is_read else [2])
    with pytest.raises(RunError, match="unknown town"):
        graphs.run(lowered, np.array(["c", "z"], object))


def test_a_table_that_the_codes_index_is_their_guard():
    def function(op, x):
        op.require((codes := lookup(op, x, ["a", "b"])) >= 0, "unknown town")
        return op.Gather([0.5, 1.5, 0.0], codes)

    known = np.array(["b", "a"], object)
    optimise(graph := graphs.build(function, known, free=1))
    lowered = graphs.lower(graph)
    assert op_types(lowered.graph)[:4] == ["LabelEncoder", "Gather", "Concat", "ReduceMin"]
    assert op_types(lowered.graph).count("Gather") == 1
    assert graphs.run(lowered, known)[0].tolist() == [1.5, 0.5]
    with pytest.raises(RunError, match="unknown town"):
        graphs.run(lowered, np.array(["a", "z"], object))
