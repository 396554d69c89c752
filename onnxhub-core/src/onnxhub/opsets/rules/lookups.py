"""LabelEncoder in its old forms, and as a binary search where no form holds its keys."""

from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import STRING, Array, TensorType, Value
from onnxhub.ir.schemas import ML, Attributes, as_array
from onnxhub.ir.types import DType
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.table import lowering

_DEFAULTS = {"int64": -1, "float": -0.0, "string": "_Unused"}


def count_below(op: Lowerer, x: Value, tables: list[Array]) -> Value:
    """For each item, how many entries of a sorted table are below it: one table for all, or one for each column."""
    depth = max(map(len, tables)).bit_length()
    largest = np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).max
    padded = np.full((len(tables), 1 << depth), largest, x.dtype)
    for row, table in zip(padded, tables, strict=True):
        row[: len(table)] = table
    if not depth:
        return op.full(op.Shape(x), 0, np.int64)
    starts = np.array(0)
    if len(tables) > 1:
        starts = np.arange(len(tables)) << depth
    place, entries = op.constant(starts), op.constant(padded.ravel())
    for level in reversed(range(depth)):
        step = 1 << level
        is_beyond = op.take(entries, place + (step - 1), 0) < x
        place = is_beyond.astype(np.int64) * step + place
    return place - starts


@lowering("LabelEncoder", below=4)
def label_encoder(op: Lowerer, x: Value, **attributes: Any) -> Value:
    keys, values = _table_of(attributes, x.dtype, op.results[0].dtype)
    version = op.plan.version(ML)
    takes_floats = version >= 2 and x.dtype == np.float32 and not np.isnan(keys).any()
    takes_strings = version >= 1 and x.dtype == STRING
    if not (takes_floats or takes_strings):
        return op.take(op.constant(values), _position(op, x, keys), 0)
    if values.dtype == np.int64:
        return _to_integers(op, x, keys, values)
    positions = _to_integers(op, x, keys, np.arange(len(values)))
    return op.take(op.constant(values), positions, 0)


def _table_of(attributes: Attributes, key_dtype: DType, value_dtype: DType) -> tuple[Array, Array]:
    """A LabelEncoder's keys, and its values with the default after them."""
    keys_name = next(name for name in attributes if name.startswith("keys_"))
    values_name = next(name for name in attributes if name.startswith("values_"))
    kind = values_name.removeprefix("values_").removesuffix("s")
    default = attributes.get("default_tensor", attributes.get(f"default_{kind}", _DEFAULTS.get(kind, -1)))
    values = [as_array(attributes[values_name], value_dtype), as_array(np.ravel(default), value_dtype)]
    return as_array(attributes[keys_name], key_dtype), np.concatenate(values)


def _to_integers(op: Lowerer, x: Value, keys: Array, values: Array) -> Value:
    """By the old op of ai.onnx.ml. The last of the values is the default."""
    shared: dict[str, Any] = {"default_int64": values[-1], "outputs": [TensorType(np.int64, x.shape)]}
    if op.plan.version(ML) == 1:
        return op.old("CategoryMapper", x, cats_strings=keys, cats_int64s=values[:-1], **shared)[0]
    if x.dtype == STRING:
        return op.old("LabelEncoder", x, keys_strings=keys, values_int64s=values[:-1], **shared)[0]
    return op.old("LabelEncoder", x, keys_floats=keys, values_int64s=values[:-1], **shared)[0]


def _position(op: Lowerer, x: Value, keys: Array) -> Value:
    """Each item's place among the keys, or their count if it is none of them."""
    if x.dtype == STRING:
        if not op.runs("Equal", STRING):
            raise UnsupportedError("a lookup of strings is not available")
        matches = op.Equal(x[..., None], keys).astype(np.float32)
        return op.ArgMax(op.Pad(matches, [0, 1], 0.5, [-1]), axis=-1, keepdims=0)

    is_nan = keys != keys
    order = np.argsort(keys, kind="stable")[: np.count_nonzero(~is_nan)]
    place = count_below(op, x, [keys[order]])
    nearest = op.take(op.constant(np.append(keys[order], keys[:1])), place, 0)
    position = op.take(op.constant(np.append(order, len(keys))), place, 0)
    found = op.Where(op.Equal(nearest, x), position, len(keys))
    if is_nan.any():
        return op.Where(op.IsNaN(x), int(np.argmax(is_nan)), found)
    return found
