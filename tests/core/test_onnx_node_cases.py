"""onnx's own node tests are the oracle for the lowering rules and the builder's folding."""

import functools
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

import onnxhub.opsets.rules  # noqa: F401
from onnxhub.ir import schemas
from onnxhub.opsets.table import RULES
from onnxhub.runtime.session import RunError, Session
from tests.core.graphs import assert_same, build, lower, run

# Their bodies and tables are tested with the builder's own in test_lowering.py. CastLike's cases are all of odd types.
OPS = sorted(RULES.keys() - {"If", "Loop", "Scan", "TreeEnsemble", "LabelEncoder", "Cast", "CastLike", "RoiAlign"})


@functools.cache
def all_cases():
    with warnings.catch_warnings(action="ignore"):
        return [case for case in collect_testcases() if case.model and len(case.model.graph.node) == 1]


def usable(case, name):
    (node,), (inputs, outputs) = case.model.graph.node, case.data_sets[0]
    plain = all(
        isinstance(a, np.ndarray | np.generic) and a.dtype.kind in "biufO" and a.size for a in (*inputs, *outputs)
    )
    return (
        node.op_type == name
        and plain
        and all(a.name in schemas.signature(name, "", 21).attributes for a in node.attribute)
    )


def at_opset_21(case):
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    model.opset_import[0].version, model.ir_version = 21, 10
    return model


def is_valid_at_opset_21(case):
    try:
        onnx.checker.check_model(at_opset_21(case), full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def runtime_differs(case, tolerance):
    """Whether onnxruntime's own kernel gives another answer for onnx's own model, which no rule of ours has touched."""
    inputs, expected = case.data_sets[0]
    feeds = {port.name: np.asarray(array) for port, array in zip(case.model.graph.input, inputs, strict=True)}
    try:
        results = Session(at_opset_21(case)).run(feeds)
    except RunError:
        return False  # it has no kernel, so a rule must stand in
    try:
        assert_same(list(results.values()), expected, **tolerance)
    except AssertionError:
        return True
    return False


def forms(case):
    """The case with its small trailing inputs as constants, then with all inputs fed and a free first dim."""
    (node,), (inputs, _) = case.model.graph.node, case.data_sets[0]
    inputs = [np.asarray(a) for a in inputs]
    given = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
    given = {k: onnx.numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v for k, v in given.items()}
    given = {k: v.decode() if isinstance(v, bytes) else v for k, v in given.items()}
    given = {
        k: [item.decode() for item in v] if isinstance(v, list) and isinstance(v[0], bytes) else v
        for k, v in given.items()
    }
    for fixed, free in ((True, 0), (False, 0), (True, 1)):

        def function(op, *values, fixed=fixed):
            operands = [
                op.constant(a) if fixed and i and a.size <= 8 else x
                for i, (a, x) in enumerate(zip(inputs, values, strict=True))
            ]
            remaining = iter(operands)
            made = op.node(
                node.op_type,
                *(next(remaining) if name else None for name in node.input),
                outputs=len(node.output),
                **given,
            )
            return [x for x, name in zip(made, node.output, strict=True) if name]

        yield function, inputs, free


@pytest.mark.parametrize("name", OPS)
def test_rules_give_what_onnx_expects(name):
    opsets = {7, 9, 21, 22} | {rule.below - 1 for rule in RULES[name] if 7 < rule.below <= 21}
    opsets |= {10} if name == "MatMulInteger" else set()  # where it starts
    compared = 0
    for case in (case for case in all_cases() if usable(case, name)):
        expected = case.data_sets[0][1]
        coarse = any(np.asarray(a).dtype == np.float16 for a in expected)
        tolerance = {
            "rtol": 1e-2 if coarse else 1e-3,
            "atol": 1e-2 if coarse else 1e-4 if name in ("DFT", "STFT") else 1e-5,
        }
        if not is_valid_at_opset_21(case) or runtime_differs(case, tolerance):
            continue
        for function, inputs, free in forms(case):
            graph = build(function, *inputs, free=free)
            for opset in sorted(opsets):
                if not (lowered := lower(graph, opset=opset)).blocked:
                    try:
                        assert_same(run(lowered, *inputs), expected, **tolerance)
                    except Exception as error:
                        error.add_note(f"{case.name} at opset {opset}")
                        raise
                    compared += opset < 21
    assert compared
