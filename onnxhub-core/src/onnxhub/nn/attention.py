"""Attention, and the softmax and masks that it is made of."""

from collections.abc import Sequence

import numpy as np

from onnxhub.ir import Builder, Value


def softmax(op: Builder, x: Value, axes: Sequence[int] = (-1,)) -> Value:
    """Over several axes at once."""
    if len(axes) == 1:
        return op.Softmax(x, axis=axes[0])
    powers = op.Exp(x - op.ReduceMax(x, axes))
    return powers / op.ReduceSum(powers, axes)


def causal_mask(op: Builder, queries: int | Value, keys: int | Value) -> Value:
    """`[queries, keys]`, true where the key is not after the query."""
    rows, columns = (op.Range(0, op.constant(size, np.int64), 1) for size in (queries, keys))
    return rows[:, None] >= columns


def attention(
    op: Builder, scores: Value, value: Value, *, mask: Value | None = None, zero_masked: bool = False
) -> tuple[Value, Value]:
    """The values `[..., keys, width]` mixed by the softmax of `scores`, `[..., queries, keys]`; and that softmax.

    A query that may see no key takes the mean of all values, or zeros with `zero_masked`.
    """
    if mask is not None:
        scores = op.Where(mask, scores, -3e4 if scores.dtype == np.float16 else -1e30).refine(scores.shape)
    weights = op.Softmax(scores, axis=-1)
    if mask is not None and zero_masked:
        weights = op.Where(mask, weights, 0).refine(scores.shape)
    return weights @ value, weights
