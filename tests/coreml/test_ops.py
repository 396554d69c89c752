"""Ops that torch's networks seldom bring. Each is held to coremltools' own NumPy evaluation of it."""

import coremltools as ct
import numpy as np
import pytest
from coremltools.converters.mil import Builder as mb

from tests.coreml.networks import FORMS, answers, numbers

pytestmark = pytest.mark.slow
X, PAIR = numbers(2, 2, 4, 6), np.float32([0.5, 2])


def unit(x):
    return mb.mul(x=mb.tanh(x=x), y=0.9)


def positive(x):
    return mb.add(x=mb.abs(x=x), y=0.5)


def whole(x):
    return mb.cast(x=mb.mul(x=x, y=5.0), dtype="int32")


def as_float(x):
    return mb.cast(x=x, dtype="fp32")


def each(names, x, **parameters):
    """Each op gets a copy, since some evaluations overwrite their input."""
    results = [getattr(mb, name)(x=mb.tile(x=x, reps=[1] * 4), **parameters) for name in names.split()]
    return mb.stack(values=list(map(as_float, results)), axis=0)


OPS = {
    "unary": lambda x: each("acos asin atan atanh cosh sinh tan erf exp2 square softsign softplus", unit(x)),
    "rounding": lambda x: each("ceil floor round sign relu6", mb.mul(x=x, y=5.0)),
    "epsilon": lambda x: each("inverse rsqrt", positive(x), epsilon=0.25),
    "alpha": lambda x: each("threshold thresholded_relu elu leaky_relu", x, alpha=0.3),
    "beta": lambda x: each("clamped_relu scaled_tanh sigmoid_hard linear_activation clip", x, alpha=0.3, beta=0.7),
    "comparisons": lambda x: each("equal not_equal less less_equal greater greater_equal", mb.floor(x=x), y=0.0),
    "logic": lambda x: each("logical_and logical_or logical_xor", mb.less(x=x, y=0.0), y=X[::-1] > 0),
    "binary": lambda x: each("floor_div real_div maximum minimum sub", x, y=0.3),
    "integers": lambda x: each("floor_div mul", whole(x), y=-3),
    "reductions": lambda x: each(
        "reduce_l1_norm reduce_l2_norm reduce_log_sum reduce_prod reduce_min reduce_sum_square", positive(x), axes=[1]
    ),
    "places": lambda x: each("reduce_argmax reduce_argmin", x, axis=2),
    "gelu": lambda x: mb.gelu(x=x, mode="SIGMOID_APPROXIMATION"),
    "parametric": lambda x: mb.softplus_parametric(x=x, alpha=PAIR, beta=PAIR[::-1]),
    "cumsum": lambda x: mb.cumsum(x=x, axis=-1, reverse=True),
    "split": lambda x: mb.split(x=x, split_sizes=[1, 3, 2], axis=-1)[1],
    "backwards": lambda x: mb.slice_by_index(
        x=x, begin=[1, 0, -1, 4], end=[0, 0, 0, 0], stride=[1, 1, -1, -2], end_mask=[True, True, True, False]
    ),
    "size": lambda x: mb.slice_by_size(x=x, begin=[0, 1, 1, 2], size=[-1, 1, 2, -1]),
    "band": lambda x: mb.band_part(x=x, lower=1, upper=2),
    "flatten": lambda x: mb.flatten2d(x=x, axis=3),
    "along": lambda x: mb.gather_along_axis(x=x, indices=np.argsort(X, 2).astype(np.int32), axis=2),
    "layer norm": lambda x: mb.layer_norm(x=x, axes=[1], gamma=PAIR, beta=PAIR, epsilon=0.1),
    "least": lambda x: mb.topk(x=x, k=2, axis=2, ascending=True)[0],
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", OPS)
def test_op_matches_its_definition(name, form):
    expected = []

    @mb.program([mb.TensorSpec(X.shape)])
    def program(x):
        expected.append(OPS[name](mb.const(val=X.copy())).val)
        return OPS[name](x)

    precision = {"compute_precision": ct.precision.FLOAT32} if form == "mlprogram" else {}
    (actual,) = answers(ct.convert(program, convert_to=form, skip_model_load=True, **precision), X)
    np.testing.assert_allclose(actual, expected[0], rtol=1e-4, atol=1e-5)
    assert actual.shape == expected[0].shape


@pytest.mark.parametrize("sign", [1, -1])
def test_cond_takes_its_branch(sign):
    @mb.program([mb.TensorSpec(PAIR.shape)])
    def program(x):
        is_positive = mb.greater(x=mb.reduce_sum(x=x), y=0.0)
        return mb.cond(pred=is_positive, _true_fn=lambda: mb.mul(x=x, y=3.0), _false_fn=lambda: mb.abs(x=x))

    (actual,) = answers(ct.convert(program, skip_model_load=True), PAIR * sign)
    assert actual.tolist() == (PAIR * 3 if sign > 0 else PAIR).tolist()


@pytest.mark.parametrize("form", FORMS)
def test_interleaved_concat_takes_turns(form):
    @mb.program([mb.TensorSpec((2, 1))])
    def program(x):
        return mb.concat(values=[x, mb.mul(x=x, y=3.0)], axis=0, interleave=True)

    (actual,) = answers(ct.convert(program, convert_to=form, skip_model_load=True), PAIR[:, None])
    assert actual.tolist() == [[0.5], [1.5], [2], [6]]
