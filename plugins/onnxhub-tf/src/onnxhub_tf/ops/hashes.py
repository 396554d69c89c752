"""Hash buckets of strings, and of crossed features."""

import functools

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Builder, Value
from onnxhub.ml import text
from onnxhub_tf.ops.operands import END, filled, flat, largest, long, shaped_like
from onnxhub_tf.ops.ragged import places_of, splits_of
from onnxhub_tf.ops.scattering import segments
from onnxhub_tf.ops.strings import for_each
from onnxhub_tf.ops.table import converts


def _bucket(hashes: Value, count: int, like: Value) -> Value:
    return shaped_like(long(hashes.op.Mod(hashes, count)), like)


@converts("StringToHashBucketFast")
def farm_bucket(op: Builder, x: Value, *, num_buckets: int) -> Value:
    return _bucket(for_each(flat(x), text.fingerprint64, np.uint64), num_buckets, x)


@converts("StringToHashBucket")
def murmur_bucket(op: Builder, x: Value, *, num_buckets: int) -> Value:
    return _bucket(for_each(flat(x), lambda part: text.murmur64(part, 0xDECAFCAFFE), np.uint64), num_buckets, x)


@converts("StringToHashBucketStrong")
def sip_bucket(op: Builder, x: Value, *, num_buckets: int, key: list[int]) -> Value:
    if len(key) != 2:
        raise UnsupportedError(f"its key has {len(key)} numbers, and TensorFlow too needs 2")
    hashes = for_each(flat(x), lambda part: text.siphash64(part, (key[0], key[1])), np.uint64)
    return _bucket(hashes, num_buckets, x)


def _column(op: Builder, values: Value, indices: Value | None, batch: Value) -> tuple[Value, Value]:
    """A feature's hashes in one vector, and how many each row has. An integer is its own hash."""
    hashes = long(for_each(flat(values), text.fingerprint64, np.uint64) if values.dtype == STRING else flat(values))
    if indices is None:
        return hashes, op.Expand(op.size(values, 1), op.vector(batch))
    return hashes, segments("add", op, filled(hashes, 1), indices[:, 0], batch)


@converts("SparseCross", note="hashed")
def cross(op: Builder, *inputs: Value, N: int, hashed_output: bool, num_buckets: int, hash_key: int) -> list[Value]:
    """Every way to take one item of each feature in a row, the last feature changing fastest."""
    if not hashed_output:
        raise UnsupportedError("crossing into strings has no converter: hash the crosses")
    batch = inputs[2 * N][0] if N else op.size(inputs[0], 0)
    columns = [_column(op, inputs[N + i], inputs[i], batch) for i in range(N)]
    columns += [_column(op, dense, None, batch) for dense in inputs[3 * N :]]
    counts = functools.reduce(op.Mul, (lengths for _, lengths in columns))
    row, place = places_of(op, splits_of(op, counts))
    words, stride = [], counts[row]
    for items, lengths in columns:
        stride = stride / lengths[row]
        words.append(items[splits_of(op, lengths)[row] + op.Mod(place / stride, lengths[row])])
    indices = op.Concat(row[:, None], place[:, None], axis=1)
    buckets = _bucket(text.cross64(words, hash_key), num_buckets or END, row)
    return [indices, buckets, op.vector(batch, largest(counts, 0))]
