"""A guard holds wherever the file goes, and costs few ops."""

import contextlib
import copy
import sys

import numpy as np
import onnx
import onnxslim
import pytest
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from onnxhub.ir import Step
from onnxhub.ml import lookup
from onnxhub.opsets.guards import NO_CLASS
from onnxhub.opsets.hoisting import hoist_guards
from onnxhub.passes import optimise
from onnxhub.runtime.session import RejectedError, Session
from tests.core.graphs import build, lower, model_of

GOOD = np.array([[1, 2], [3, 1], [2, 2]], np.float32)
WEIGHTS = np.array([[1, -1, 0.5], [-2, 1, 0.5]], np.float32)


def classified(op, x):
    scores = x @ WEIGHTS
    return [op.ArgMax(scores, axis=1, keepdims=0), op.Softmax(scores)]


def positive(op, x):
    op.require(x > 0, "a value is not positive")
    return classified(op, x)


def many(op, x):
    for limit in range(10, 40):
        op.require(~op.Equal(x[:, limit % 2], limit), f"a value is {limit}")
    return classified(op, x)


def finite(op, x):
    op.require_finite(x)
    return classified(op, x)


def finite_with_one_matrix(op, x):
    return [finite(op, x)[1], op.ArgMax(x, axis=1)]


def finite_with_a_label(op, x):
    return finite(op, x)[:1]


def no_infinity(op, x):
    op.require_finite(x, allow_nan=True)
    return classified(op, op.Where(op.IsNaN(x), 0, x))


def in_a_branch(op, x):
    return op.if_(op.size(x, 0) > 0, lambda: positive(op, x), lambda: classified(op, x))


GUARDS = {
    positive: (-1, "not positive"),
    many: (21, "a value is 21"),
    finite: (np.nan, "missing"),
    finite_with_one_matrix: (-np.inf, "infinite"),
    finite_with_a_label: (np.nan, "missing"),
    no_infinity: (np.inf, "infinite"),
    in_a_branch: (0, "not positive"),
}


def file_of(function, rows=GOOD, **options):
    optimise(graph := build(function, rows, free=1))
    return model_of(lower(graph, **options))


def with_fault(value):
    rows = GOOD.copy()
    rows[1, 1] = value
    return rows


class Gather(OpRun):
    """As on CUDA and in TensorRT, where an index out of range reads 0."""

    op_domain = ""

    def _run(self, data, indices, axis=0):
        size = data.shape[axis]
        padded = np.concatenate([data, np.zeros_like(np.take(data, [0], axis))], axis)
        return (np.take(padded, np.where((indices >= -size) & (indices < size), indices % size, size), axis),)


def on_onnxruntime(model):
    session = Session(model)
    return lambda x: list(session.run({"x0": x}).values())


def after_onnxslim(model):
    return on_onnxruntime(onnxslim.slim(model))


def on_openvino(model, shape=None):
    sys.modules["openvino_telemetry"] = None
    import openvino

    core = openvino.Core()
    read = core.read_model(model.SerializeToString())
    if shape:
        read.reshape(list(shape))
    compiled = core.compile_model(read, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda x: list(compiled(x).to_tuple())


def reading_zero(model):
    evaluator = ReferenceEvaluator(model, new_ops=[Gather])
    return lambda x: evaluator.run(None, {"x0": x})


def answers(run, rows):
    """None if the run fails, or gives no rows."""
    with contextlib.suppress(Exception), np.errstate(all="ignore"):
        outputs = run(rows)
        return outputs if all(output.size for output in outputs) else None
    return None


@pytest.mark.parametrize("options", [{}, {"target": "core-ops"}, {"opset": 11}], ids=str)
@pytest.mark.parametrize("runtime", [on_onnxruntime, after_onnxslim, on_openvino, reading_zero])
@pytest.mark.parametrize("function", GUARDS)
def test_a_guard_fails_on_every_runtime(function, runtime, options):
    run, bad = runtime(file_of(function, **options)), with_fault(GUARDS[function][0])
    labels = answers(run, GOOD)[function is finite_with_one_matrix]
    assert labels.ravel().tolist() == ([1, 0, 0] if function is finite_with_one_matrix else [2, 2, 2])
    # OpenVINO skips the checks of a shape that it has just seen.
    assert [answers(run, rows) for rows in (bad, bad, bad[1:2], bad[1:2])] == [None] * 4


@pytest.mark.parametrize("runtime", [after_onnxslim, reading_zero])
@pytest.mark.parametrize("opset", [7, 9])
def test_old_opsets(opset, runtime):
    run = runtime(file_of(positive, opset=opset))
    assert answers(run, GOOD)[0].tolist() == [2, 2, 2]
    assert answers(run, -GOOD) is None


@pytest.mark.parametrize("rows", [slice(3), slice(1, 2)], ids=["three", "one"])
@pytest.mark.parametrize("opset", [*(pytest.param(old, marks=pytest.mark.slow) for old in (7, 9)), 21])
@pytest.mark.parametrize("function", [positive, finite, finite_with_a_label, no_infinity])
def test_openvino_and_onnxslim_may_fix_the_batch_size(function, opset, rows):
    model, good, bad = (
        file_of(function, opset=opset),
        GOOD[rows],
        with_fault({positive: -1}.get(function, np.inf))[rows],
    )
    slimmed = onnxslim.slim(copy.deepcopy(model), input_shapes=[f"x0:{len(good)},2"])
    for run in (on_openvino(model, good.shape), on_onnxruntime(slimmed)):
        assert answers(run, good) and answers(run, bad) is None and answers(run, bad) is None


@pytest.mark.parametrize("function", GUARDS)
def test_the_error_names_the_cause_and_an_empty_batch_passes(function):
    run, (value, cause) = on_onnxruntime(file_of(function)), GUARDS[function]
    with pytest.raises(RejectedError, match=cause):
        run(with_fault(value))
    assert len(run(GOOD[:0])[0]) == 0


@pytest.mark.parametrize("function", [positive, many, finite, no_infinity])
def test_tensorrt_cannot_fail_and_marks_the_row(function):
    model, bad = file_of(function, target="tensorrt"), with_fault(GUARDS[function][0])
    labels, probabilities = answers(reading_zero(model), bad)
    assert labels.tolist() == [2, NO_CLASS, 2]
    assert np.isnan(probabilities).all(axis=1).tolist() == [False, True, False]
    assert answers(on_onnxruntime(model), bad) is None


def label_after_a_branch(op, x):
    return op.ArgMax(op.if_(op.size(x, 0) > 0, lambda: positive(op, x)[1:], lambda: classified(op, x)[1:])[0], axis=1)


def label_after_a_loop(op, x):
    def turn(index, rest):
        op.require(rest > 0, "a value is not positive")
        return Step([op.Where(rest > 0, rest, 1)], [rest])

    return op.ArgMax(op.loop(turn, [x], trips=2, keeps_shape=True)[0] @ WEIGHTS, axis=1)


def label_after_a_scan(op, x):
    def turn(total, column):
        return Step([total + label_after_a_branch(op, op.Expand(column[:, None], [1, 2])).astype(np.float32)])

    return op.ArgMax(op.scan(turn, [x[:, :1]], [op.Transpose(x)])[0] * WEIGHTS[0] ** -2, axis=1)


@pytest.mark.parametrize("function", [label_after_a_branch, label_after_a_loop, label_after_a_scan])
def test_on_tensorrt_a_guard_in_a_body_marks_the_outputs(function):
    model = model_of(lower(hoist_guards(build(function, GOOD, free=1)), target="tensorrt"))
    assert answers(reading_zero(model), GOOD)[0].ravel().tolist() == [2, 2, 2]
    assert answers(reading_zero(model), with_fault(-1))[0].ravel().tolist() == [NO_CLASS] * 3
    with pytest.raises(RejectedError, match="not positive"):
        on_onnxruntime(model)(with_fault(-1))


@pytest.mark.parametrize("runtime", [on_onnxruntime, after_onnxslim, reading_zero])
def test_unknown_keys_and_gaps_are_checked_together(runtime):
    def function(op, x):
        op.require((codes := lookup(op, x[:, :1], [1, 2, 3])) >= 0, "unknown code")
        return finite(op, op.Concat(op.Gather(np.float32([1, 2, 3]), codes), x[:, 1:], axis=1))

    model, unknown = file_of(function), np.float32([[1, 2], [4, 1], [2, 2]])
    run = runtime(model)
    assert answers(run, GOOD)[0].tolist() == [2, 2, 2]
    assert [answers(run, rows) for rows in (unknown, with_fault(np.nan))] == [None, None]
    for rows, cause in ((unknown, "unknown code"), (with_fault(np.nan), "missing")):
        with pytest.raises(RejectedError, match=cause):
            on_onnxruntime(model)(rows)


def test_an_unknown_key_fails_where_its_gather_reads_zero():
    def function(op, x):
        op.require((codes := lookup(op, x, [1, 2, 3])) >= 0, "unknown code")
        return op.Gather([0.5, 1.5, 2.5], codes)

    run = reading_zero(file_of(function, np.array([1, 3])))
    assert answers(run, np.array([3]))[0].tolist() == [2.5]
    assert answers(run, np.array([4])) is None


@pytest.mark.parametrize("runtime", [on_onnxruntime, after_onnxslim, reading_zero])
def test_a_narrow_one_hot_code_is_read_from_a_table(runtime):
    def function(op, x):
        op.require((codes := lookup(op, x, [5, 7, 9])) >= 0, "unknown code")
        return op.Equal(codes, [0, 1, 2]).astype(np.float32)

    model = file_of(function, np.array([[5], [9]]))
    assert model.graph.node[1].op_type == "Gather" and model.graph.node[2].op_type == "Flatten"
    assert answers(runtime(model), np.array([[9], [5]]))[0].tolist() == [[0, 0, 1], [1, 0, 0]]
    assert answers(runtime(model), np.array([[9], [6]])) is None


@pytest.mark.parametrize("runtime", [on_onnxruntime, after_onnxslim, on_openvino])
def test_floats_are_nan_in_the_row_alone(runtime):
    def function(op, x):
        op.require_finite(x)
        return [op.Relu(x), op.Tanh(x[:, 0])]

    rectified, bounded = runtime(file_of(function))(with_fault(-np.inf))
    np.testing.assert_array_equal(rectified, [[1, 2], [np.nan, np.nan], [2, 2]])
    assert np.isnan(bounded).tolist() == [False, True, False]


def test_huge_numbers_are_not_taken_for_infinite_ones():
    def function(op, x):
        return finite(op, op.Clip(x, -np.finfo(np.float32).max, np.finfo(np.float32).max))

    assert answers(on_onnxruntime(file_of(function)), np.full_like(GOOD, np.inf))


def test_rows_that_do_not_come_this_way_pass():
    def function(op, x):
        with op.writer.reached_by(x[:, 0] > 2):
            op.require(x[:, 1] > 0, "not positive")
            op.require_finite(x)
        return op.ArgMax(x, axis=1)

    run = on_onnxruntime(file_of(function))
    assert answers(run, np.float32([[1, -1], [1, np.nan], [3, 1]]))
    assert [answers(run, np.float32([[3, value]])) for value in (-1, np.inf)] == [None, None]


def test_dozens_of_guards_share_one_count():
    def counted(model):
        return [node.op_type for node in model.graph.node].count("ReduceSum")

    assert counted(file_of(many)) == counted(file_of(positive)) == 1
    onnx.checker.check_model(file_of(many), full_check=True)
