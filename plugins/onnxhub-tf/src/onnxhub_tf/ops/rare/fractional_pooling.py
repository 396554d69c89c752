"""Fractional pooling. With a seed its windows are always the same, so TensorFlow's generator is followed here."""

import itertools
import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub_tf.ops.operands import arange, fixed_dim, long, scalar, summed, trailing
from onnxhub_tf.ops.random import chances, shuffle
from onnxhub_tf.ops.table import converts

_WORD = 0xFFFFFFFF


def _philox(seed: int, second_seed: int) -> Iterator[list[int]]:
    """The blocks of four words that Philox 4x32-10 gives, after Salmon and others."""
    for counter in itertools.count():
        words = [counter, 0, second_seed & _WORD, second_seed >> 32 & _WORD]
        for turn in range(10):
            keys = (seed + turn * 0x9E3779B9) & _WORD, ((seed >> 32) + turn * 0xBB67AE85) & _WORD
            a, b = words[0] * 0xD2511F53, words[2] * 0xCD9E8D57
            words = [b >> 32 ^ words[1] ^ keys[0], b & _WORD, a >> 32 ^ words[3] ^ keys[1], a & _WORD]
        yield words


def _evenly_spread(op: Builder, length: Value, count: Value, chance: Value) -> Value:
    """Graham's pseudo-random borders: a line of the right slope, rounded up, from a random start."""
    whole, parts, least = (x.astype(np.float64) for x in (length, count, length / count))
    slope = whole / parts
    start = chance * op.Min((least + 2) / slope - 1, (whole + 1 - least) / slope - (parts - 1))
    inner = long(op.Ceil(slope * (arange(op, count)[1:].astype(np.float64) + start))) - 1
    return op.vector(0, inner, length)


def _shuffled(op: Builder, length: Value, count: Value, blocks: Iterator[list[int]] | None) -> Value:
    """The borders of windows of two sizes, in a random order."""
    widths = length / count + long(arange(op, count) < op.Mod(length, count))
    if blocks is None:
        return op.CumSum(op.vector(0, shuffle(op, widths)), 0)
    order = list(range(fixed_dim(widths, 0, "image size, which a seeded order needs,")))
    words = [word for block in itertools.islice(blocks, math.ceil(len(order) / 4)) for word in block]
    for place in range(len(order) - 1):
        other = place + words[place] % (len(order) - place)
        order[place], order[other] = order[other], order[place]
    return op.CumSum(op.vector(0, widths[order]), 0)


def _chance(op: Builder, blocks: Iterator[list[int]] | None) -> Value:
    if blocks is None:
        return scalar(chances(op, op.vector(1)))
    high, low, *_ = next(blocks)
    return op.constant(((high & 0xFFFFF) << 32 | low) / 2**52)


def _is_unseeded(attrs: Mapping[str, Any]) -> bool:
    return not (attrs["seed"] or attrs["seed2"])


def fractional_pool(
    averages: bool,
    op: Builder,
    x: Value,
    *,
    pooling_ratio: list[float],
    pseudo_random: bool,
    overlapping: bool,
    deterministic: bool,
    seed: int,
    seed2: int,
) -> list[Value]:
    if (pooling_ratio[0], pooling_ratio[3]) != (1, 1):
        raise UnsupportedError(f"its ratios {pooling_ratio} reach across the batch or the channels")
    blocks, y, areas, sequences = _philox(seed, seed2) if seed or seed2 else None, x, op.constant(1), []
    for axis in (1, 2):
        length = op.size(x, axis)
        count = long(length.astype(np.float32) / pooling_ratio[axis])
        if pseudo_random:
            borders = _evenly_spread(op, length, count, _chance(op, blocks))
        else:
            borders = _shuffled(op, length, count, blocks)
        last = op.Min(borders[1:] - int(not overlapping), length - 1)[:, None]
        # Each window is read at the widest one's size. A narrower one repeats its last item.
        places = borders[:-1, None] + arange(op, length / count + 1 + int(overlapping))
        windows = op.Gather(y, op.Min(places, last), axis=axis)
        if averages:
            y = summed(op.Where(trailing(places <= last, 5 - axis), windows, 0), [axis + 1])
            areas = areas * trailing(last - borders[:-1, None] + 1, 4 - axis)
        else:
            y = op.ReduceMax(windows, [axis + 1], keepdims=0)
        sequences.append(borders)
    return [y / areas.astype(x.dtype) if averages else y, *sequences]


for _name in ("FractionalMaxPool", "FractionalAvgPool"):
    _note = "random without a seed; with one, a fixed image size unless pseudo_random"
    converts(_name, note=_note, is_random=_is_unseeded)(partial(fractional_pool, "Avg" in _name))
