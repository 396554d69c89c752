"""The transformers that make numbers of texts. Each statistic is a line of pandas, which the tracer follows."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Hashable
from typing import Any

import numpy as np
import scipy.sparse
from feature_engine.encoding import StringSimilarityEncoder
from feature_engine.text.text_features import TEXT_FEATURES, TextFeatures

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Builder, Table, Value
from onnxhub.ml import fill_missing, is_missing, lookup, sparse_product
from onnxhub.ml.text import characters, count_terms, lengths
from onnxhub.trace import trace
from onnxhub_feature_engine.frames import Frame, edits


@edits(TextFeatures)
def text_statistics(op: Builder, model: Any, frame: Frame) -> None:
    for name in model.variables_:
        texts = frame.column(name, STRING)
        if model.missing_values == "raise":
            frame.require_present([name])
        frame[name] = fill_missing(op, texts, "")
        for statistic in model.features_:
            measure = functools.partial(_measured, TEXT_FEATURES[statistic])
            frame[f"{name}_{statistic}"] = trace(measure, frame.table([name]).replace(flat=True)).matrix(np.float64)
    if model.drop_original:
        frame.drop(model.variables_)


def _measured(statistic: Any, texts: Any) -> Any:
    return statistic(texts.fillna("")).fillna(0)


@edits(StringSimilarityEncoder)
def similarity_encoder(op: Builder, model: Any, frame: Frame) -> None:
    titles = iter(model._get_new_features_name())
    for name in model.variables_:
        known = [str(category) for category in model.encoder_dict_[name]]
        column = _as_texts(frame, name)
        op.hint(column, known)
        if model.missing_values == "raise":
            frame.require_present([name])
        ratios = _quick_ratios(op, fill_missing(op, column, "")[:, 0], known)
        if model.missing_values == "ignore":
            ratios = op.Where(is_missing(op, column), np.nan, ratios)
        frame.assign(itertools.islice(titles, len(known)), Table([ratios]))
    frame.drop(model.variables_)


def _as_texts(frame: Frame, name: Hashable) -> Value:
    (dtype,) = frame.table([name]).dtypes
    if dtype is None or dtype == STRING:
        return frame.column(name, STRING)
    if dtype.kind not in "iu":
        raise UnsupportedError(f"it makes text of the {dtype} column {name!r}: give it as strings or integers")
    return frame.column(name).astype(STRING)


def _quick_ratios(op: Builder, texts: Value, known: list[str]) -> Value:
    """difflib's `quick_ratio` with each known text: the share of the pair's characters that have a partner."""
    alphabet = sorted(set("".join(known)) or {" "})
    known_counts = scipy.sparse.csr_matrix([[text.count(letter) for letter in alphabet] for text in known])
    letters = characters(texts)
    counts = count_terms(letters.rows, lookup(op, letters.values, alphabet), letters.count, len(alphabet))
    both = (lengths(texts)[:, None] + np.array(list(map(len, known)))).astype(np.float64)
    return op.Where(both > 0, 2 * sparse_product(counts, known_counts, op.Min) / both, 1)
