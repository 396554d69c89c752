"""Vectorisers whose rows are dicts or lists. A file takes one input for each key, or a padded matrix of items."""

import functools
import os
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import feature_extraction, preprocessing

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Builder, Sparse, Table, Value
from onnxhub.ml import fill_missing, is_missing, lookup, stored_where
from onnxhub.ml.text import Tokens, count_terms
from onnxhub.verify import Sample
from onnxhub_sklearn.estimators import LIMITS, check_model, completed, converts, table_of
from onnxhub_sklearn.plugin import registry
from onnxhub_sklearn.preprocessing.text import hashed


def dict_keys(model: Any) -> dict[str, dict[str | None, int]]:
    """For each key, the column of each of its strings, or under None that of its number."""
    keys: dict[str, dict[str | None, int]] = defaultdict(dict)
    for column, name in enumerate(model.feature_names_):
        key, separator, value = str(name).partition(model.separator)
        keys[key][value if separator else None] = column
    return keys


def left_out_keys(model: Any, records: object) -> set[str]:
    """Those that some of the sample's records lack. There, NaN stands for an absent key, and no longer for itself."""
    if isinstance(records, str | os.PathLike) and {".json", ".jsonl", ".ndjson"} & set(Path(records).suffixes):
        columns = Sample(records).arrays.items()
        return {key for key, column in columns if column.dtype.kind == "f" and np.isnan(column).any()}
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        return set()
    in_all = set.intersection(*({str(key) for key in record} for record in records))
    return dict_keys(model).keys() - in_all


@converts(
    feature_extraction.DictVectorizer,
    limit="one input for each key; feed an absent key as 0 or the missing string, "
    "and as NaN before XGBoost, as `run` does",
)
def dict_vectorizer(op: Builder, model: Any, x: Table) -> Table:
    blocks: list[Value | Sparse] = []
    order: list[int] = []
    left_out = left_out_keys(model, op.given_sample)
    for key, columns in dict_keys(model).items():
        if list(columns) == [None]:
            numbers = x.column(key).astype(model.dtype)
            filled = fill_missing(op, numbers, 0) if key in left_out else numbers
            blocks.append(stored_where(filled, functools.partial(_is_given, numbers)) if model.sparse else filled)
        else:
            slots = {value: slot for slot, value in enumerate(columns) if value is not None}
            if (op.options.missing_string or "") in slots:
                raise UnsupportedError(
                    f"it tells an empty {key} from an absent one: choose a marker with --missing-string"
                )
            indices = lookup(op, x.column(key, STRING), list(slots), list(slots.values()), len(columns))
            blocks.append(Sparse(indices, None, len(columns), np.dtype(model.dtype)))
        order += columns.values()
    return Table(blocks, sparse=model.sparse).select(np.argsort(order).tolist())


def _is_given(numbers: Value) -> Value:
    return ~numbers.op.IsNaN(numbers) if numbers.dtype.kind == "f" else numbers.op.Equal(numbers, numbers)


def _items(x: Any) -> Value:
    return x if isinstance(x, Value) else table_of(x).matrix(STRING)


@registry.converter(feature_extraction.FeatureHasher, takes="anything")
def feature_hasher(op: Builder, model: Any, x: Any) -> Any:
    check_model(model)
    if model.input_type == "string":
        return completed(model, hashed(model, Tokens.of(_items(x))))
    table = table_of(x)
    if table.names is None:
        raise UnsupportedError("it does not know its keys: name them with --inputs or a sample")
    names, weights = [], []
    for key in table.names:
        column = table.column(key)
        is_text = column.dtype == STRING
        names.append(f"{key}=" + column if is_text else op.full(op.Shape(column), key, STRING))
        weights.append((~is_missing(op, column) if is_text else column).astype(np.float64))
    amounts = op.Concat(*weights, axis=1)
    present = ~op.Equal(amounts, 0)
    return completed(
        model, hashed(model, Tokens.of(op.Concat(*names, axis=1), present), Tokens.of(amounts, present).values)
    )


@registry.converter(preprocessing.MultiLabelBinarizer, takes="anything")
def multi_label_binarizer(op: Builder, model: Any, x: Any) -> Any:
    check_model(model)
    width = len(model.classes_)
    places = lookup(op, _items(x), model.classes_)
    found = Tokens.of(places, places >= 0)
    indices = count_terms(found.rows, found.values, found.count, width).indices
    return completed(model, Table([Sparse(indices, None, width, np.dtype(np.int64))], sparse=model.sparse_output))


LIMITS[feature_extraction.FeatureHasher] = (
    'strings come as `[N, tokens]`, padded with ""; dicts as one input for each key'
)
LIMITS[preprocessing.MultiLabelBinarizer] = "labels come as `[N, labels]`, padded with any unknown one"
