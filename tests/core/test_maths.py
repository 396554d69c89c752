"""Each function against SciPy's or NumPy's, over its whole range."""

import numpy as np
import pytest
import scipy.special

from onnxhub import maths
from onnxhub.maths import hyperbolic
from tests.core.graphs import assert_same, build, lower, run

SIZES = np.r_[0, np.logspace(-30, 1.4, 300), np.inf]
LINE = np.r_[SIZES, -SIZES, np.nan]
SHARES = np.r_[0, np.logspace(-200, -1, 100), np.linspace(0.1, 0.49, 9), 0.5, 1 - np.logspace(-15, -1, 30), 1]
EDGES = np.array([0, 1e-300, 1e-20, 0.5, 1, 1 + 1e-9, 3, 4, 1e20, 3e200, 4e200, np.inf])
EDGES = np.r_[EDGES, -EDGES, np.nan]
FUNCTIONS = {
    **{
        name: (getattr(maths, name), getattr(np, name), np.r_[LINE, EDGES])
        for name in ("cbrt", "log2", "log10", "sign")
    },
    **{
        name: (getattr(hyperbolic, name), getattr(np, name), np.r_[LINE, EDGES])
        for name in ("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh")
    },
    "truncate": (maths.truncate, np.trunc, np.r_[LINE, EDGES]),
    "erf": (maths.erf, scipy.special.erf, LINE),
    "erfc": (maths.erfc, scipy.special.erfc, LINE),
    "expm1": (maths.expm1, np.expm1, LINE),
    "log1p": (maths.log1p, np.log1p, np.r_[SIZES, -SIZES[SIZES < 1]]),
    "normal quantile": (maths.normal_quantile, scipy.special.ndtri, SHARES),
    "remainder": (lambda op, x: maths.remainder(op, x, op.constant(-0.3)), lambda x: x % -0.3, np.linspace(-2, 2, 41)),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_has_all_the_digits_of_float64(name):
    ours, theirs, x = FUNCTIONS[name]
    with np.errstate(all="ignore"):
        assert_same(run(lower(build(ours, x)), x), [theirs(x)], rtol=1e-12, atol=0)


@pytest.mark.parametrize("name", ["hypot", "logaddexp", "arctan2"])
def test_function_of_two_is_right_on_all_pairs_of_edge_values(name):
    a, b = (side.ravel() for side in np.meshgrid(EDGES, EDGES))
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(a, b)
    assert_same(run(lower(build(getattr(maths, name), a, b)), a, b), [expected], rtol=1e-12, atol=1e-300)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("function", "inverse"),
    [(maths.cbrt, lambda n: n**3), (maths.log2, lambda n: 2**n), (maths.log10, lambda n: 10**n)],
    ids=["cbrt", "log2", "log10"],
)
def test_whole_results_are_exact(function, inverse, dtype):
    whole = np.arange(11, dtype=dtype)
    x = inverse(whole.astype(int)).astype(dtype)
    assert_same(run(lower(build(function, x)), x), [whole], rtol=0, atol=0)


@pytest.mark.parametrize("counts", [[0], [3], [32], [33], [64], [5, 0, 20], [100, 1, 64]], ids=str)
@pytest.mark.parametrize("opset", [9, 21])
def test_count_reached(counts, opset):
    random = np.random.default_rng(0)
    limits = [np.sort(random.integers(-20, 20, count) / 10) for count in counts]
    x = np.r_[np.arange(-21, 21) / 10, np.inf, -np.inf, np.nan][:, None].repeat(3, axis=1).astype("float32")
    graph = build(lambda op, x: maths.count_reached(op, x, limits if len(limits) > 1 else limits[0]), x, free=1)
    expected = np.transpose([(x[:, [i]] >= limits[i % len(limits)]).sum(axis=1) for i in range(3)])
    assert_same(run(lower(graph, opset=opset), x), [expected])
