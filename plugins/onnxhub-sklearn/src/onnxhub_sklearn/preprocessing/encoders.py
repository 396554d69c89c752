"""Encoders of categories and labels. Each is one lookup for each column."""

from typing import Any

import numpy as np
from sklearn import preprocessing

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Answers, Array, Builder, Sparse, Table, Value
from onnxhub.ml import encode_categories, is_missing
from onnxhub_sklearn.estimators import converts
from onnxhub_sklearn.maths.rows import one_hot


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
        indices = encode_categories(op, x, column, known, slots[codes], unknown)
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
        blocks.append(
            encode_categories(op, x, column, known, codes.astype(model.dtype), unknown, categorical=categorical)
        )
    return Table(blocks)


@converts(preprocessing.TargetEncoder)
def target_encoder(op: Builder, model: Any, x: Table) -> Table:
    means = np.atleast_1d(model.target_mean_).astype(np.float64)
    tables = [
        np.transpose(model.encodings_[start : start + len(means)])
        for start in range(0, len(model.encodings_), len(means))
    ]
    return Table(
        [
            encode_categories(op, x, column, known, tables[column], means)[:, 0]
            for column, known in enumerate(model.categories_)
        ]
    )


@converts(preprocessing.LabelEncoder)
def label_encoder(op: Builder, model: Any, x: Table) -> Answers:
    def codes() -> Value:
        return encode_categories(op, x, 0, model.classes_, np.arange(len(model.classes_)), None)[:, 0]

    def labels() -> Value:
        numbers = x.column(0, np.int64)[:, 0].astype(np.int64)
        op.require((numbers >= 0) & (numbers < len(model.classes_)), "a code is that of no label")
        return op.Gather(model.classes_, op.Clip(numbers, 0, len(model.classes_) - 1))

    return Answers(transform=codes, inverse_transform=labels)


@converts(preprocessing.LabelBinarizer, limit="not for a matrix of several labels")
def label_binarizer(op: Builder, model: Any, x: Table) -> Table:
    if model.y_type_.startswith("multilabel"):
        raise UnsupportedError("it was fitted on a matrix of several labels, which has no converter")
    count = len(model.classes_)
    if isinstance(model.classes_[0], str):
        op.require(~is_missing(op, x.column(0, STRING)), "a label is missing")
    else:
        x.require_finite()
    slots = np.arange(count) - (count <= 2)
    hits = one_hot(encode_categories(op, x, 0, model.classes_, slots, -1)[:, 0], count if count > 2 else 1, np.int64)
    return Table([hits * (model.pos_label - model.neg_label) + model.neg_label], sparse=model.sparse_output)
