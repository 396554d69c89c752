"""The feature steps."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Builder, Value
from onnxhub.ml import lookup
from onnxhub_coreml.messages import Message, choice, listed, member

MOST_COLUMNS = 1 << 21


def width(x: Value) -> int:
    """The number of items in one row."""
    sizes = [size for size in x.dims[1:] if isinstance(size, int)]
    if len(sizes) != x.rank - 1:
        raise UnsupportedError(f"it needs rows of one size, and gets {x.type}: fix the sizes with --inputs")
    return math.prod(sizes)


def matrix(op: Builder, features: Sequence[Value]) -> Value:
    """The numbers of the features side by side, as float64 `[N, columns]`."""
    if not features or any(x.dtype == STRING for x in features):
        raise UnsupportedError("it takes numbers, and gets none or a string")
    parts = [(x if x.rank == 2 else op.Reshape(x, [0, width(x)])).astype(np.float64) for x in features]
    return op.Concat(*parts, axis=1) if len(parts) > 1 else parts[0]


def unchanged(op: Builder, step: Message, *features: Value) -> Sequence[Value]:
    """An identity, or a dictVectorizer, whose input has a column for each key already."""
    return features


def scaler(op: Builder, step: Message, x: Value) -> Value:
    """The shift comes before the scale."""
    x = matrix(op, [x])
    if {len(step.shiftValue), len(step.scaleValue)} - {0, 1, width(x)}:
        raise ValueError(f"its shifts or scales do not fit {width(x)} columns")
    if step.shiftValue:
        x = x + np.array(step.shiftValue)
    return x * np.array(step.scaleValue) if step.scaleValue else x


def imputer(op: Builder, step: Message, x: Value) -> Value:
    """Replaces one value, which may be NaN."""
    kind, fill = member(step)
    if kind.endswith("Dictionary"):
        raise UnsupportedError(f"its {kind} is not supported")
    if step.WhichOneof("other") is None:
        raise UnsupportedError("it does not state which value it replaces: set its replaceDoubleValue")
    _, replaced = member(step, "other")
    if kind.endswith("Array"):
        x, fill = matrix(op, [x]), np.array(fill.vector, np.float64)
    if not isinstance(replaced, str) and math.isnan(replaced):
        return op.Where(op.IsNaN(x), fill, x) if x.dtype.kind == "f" else x
    return op.Where(op.Equal(x, replaced), fill, x)


def normalizer(op: Builder, step: Message, x: Value) -> Value:
    """A row of zeros stays as it is."""
    norm = choice("normType", step.normType, ["LMax", "L1", "L2"])
    if norm == "LMax":
        raise UnsupportedError("the format does not say what its normType LMax makes of negative values: use L1 or L2")
    x = matrix(op, [x])
    lengths = op.ReduceSum(abs(x), [1]) if norm == "L1" else op.Sqrt(op.ReduceSum(x * x, [1]))
    return x / op.Where(op.Equal(lengths, 0), 1, lengths)


def one_hot_encoder(op: Builder, step: Message, x: Value) -> Value:
    """A sparse output is held dense too."""
    categories = listed(step)
    places = lookup(op, _keys(x, categories.dtype), categories)
    if choice("handleUnknown", step.handleUnknown, [True, False]):
        op.require(places >= 0, "a category is unknown to the oneHotEncoder")
    return op.Equal(places, np.arange(len(categories))).astype(np.float64)


def categorical_mapping(op: Builder, step: Message, x: Value) -> Value:
    """Without a default, an unknown key fails."""
    kind, table = member(step)
    from_strings = kind == "stringToInt64Map"
    entries = {entry.key: entry.value for entry in table.map}
    keys = np.array(list(entries), object if from_strings else np.int64)
    values = list(entries.values())
    places = lookup(op, _keys(x, keys.dtype), keys, default=len(keys))
    if step.WhichOneof("other"):
        values.append(step.int64Value if from_strings else step.strValue)
    else:
        op.require(places < len(keys), "a key is unknown to the categoricalMapping")
        values.append(values[0])
    return op.Gather(np.array(values, np.int64 if from_strings else object), places)


def _keys(x: Value, dtype: np.dtype[np.generic]) -> Value:
    if (x.dtype == STRING) != (dtype.kind == "O") or x.dims[1:] != (1,):
        raise UnsupportedError(f"it takes one value of its keys' type, and gets {x.type}")
    return x if x.dtype == STRING else x.astype(np.int64)


def array_feature_extractor(op: Builder, step: Message, x: Value) -> Value:
    """Some columns of an array."""
    places = list(step.extractIndex)
    if min(places) < 0 or max(places) >= width(x):
        raise ValueError(f"an extractIndex is outside its {width(x)} columns")
    return matrix(op, [x])[:, places]


def feature_vectorizer(op: Builder, step: Message, *features: Value) -> Value:
    """Joins its inputs."""
    stated = [column.inputDimensions for column in step.inputList]
    if sum(stated) > MOST_COLUMNS:
        raise UnsupportedError(f"it has {sum(stated):,} columns, and the limit is {MOST_COLUMNS:,}")
    if stated != (actual := [width(x) for x in features]):
        raise UnsupportedError(f"its inputDimensions are {stated}, and its inputs have {actual} columns")
    return matrix(op, features)
