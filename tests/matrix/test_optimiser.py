"""Seeded chains of the ops that onnxruntime's optimiser rewrites: each release must answer as if it rewrote none."""

import numpy as np
import onnxruntime
import pytest

from tests.core.graphs import build, feeds, lower, model_of
from tests.matrix.releases import RUNTIMES
from tests.runtimes import run_feeds

CHAINS_PER_SEED = 10


def numbers(random, x, *shape):
    return (random.normal(size=shape) * 3).astype(x.dtype)


def operand(random, x):
    """A constant of one item, which may be neutral and may have more axes than `x`, or one along some axis."""
    if random.random() < 0.6:
        value = random.choice([0, 1, 1, 0.5, -1, 1.702, 2, 1 + 1e-8])
        return np.full([1] * random.integers(x.rank + 2), value).astype(x.dtype)
    axis = random.integers(1, x.rank)
    return numbers(random, x, x.dims[axis], *[1] * (x.rank - axis - 1))


def nonzero(constant):
    return np.where(constant == 0, 1, constant).astype(constant.dtype)


def convolution(op, random, x):
    kernel = numbers(random, x, random.choice([3, 16]), x.dims[1], 2, 2)
    return op.Conv(x, kernel, pads=random.integers(2, size=4).tolist())


def pool(op, random, x):
    pads = random.integers(2, size=4).tolist()
    if random.random() < 0.5:
        return op.MaxPool(x, kernel_shape=[2, 2], pads=pads)
    return op.AveragePool(x, kernel_shape=[2, 2], pads=pads, count_include_pad=int(random.integers(2)))


def pad(op, random, x):
    widths = [0, 0, *random.integers(3, size=x.rank - 2)]
    return op.Pad(x, widths * 2, mode=str(random.choice(["constant", "constant", "edge"])))


def batch_norm(op, random, x):
    scale, shift, mean, spread = numbers(random, x, 4, x.dims[1])
    return op.BatchNormalization(x, scale, shift, mean, abs(spread) + 1)


def there_and_back(op, random, x):
    return (abs(x) + 1).astype(str(random.choice(["f4", "f8", "i4", "i8", "?"]))).astype(x.dtype)


ANY_TYPE = [
    lambda op, random, x: x + operand(random, x),
    lambda op, random, x: x - operand(random, x),
    lambda op, random, x: operand(random, x) - x,
    lambda op, random, x: x * operand(random, x),
    lambda op, random, x: x / nonzero(operand(random, x)),
    lambda op, random, x: operand(random, x) / (abs(x) + 1) * x,
    lambda op, random, x: x @ numbers(random, x, x.dims[-1], random.choice([1, 3])),
    lambda op, random, x: op.Transpose(x, perm=[0, *1 + random.permutation(x.rank - 1)]),
    lambda op, random, x: op.Clip(x, *np.sort(numbers(random, x, 2))),
    lambda op, random, x: op.Where(~(x < 0), x, operand(random, x)),
    lambda op, random, x: op.Concat(x, x[:, ::-1], axis=1)[:, 1:],
    lambda op, random, x: x[:, :: int(random.choice([-1, 2]))],
    lambda op, random, x: op.Gather(x, op.Range(-1, op.size(x, 0), 1)),
    lambda op, random, x: op.Expand(x, [1] * random.integers(1, x.rank + 1)),
    lambda op, random, x: op.Reshape(x, [0, -1]),
    lambda op, random, x: x[:, None],
    lambda op, random, x: x + op.ReduceMax(x, [-1]),
    pad,
]
FLOATS = [
    lambda op, random, x: op.Relu(x),
    lambda op, random, x: op.Tanh(x),
    lambda op, random, x: x * op.Sigmoid(x * operand(random, x)),
    lambda op, random, x: op.Softmax(x / 100, axis=int(random.integers(1, x.rank))),
    lambda op, random, x: x - op.ReduceMean(x, [-1]) / 2,
    lambda op, random, x: x / op.Sqrt(op.ReduceMean(x**2.0, [int(random.choice([1, -1]))]) + 0.3),
    batch_norm,
]
IMAGES = [convolution, convolution, pool, pool, pad, lambda op, random, x: op.LeakyRelu(x, alpha=0.25)]


def random_chain(random):
    shape = [(3, 4), (3, 4, 2), (3, 2, 4, 5)][random.integers(3)]
    x = (random.normal(size=shape) * 3).astype(random.choice(["f4", "f4", "f8", "i8"]))

    def chain(op, x):
        # Only the input is rounded, since a computed value may lie a rounding away from a whole number.
        x = there_and_back(op, random, x) if random.random() < 0.2 else x
        for _ in range(random.integers(2, 6)):
            is_image = x.rank == 4 and x.dtype == np.float32 and not {1, None} & set(x.dims[2:])
            steps = ANY_TYPE + FLOATS * (x.dtype.kind == "f") + IMAGES * 3 * is_image
            if 2 <= x.rank <= 4 and all(isinstance(dim, int) for dim in x.dims[1:]):
                x = steps[random.integers(len(steps))](op, random, x)
        return -x

    return build(chain, x, free=int(random.integers(2))), x


def run_here(model, given, level):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, given)[0]


@pytest.mark.old_runtime
@pytest.mark.parametrize("seed", [pytest.param(n, marks=pytest.mark.slow if n >= 5 else ()) for n in range(200)])
def test_the_optimiser_changes_no_answer(seed):
    random, levels = np.random.default_rng(seed), onnxruntime.GraphOptimizationLevel
    for _ in range(CHAINS_PER_SEED):
        graph, x = random_chain(random)
        model, given = model_of(lower(graph)), feeds(x)
        expected = run_here(model, given, levels.ORT_DISABLE_ALL)
        answers = {"installed": run_here(model, given, levels.ORT_ENABLE_ALL)}
        for runtime, release in RUNTIMES.items():
            (answers[runtime],) = run_feeds(
                runtime, model_of(lower(graph, target=f"onnxruntime:{release}")), given
            ).values()
        share = {"float32": 1e-4, "float64": 1e-12}.get(expected.dtype.name, 0)
        ops = " ".join(node.op_type for node in graph)
        for runtime, actual in answers.items():
            allowed = share * (1 + abs(expected).max())
            np.testing.assert_allclose(actual, expected, 0, allowed, err_msg=f"on {runtime}: {ops}", strict=True)
