"""The ops of ai.onnx.ml that prepare features, and those that read and write maps."""

from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.frontends.onnx.graph import Node
from onnxhub.frontends.onnx.rules.scores import as_rows, classes_of
from onnxhub.frontends.onnx.table import raising, rebuilding
from onnxhub.ir import STRING, Array, Builder, Value
from onnxhub.ir.schemas import as_array
from onnxhub.ir.types import FLOAT32, INT64
from onnxhub.ml.lookups import lookup

_NO_TEXT = "_Unused"
_DEFAULTS = {"i": ("default_int64", -1), "f": ("default_float", -0.0), "O": ("default_string", _NO_TEXT)}
_MAP_DTYPES = {"TO_FLOAT": FLOAT32, "TO_INT64": INT64, "TO_STRING": STRING}


@rebuilding("ai.onnx.ml.Scaler")
def scaler(op: Builder, node: Node, x: Value, offset: Array, scale: Array) -> Value:
    if x.dtype.kind != "f":
        x = x.astype(FLOAT32)
    return ((x - _by_feature(x, offset)) * _by_feature(x, scale)).astype(FLOAT32)


def _by_feature(x: Value, values: Array) -> Array:
    if x.rank > 2 and len(values) > 1:
        raise UnsupportedError(f"it has a value for each feature, and {x.type} is no table")
    return values


@rebuilding("ai.onnx.ml.Imputer")
def imputer(op: Builder, node: Node, x: Value, **attributes: Any) -> Value:
    kind = "float" if x.dtype.kind == "f" else "int64"
    values, gap = attributes[f"imputed_value_{kind}s"], attributes.get(f"replaced_value_{kind}", 0)
    if isinstance(width := x.dims[-1], int) and len(values) != width:
        values = values[:1]
    is_gap = op.IsNaN(x) if np.isnan(gap) else op.Equal(x, gap)
    return op.Where(is_gap, _by_feature(x, values).astype(x.dtype), x).refine(x.shape)


@rebuilding("ai.onnx.ml.Binarizer")
def binarizer(op: Builder, node: Node, x: Value, threshold: float = 0) -> Value:
    if x.dtype.kind != "f":
        return (x.astype(np.float64) > threshold).astype(x.dtype)
    op.require(~op.IsNaN(x), "a value is missing (NaN)", domain=True)
    return (x > threshold).astype(x.dtype)


@rebuilding("ai.onnx.ml.Normalizer")
def normalizer(op: Builder, node: Node, x: Value, norm: str = "MAX") -> Value:
    x = x.astype(FLOAT32)
    if norm == "MAX":  # of the signed values, and a NaN does not count
        size = op.ReduceMax(op.Where(op.IsNaN(x), np.finfo(FLOAT32).min, x), [-1])
    elif norm in ("L1", "L2"):
        (size,) = op.node(f"Reduce{norm}", x, [-1])
    else:
        raise ValueError(f"its norm {norm!r} is none of MAX, L1 and L2")
    return x / (size + op.Equal(size, 0).astype(FLOAT32))


@rebuilding("ai.onnx.ml.ArrayFeatureExtractor")
def pick_features(op: Builder, node: Node, x: Value, indices: Value) -> Value:
    return op.Gather(x[None] if x.rank == 1 else x, op.Reshape(indices, [-1]), axis=-1)


@rebuilding("ai.onnx.ml.FeatureVectorizer")
def join_features(op: Builder, node: Node, *inputs: Value, inputdimensions: Array) -> Value:
    """Each input is cut or padded to its stated width."""
    parts = []
    for x, width in zip(inputs, inputdimensions.tolist(), strict=True):
        rows = op.Flatten(x[None] if x.rank == 1 else x).astype(FLOAT32)[:, :width]
        if rows.dims[1] != width:
            rows = op.Pad(rows, op.vector(0, 0, 0, width - op.size(rows, 1))).refine((None, width))
        parts.append(rows)
    return op.Concat(*parts, axis=1)


@rebuilding("ai.onnx.ml.OneHotEncoder")
def one_hot(op: Builder, node: Node, x: Value, zeros: int = 1, **categories: Array) -> Value:
    if x.dtype == STRING:
        keys = categories["cats_strings"]
    else:
        keys = categories["cats_int64s"]
        op.hint(x, keys)
        x = x.astype(INT64)
    codes = lookup(op, x, keys[::-1], np.arange(len(keys))[::-1])  # of equal keys, the last counts
    if not zeros:
        op.require(~(codes < 0), "unknown category")
    return op.Equal(op.Unsqueeze(codes, [-1]), np.arange(len(keys))).astype(FLOAT32)


@rebuilding("ai.onnx.ml.CategoryMapper")
def category_mapper(
    op: Builder,
    node: Node,
    x: Value,
    cats_strings: Array,
    cats_int64s: Array,
    default_int64: int = -1,
    default_string: str = _NO_TEXT,
) -> Value:
    """Of equal keys, the last counts."""
    if len(cats_strings) != len(cats_int64s):
        raise ValueError(f"it has {len(cats_strings)} strings and {len(cats_int64s)} numbers")
    if x.dtype == STRING:
        return lookup(op, x, cats_strings[::-1], cats_int64s[::-1], default_int64)
    return lookup(op, x, cats_int64s[::-1], cats_strings[::-1], default_string)


@raising("ai.onnx.ml.LabelEncoder", below=2)
def class_numbers(op: Builder, node: Node, x: Value, classes_strings: Array, **defaults: Any) -> Value:
    return category_mapper(op, node, x, classes_strings, np.arange(len(classes_strings)), **defaults)


@rebuilding("ai.onnx.ml.LabelEncoder")
def label_encoder(op: Builder, node: Node, x: Value, **attributes: Any) -> Value:
    (keys,) = (array for name, array in attributes.items() if name.startswith("keys_"))
    (values,) = (array for name, array in attributes.items() if name.startswith("values_"))
    if len(keys) != len(values):
        raise ValueError(f"it has {len(keys)} keys and {len(values)} values")
    if node.version < 4:  # NaN was equal to no key
        keys, values = keys[keys == keys], values[keys == keys]
    name, usual = _DEFAULTS[values.dtype.kind]
    default = np.ravel(as_array(attributes.get("default_tensor", attributes.get(name, usual)), values.dtype))[0]
    return lookup(op, x, keys, values, default)


@rebuilding("ai.onnx.ml.ZipMap")
def zip_map(op: Builder, node: Node, x: Value, **attributes: Array) -> Value:
    """A matrix whose columns are in the order of the map's keys. A later stage makes the map again, if it can."""
    classes = classes_of(attributes)
    if len(set(classes)) < len(classes):
        raise ValueError("it has a key twice")
    rows = as_rows(x).refine((None, len(classes)))
    return op.Gather(rows, np.argsort(classes, kind="stable"), axis=1)


@rebuilding("ai.onnx.ml.DictVectorizer")
def dict_vectorizer(op: Builder, node: Node, x: Value, **vocabulary: Array) -> Value:
    """The front end has put the row that it gives in the map's place."""
    return x


@rebuilding("ai.onnx.ml.CastMap")
def cast_map(
    op: Builder, node: Node, x: Value, cast_to: str = "TO_FLOAT", map_form: str = "", max_map: int = 1
) -> Value:
    if (x.dtype == STRING) != (cast_to == "TO_STRING"):
        raise UnsupportedError("CastMap between numbers and strings cannot be converted")
    return x.astype(_MAP_DTYPES[cast_to])
