"""The categorical features that trees and forests have from scikit-learn 1.10 on."""

from typing import Any

import numpy as np

from onnxhub import OnnxHubError
from onnxhub.ir import Array, Builder, Table
from onnxhub_sklearn.preprocessing.encoders import ordinal_encoder

_BY_BITSET, _BY_HASH = 1, 2
_MOST_CATEGORIES = 2**24


def with_codes(op: Builder, model: Any, x: Table) -> Table:
    """The columns as the trees see them. An unknown category counts as missing."""
    if getattr(model, "_preprocessor", None) is None:
        return x
    positions = np.flatnonzero(model.is_categorical_).tolist()
    codes = ordinal_encoder(op, model._preprocessor.named_transformers_["categorical"], x.select(positions))
    return x.with_columns({position: codes.column(place) for place, position in enumerate(positions)})


def left_categories(fitted: Any) -> dict[int, Array]:
    """For each categorical split, the codes that go left."""
    nodes = fitted.__getstate__()["nodes"]
    if "split_kind" not in nodes.dtype.names:
        return {}
    sets = {}
    for place in np.flatnonzero(nodes["split_kind"] == _BY_BITSET).tolist():
        words = nodes["left_cat_bitset"][place].astype("<u4")
        sets[place] = np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little"))
    counts = fitted.__reduce__()[1][3]
    for place in np.flatnonzero(nodes["split_kind"] == _BY_HASH).tolist():
        feature, seed = nodes["feature"][place], nodes["left_cat_bitset"][place, 0]
        if not 0 <= feature < len(counts) or counts[feature] > _MOST_CATEGORIES:
            raise OnnxHubError("one of its trees is damaged: save the model again")
        sets[place] = np.flatnonzero(_mixed(np.arange(counts[feature], dtype=np.uint32) ^ seed) & 1)
    return sets


def _mixed(words: Array) -> Array:
    """The hash lowbias32."""
    words = (words ^ words >> 16) * np.uint32(0x7FEB352D)
    words = (words ^ words >> 15) * np.uint32(0x846CA68B)
    return np.asarray(words ^ words >> 16)
