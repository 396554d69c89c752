"""Builds small graphs, lowers them and runs them."""

import numpy as np
import onnx

from onnxhub.ir import Builder, TensorType
from onnxhub.ir.rewriter import finish
from onnxhub.opsets.lifting import lifted
from onnxhub.opsets.lowering import Lowered
from onnxhub.opsets.plan import make_plan
from onnxhub.options import make_options
from onnxhub.program.program import exported
from onnxhub.runtime.session import Session


def build(function, *arrays, free=0):
    """The graph of `function(op, *inputs)`, in which the first `free` dims of each input are symbols."""
    op = Builder()
    shapes = [[f"d{size}" if axis < free else size for axis, size in enumerate(np.shape(a))] for a in arrays]
    results = function(op, *(op.input(f"x{i}", TensorType(a.dtype, shapes[i])) for i, a in enumerate(arrays)))
    results = results if isinstance(results, list) else [results]
    return finish(op, results, [f"y{i}" for i in range(len(results))])


def lower(graph, **options):
    checked = make_options(options)
    return Lowered(graph, make_plan(checked), checked)


def model_of(lowered):
    assert not lowered.blocked, list(lowered.blocked)
    model = exported(lowered).proto()
    checked = onnx.ModelProto.FromString(model.SerializeToString())
    for output in checked.graph.output:
        output.type.tensor_type.shape.SetInParent()
    onnx.checker.check_model(checked)
    return model


def feeds(*arrays):
    return {f"x{i}": array for i, array in enumerate(arrays)}


def run(lowered, *arrays):
    model = model_of(lowered)
    model = lifted(exported(lowered)) if lowered.op.plan.opset == 1 else model
    return list(Session(model).run(feeds(*arrays)).values())


def assert_same(actual, expected, rtol=1e-5, atol=1e-6):
    for a, b in zip(actual, map(np.asarray, expected), strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        if b.dtype.kind == "f":
            np.testing.assert_allclose(a, b, rtol=rtol, atol=atol)
        else:
            np.testing.assert_array_equal(a, b)
