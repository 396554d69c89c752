"""LabelEncoder in its old forms, and as a binary search where no form holds its keys."""

from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import STRING, Array, TensorType, Value
from onnxhub.ir.schemas import ML, as_array
from onnxhub.opsets.lowering import Lowerer
from onnxhub.opsets.table import lowering

_DEFAULTS = {"int64": -1, "float": -0.0, "string": "_Unused"}


def count_below(op: Lowerer, x: Value, tables: list[Array]) -> Value:
    """For each item, how many entries of a sorted table are below it: one table for all, or one for each column."""
    depth = max(map(len, tables)).bit_length()
    padded = np.full((len(tables), 1 << depth), np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).max, x.dtype)
    for row, table in zip(padded, tables, strict=True):
        row[: len(table)] = table
    starts = np.arange(len(tables)) << depth if len(tables) > 1 else np.array(0)
    place, entries = op.constant(starts), op.constant(padded.ravel())
    for step in (1 << level for level in reversed(range(depth))):
        place = (op.take(entries, place + (step - 1), 0) < x).astype(np.int64) * step + place
    return place - starts if depth else op.full(op.Shape(x), 0, np.int64)


@lowering("LabelEncoder", below=4)
def label_encoder(op: Lowerer, x: Value, **given: Any) -> Value:
    dtype = op.results[0].dtype
    keys = as_array(next(value for name, value in given.items() if name.startswith("keys_")), x.dtype)
    name, listed = next((name, value) for name, value in given.items() if name.startswith("values_"))
    kind = name.removeprefix("values_").removesuffix("s")
    default = given.get("default_tensor", given.get(f"default_{kind}", _DEFAULTS.get(kind, -1)))
    values = np.concatenate([as_array(listed, dtype), as_array(np.ravel(default), dtype)])
    version, result = op.plan.version(ML), [TensorType(np.int64, x.shape)]
    plain = version >= 2 and x.dtype == np.float32 and not np.isnan(keys).any()
    if not (plain or (version and x.dtype == STRING)):
        return op.take(op.constant(values), _position(op, x, keys), 0)
    direct = values if dtype == np.int64 else np.arange(len(values))
    if version == 1:
        (found,) = op.old(
            "CategoryMapper", x, cats_strings=keys, cats_int64s=direct[:-1], default_int64=direct[-1], outputs=result
        )
    else:
        named = {"keys_strings" if x.dtype == STRING else "keys_floats": keys}
        (found,) = op.old(
            "LabelEncoder", x, values_int64s=direct[:-1], default_int64=direct[-1], outputs=result, **named
        )
    return found if dtype == np.int64 else op.take(op.constant(values), found, 0)


def _position(op: Lowerer, x: Value, keys: Array) -> Value:
    """Each item's place among the keys, or their count if it is none of them."""
    if x.dtype == STRING:
        if not op.runs("Equal", STRING):
            raise UnsupportedError("a lookup of strings is not available")
        matches = op.Equal(x[..., None], keys).astype(np.float32)
        return op.ArgMax(op.Pad(matches, [0, 1], 0.5, [-1]), axis=-1, keepdims=0)
    order = np.argsort(keys, kind="stable")[: np.count_nonzero(keys == keys)]
    place = count_below(op, x, [keys[order]])
    nearest, position = (
        op.take(op.constant(table), place, 0)
        for table in (np.append(keys[order], keys[:1]), np.append(order, len(keys)))
    )
    found = op.Where(op.Equal(nearest, x), position, len(keys))
    return found if len(order) == len(keys) else op.Where(op.IsNaN(x), int(np.argmax(keys != keys)), found)
