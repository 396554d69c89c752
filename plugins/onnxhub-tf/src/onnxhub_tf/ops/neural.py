"""Activations, normalisation and losses."""

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Step, Value
from onnxhub_tf.formats.values import DType
from onnxhub_tf.ops.operands import (
    any_of,
    arange,
    filled,
    flat,
    is_integer,
    long,
    move_axis,
    product,
    shaped_like,
    size,
    sizes,
    summed,
    trailing,
    widened,
)
from onnxhub_tf.ops.scattering import segments
from onnxhub_tf.ops.table import converts, rows

rows(
    {
        "Relu": lambda op, x: op.Max(widened(x), 0).astype(x.dtype) if is_integer(x) else op.Relu(x),
        "Relu6": lambda op, x: op.Clip(widened(x), 0, 6).astype(x.dtype),
        "LeakyRelu": lambda op, x, *, alpha: (
            op.Where(x > 0, x, x * alpha) if x.dtype == np.float64 else op.LeakyRelu(x, alpha=alpha)
        ),
        "Elu": lambda op, x: op.Elu(x),
        "Selu": lambda op, x: op.Selu(x),
        "Softplus": lambda op, x: op.Softplus(x),
        "Softsign": lambda op, x: op.Softsign(x),
        "Sigmoid": lambda op, x: 1 / (1 + op.Exp(-x)) if x.dtype == np.float64 else op.Sigmoid(x),
        "Softmax": lambda op, x: op.Softmax(x, axis=-1),
        "LogSoftmax": lambda op, x: op.LogSoftmax(x, axis=-1),
    }
)


def is_channels_last(data_format: str) -> bool:
    if "VECT" in data_format:
        raise UnsupportedError(f"its data_format {data_format} has no converter")
    return data_format.endswith(("C", "LAST"))


@converts("BiasAdd", "BiasAddV1", linear=True)
def bias_add(op: Builder, x: Value, bias: Value, *, data_format: str = "NHWC") -> Value:
    return x + (bias if is_channels_last(data_format) else trailing(bias, x.rank - 1))


@converts("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def batch_norm(
    op: Builder,
    x: Value,
    scale: Value,
    offset: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float,
    exponential_avg_factor: float,
    data_format: str,
    is_training: bool,
) -> list[Value]:
    axis = -1 if is_channels_last(data_format) else 1
    channels_first = move_axis(x.refine((None,) * len(data_format)), axis, 1).astype(scale.dtype)
    running = [mean, variance]
    if is_training:
        others = [0, *range(2, x.rank)]
        mean = op.ReduceMean(channels_first, others, keepdims=0)
        centred = channels_first - trailing(mean, x.rank - 1)
        variance = op.ReduceMean(centred * centred, others, keepdims=0)
        count = op.constant(product(size(channels_first, other) for other in others)).astype(scale.dtype)
        measured, share = [mean, variance * count / op.Max(count - 1, 1)], exponential_avg_factor
        running = [
            new if share == 1 else old * (1 - share) + new * share for old, new in zip(running, measured, strict=True)
        ]
    y = op.BatchNormalization(channels_first, scale, offset, mean, variance, epsilon=epsilon)
    return [move_axis(y.astype(x.dtype), 1, axis), *running]


@converts("BatchNormWithGlobalNormalization")
def old_batch_norm(
    op: Builder,
    x: Value,
    mean: Value,
    variance: Value,
    beta: Value,
    gamma: Value,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> Value:
    scale = op.Reciprocal(op.Sqrt(variance + variance_epsilon))
    return (x - mean) * (scale * gamma if scale_after_normalization else scale) + beta


@converts("LRN")
def local_response_norm(op: Builder, x: Value, *, depth_radius: int, bias: float, alpha: float, beta: float) -> Value:
    width = 2 * depth_radius + 1
    return move_axis(op.LRN(move_axis(x, -1, 1), size=width, bias=bias, alpha=alpha * width, beta=beta), 1, -1)


@converts("SoftmaxCrossEntropyWithLogits")
def cross_entropy(op: Builder, logits: Value, labels: Value) -> list[Value]:
    """The second result is the gradient."""
    logs = op.LogSoftmax(logits, axis=-1)
    return [-summed(labels * logs, [1]), op.Exp(logs) - labels]


@converts("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(op: Builder, logits: Value, labels: Value) -> list[Value]:
    logs, classes = op.LogSoftmax(logits, axis=-1), size(logits, 1)
    op.require((labels >= 0) & (long(labels) < classes), "a label is that of no class", domain=True)
    chosen = op.Gather(op.Reshape(logs, [-1]), arange(op, size(logits, 0)) * classes + long(labels))
    return [-chosen, op.Exp(logs) - op.Equal(long(labels)[:, None], arange(op, classes)).astype(logs.dtype)]


@converts("IsotonicRegression")
def isotonic_regression(op: Builder, x: Value, *, output_dtype: DType) -> list[Value]:
    """The nearest rows that never rise. Each turn pools all neighbours that still do."""
    values = flat(x).astype(np.float64)
    is_first = flat(op.Expand(arange(op, size(x, -1)) < 1, op.Shape(x)))

    def turn(_: Value, starts: Value, means: Value) -> Step:
        rises = (means > op.Pad(means, [1, 0])[:-1]) & ~is_first
        starts = starts & ~rises
        pool = op.CumSum(long(starts), 0) - 1
        totals, counts = (segments("add", op, part, pool, op.Size(x)) for part in (values, filled(values, 1)))
        return Step([starts, totals[pool] / counts[pool]], condition=any_of(rises))

    starts, means = op.loop(turn, [filled(is_first, True), values], keeps_shape=True)
    pools = op.CumSum(shaped_like(starts.astype(np.int32), x), -1) - 1
    return [shaped_like(means.astype(output_dtype), x), pools]


# The ops below are made by patterns, and are not TensorFlow's.


@converts("_Gelu")
def gelu(op: Builder, x: Value, *, approximate: str) -> Value:
    return op.Gelu(x, approximate=approximate)


@converts("_LayerNorm")
def layer_norm(op: Builder, x: Value, gamma: Value, beta: Value, *, axes: list[int], epsilon: float) -> Value:
    axes = sorted({axis % x.rank for axis in axes})
    normed = x.dims[axes[0] :]
    if len(normed) != len(axes) or not all(isinstance(dim, int) for dim in normed):
        centred = x - op.ReduceMean(x, axes)
        return centred / op.Sqrt(op.ReduceMean(centred * centred, axes) + epsilon) * gamma + beta
    fitting = [_per_item(part, normed, x.rank) for part in (gamma, beta)]
    if fitting[0] is None or fitting[1] is None:
        return (
            op.LayerNormalization(x, op.full(sizes(x)[axes[0] :], 1, x.dtype), axis=axes[0], epsilon=epsilon) * gamma
            + beta
        )
    return op.LayerNormalization(x, *fitting, axis=axes[0] - x.rank, epsilon=epsilon)


def _per_item(x: Value, dims: tuple[int | str | None, ...], rank: int) -> Value | None:
    """A constant with one value for each normalised item, if that is all that it varies by."""
    if x.const is None or x.rank > rank or any(dim != 1 for dim in x.dims[: -len(dims)]):
        return None
    own = x.const.reshape(x.const.shape[-len(dims) :])
    wanted = tuple(int(dim or 0) for dim in dims)
    return (
        x.op.constant(np.broadcast_to(own, wanted).copy()) if np.broadcast_shapes(own.shape, wanted) == wanted else None
    )
