"""The encoders that read a value's text, and so are no table of categories."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Table, Value
from onnxhub.ml import fill_missing, is_missing, lookup
from onnxhub.ml.text import regex_split, strip
from onnxhub_category_encoders.columns import assembled, column_text, input_places, named, require_present
from onnxhub_category_encoders.md5 import md5_remainder


def hashing(op: Builder, encoder: Any, x: Table) -> Table:
    positions = input_places(encoder, x)
    if encoder.hash_method != "md5":
        raise UnsupportedError(f"hash_method={encoder.hash_method!r} has no converter: only 'md5' has")
    encoded = []
    if encoder.cols:
        # The encoder hashes NaN as its text. It would skip None, which a file cannot tell from NaN.
        columns = [fill_missing(op, column_text(x, positions[name], name), "nan") for name in encoder.cols]
        buckets = md5_remainder(op, op.Reshape(op.Concat(*columns, axis=1), [-1]), encoder.n_components)
        buckets = op.Reshape(buckets, [-1, len(columns)])
        zeros = op.full([op.size(buckets, 0), encoder.n_components], 0, np.int64)
        counts = op.ScatterElements(zeros, buckets, op.full(op.Shape(buckets), 1, np.int64), axis=1, reduction="add")
        encoded.append(named(Table([counts]), [f"col_{index}" for index in range(encoder.n_components)]))
    return assembled(encoder, x, encoded, encoder.feature_names_out_)


def multi_hot(op: Builder, encoder: Any, x: Table) -> Table:
    positions = input_places(encoder, x)
    if any(encoder.min_group_lumping_.values()):
        raise UnsupportedError("min_group_size has no converter in a MultiHotEncoder")
    encoded = []
    for slots in encoder.mapping:
        texts = column_text(x, positions[slots["col"]], slots["col"])
        encoded.append(named(Table([_items_present(op, encoder, slots, texts)]), slots["columns"]))
    return assembled(encoder, x, encoded, encoder.feature_names_out_)


def _items_present(op: Builder, encoder: Any, slots: Mapping[str, Any], texts: Value) -> Value:
    """1 for each item that a cell lists, `[N, outputs]`."""
    width = len(slots["columns"])
    unknown, blank = width, width + 1
    op.hint(texts, [*slots["item_pos"], encoder.delimiter.join(slots["item_pos"])])
    missing = is_missing(op, texts)
    items = regex_split(op.Where(missing, "", texts)[:, 0], re.escape(encoder.delimiter))
    found = lookup(op, strip(items.values), [*slots["item_pos"], ""], [*slots["item_pos"].values(), blank], unknown)
    zeros = op.full([op.size(texts, 0) * (width + 2)], 0, np.float64)
    marks = op.ScatterElements(zeros, items.rows * (width + 2) + found, op.full(op.Shape(found), 1, np.float64))
    marks = op.Reshape(marks, [-1, width + 2])
    result, has_unknown = marks[:, :width], marks[:, unknown : unknown + 1] > 0

    flags = [(has_unknown, slots["unknown_pos"]), (missing, slots["missing_pos"]), (missing, slots["nan_value_pos"])]
    for rows, position in flags:
        if position is not None:
            result = op.Where(rows & (np.arange(width) == position), 1.0, result)
    for rows, rule in ((has_unknown, encoder.handle_unknown), (missing, encoder.handle_missing)):
        if rule == "return_nan":
            result = op.Where(rows, np.nan, result)
    if encoder.handle_unknown == "error":
        op.require(~has_unknown, f"column {slots['col']!r} lists an item that the model does not know")
    if encoder.handle_missing == "error":
        require_present(op, texts, slots["col"])
    return result
