"""Lookup tables. Their content is settled before conversion: see `graph.state`."""

import re
from typing import NamedTuple

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Builder, Value
from onnxhub.ml import lookup
from onnxhub_tf.ops.operands import flat, long, reshape, size, trailing
from onnxhub_tf.ops.table import converts

_NO_TEXT = re.compile("[\udc80-\udcff]")


class LookupTable(NamedTuple):
    keys: Value
    values: Value


@converts("_Table")
def table(op: Builder, keys: Value, values: Value, *unused_keys: Value) -> LookupTable:
    """A dense table is saved with its unused buckets, and with an axis more."""
    if keys.rank > 1 and keys.dims[1:] != (1,):
        raise UnsupportedError("a table whose keys are vectors has no converter")
    if keys.rank > 1 and values.dims[1:] == (1,):
        values = flat(values)
    keys = flat(keys)
    if keys.const is None:
        return LookupTable(keys, values)
    unused = [marker.const.item() for marker in unused_keys if marker.const is not None]
    rows = {key: row for row, key in enumerate(keys.const.tolist()) if key not in unused}
    if len(rows) == len(keys.const):
        return LookupTable(keys, values)
    kept = np.array(list(rows.values()), np.int64)
    return LookupTable(op.Gather(keys, kept), op.Gather(values, kept))


def _rows(op: Builder, keys: Value, x: Value) -> Value:
    """Where each item stands among the keys, or their count if it is not there."""
    keys, x = (value if value.dtype == STRING else long(value) for value in (keys, x))
    if keys.const is None:
        _, first, numbers = op.node("Unique", op.Concat(keys, flat(x), axis=0), outputs=3)
        found = op.Gather(first, numbers.refine((None,))[size(keys, 0) :])
        return reshape(op.Min(found, size(keys, 0)), op.Shape(x))
    # A key that is not UTF-8 equals no input, and cannot be written.
    rows = [row for row, key in enumerate(keys.const.tolist()) if not (isinstance(key, str) and _NO_TEXT.search(key))]
    return lookup(op, x, keys.const[rows], np.array(rows, np.int64), default=len(keys.const))


@converts("LookupTableFind", "LookupTableFindV2", anything=True)
def find(op: Builder, table: LookupTable, x: Value, default: Value) -> Value:
    rows, values = _rows(op, table.keys, x), table.values
    if default.rank < values.rank:
        spare = op.Expand(default, op.vector(1, op.Shape(values)[1:]))
        return op.Gather(op.Concat(values, spare, axis=0), rows)
    # Each key has a default of its own.
    is_found = rows < size(values, 0)
    found = op.Gather(values, rows * long(is_found))
    return op.Where(trailing(is_found, found.rank), found, default)


converts("LookupTableSize", "LookupTableSizeV2", anything=True)(lambda op, table: op.Size(table.keys))
