"""Encoders of categories and labels. Each is one lookup for each column."""

from typing import Any

import numpy as np
from sklearn import preprocessing

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Array, Builder, Sparse, Table, Value
from onnxhub.ml import lookup, missing_string
from onnxhub_sklearn.estimators import converts
from onnxhub_sklearn.maths.rows import one_hot

FILLED = "filled"
"""In a string column's `meta`: what an imputer has put in place of the missing ones."""


def is_gap(value: Any) -> bool:
    return value is None or type(value).__name__ in ("NAType", "NaTType") or bool(value != value)


def encode(
    op: Builder, x: Table, column: int, known: Array, codes: Any, unknown: Any, *, categorical: bool = False
) -> Value:
    """`[N, 1]`, or `[N, 1, k]` for rows of codes. With `unknown` None, an unknown category makes the graph fail."""
    gaps = [is_gap(category) for category in known] if known.dtype == object else []
    if known.dtype.kind == "M":
        values, keys = x.column(column, "datetime64[us]"), known.astype("datetime64[us]").astype(np.int64)
    elif any(isinstance(category, str) for category in known) or (all(gaps or [False]) and x.dtypes[column] == STRING):
        values = x.column(column, STRING)
        keys = _string_keys(op, values, known)
    else:
        keys = np.array([np.nan if gap else key for key, gap in zip(known, gaps, strict=True)]) if gaps else known
        if keys.dtype.kind not in "biuf":
            raise UnsupportedError(f"its category {known[0]!r} is neither a string nor a number")
        values = x.column(column, keys.dtype if x.dtypes[column] is None else None)
    if categorical:
        op.hint(values, categorical=True)
    if unknown is not None:
        return lookup(op, values, keys, codes, unknown)
    # Whole codes are looked up at once, since none is negative.
    codes = np.asarray(codes)
    direct = codes.dtype == np.int64 and codes.ndim == 1 and codes.min(initial=0) >= 0
    found = lookup(op, values, keys, codes if direct else None)
    title = f"column {x.names[column]!r}" if x.names else f"column {column}"
    op.require(found >= 0, f"{title} holds a category that the model does not know")
    return found if direct else op.Gather(codes, found)


def _string_keys(op: Builder, values: Value, known: Array) -> Array:
    marker, gaps = missing_string(op), sum(map(is_gap, known))
    if marker in known[[isinstance(category, str) for category in known]] and values.raw.meta.get(FILLED) != marker:
        raise UnsupportedError(f"it tells {marker!r} from a missing value: choose another marker with --missing-string")
    if gaps > 1 and FILLED not in values.raw.meta:
        raise UnsupportedError(
            "it tells None from NaN, and a file has one missing string: fit it on data with only one"
        )
    return np.array([marker if is_gap(category) else str(category) for category in known], object)


def _grouped(model: Any, column: int) -> tuple[Array, int | None]:
    """Each category's code once the rare ones are grouped, and that group's code."""
    mapping = model._default_to_infrequent_mappings[column] if model._infrequent_enabled else None
    if mapping is None:
        return np.arange(len(model.categories_[column])), None
    return mapping.astype(np.int64), int(mapping[model._infrequent_indices[column][0]])


@converts(preprocessing.OneHotEncoder)
def one_hot_encoder(op: Builder, model: Any, x: Table) -> Table:
    blocks = []
    for column, (known, width) in enumerate(zip(model.categories_, model._n_features_outs, strict=True)):
        codes, rare = _grouped(model, column)
        slots = np.arange(codes.max() + 1)
        dropped = None if model._drop_idx_after_grouping is None else model._drop_idx_after_grouping[column]
        if dropped is not None:
            slots = np.where(slots == dropped, width, slots - (slots > dropped))
        as_rare = rare is not None and model.handle_unknown in ("infrequent_if_exist", "warn")
        unknown = None if model.handle_unknown == "error" else int(slots[rare]) if as_rare else int(width)
        indices = encode(op, x, column, known, slots[codes], unknown)
        if width:
            blocks.append(Sparse(indices, None, int(width), np.dtype(model.dtype)))
    return Table(blocks, sparse=model.sparse_output)


@converts(preprocessing.OrdinalEncoder)
def ordinal_encoder(op: Builder, model: Any, x: Table, *, categorical: bool = False) -> Table:
    blocks = []
    for column, known in enumerate(model.categories_):
        grouped, codes = _grouped(model, column)[0], np.arange(len(known), dtype=np.float64)
        codes[: len(grouped)] = grouped
        if column in model._missing_indices:
            codes[model._missing_indices[column]] = model.encoded_missing_value
        unknown = None if model.handle_unknown == "error" else model.unknown_value
        blocks.append(encode(op, x, column, known, codes.astype(model.dtype), unknown, categorical=categorical))
    return Table(blocks)


@converts(preprocessing.TargetEncoder)
def target_encoder(op: Builder, model: Any, x: Table) -> Table:
    means = np.atleast_1d(model.target_mean_).astype(np.float64)
    tables = [
        np.transpose(model.encodings_[start : start + len(means)])
        for start in range(0, len(model.encodings_), len(means))
    ]
    return Table(
        [encode(op, x, column, known, tables[column], means)[:, 0] for column, known in enumerate(model.categories_)]
    )


@converts(preprocessing.LabelEncoder)
def label_encoder(op: Builder, model: Any, x: Table) -> Value:
    return encode(op, x, 0, model.classes_, np.arange(len(model.classes_)), None)[:, 0]


@converts(preprocessing.LabelBinarizer, limit="not for a matrix of several labels")
def label_binarizer(op: Builder, model: Any, x: Table) -> Table:
    if model.y_type_.startswith("multilabel"):
        raise UnsupportedError("it was fitted on a matrix of several labels, which has no converter")
    count = len(model.classes_)
    slots = np.arange(count) - (count <= 2)
    hits = one_hot(encode(op, x, 0, model.classes_, slots, -1)[:, 0], count if count > 2 else 1, np.int64)
    return Table([hits * (model.pos_label - model.neg_label) + model.neg_label], sparse=model.sparse_output)
