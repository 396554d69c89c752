"""Makes each feature of a parsed `tf.Example` an input. A list of any length comes as a padded matrix."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from onnxhub_tf.formats import protos
from onnxhub_tf.formats.values import Array, DType, Shape, text_of
from onnxhub_tf.graph.nodes import Node, Tensor, all_nodes
from onnxhub_tf.graph.program import Program
from onnxhub_tf.serving.replacement import Replacement, is_an_output, new_input

PARSERS = ("ParseExample", "ParseExampleV2", "ParseSingleExample")
_PADDING = {"O": "", "i": -1, "f": math.nan}


@dataclass(frozen=True)
class _Feature:
    name: str
    dtype: DType
    shape: Shape
    """Of one record's values."""
    is_list: bool


def take_features(program: Program, name: str) -> Replacement | None:
    """None unless one parser reads the input, and nothing else does."""
    records = program.inputs[name]
    readers = [node for node in all_nodes(program.graph) if Tensor(records.node) in node.inputs]
    if len(readers) != 1 or readers[0].op not in PARSERS or readers[0].depth or is_an_output(program, records.node):
        return None
    parser = readers[0]
    keys = _keys(parser)
    if keys is None or parser.definition is None or parser.inputs[0].node is not records.node:
        return None
    attrs = parser.attrs
    sparse = [_Feature(key, dtype, (None,), True) for key, dtype in zip(keys[0], attrs["sparse_types"], strict=False)]
    dense = [_Feature(*row, False) for row in zip(keys[1], attrs["Tdense"], attrs["dense_shapes"], strict=False)]
    ragged_types = attrs.get("ragged_value_types", ())
    ragged = [_Feature(key, dtype, (None,), True) for key, dtype in zip(keys[2], ragged_types, strict=False)]
    features = [*dense, *sparse, *ragged]
    if not features or len({feature.name for feature in features}) < len(features):
        return None

    is_single = parser.op == "ParseSingleExample" or records.shape == ()
    batch = () if is_single else (records.shape or (None,))[:1]
    inputs = {f.name: new_input(f.name, records, f.dtype, (*batch, *(f.shape or ()))) for f in features}

    def unpadded(feature: _Feature, split_type: DType | None = None) -> Node:
        options = {"padding": _PADDING[feature.dtype.kind], "split_type": split_type or np.dtype(np.int64)}
        return Node("_Unpadded", f"{parser.name}/{feature.name}", [Tensor(inputs[feature.name].node)], options)

    sparse_nodes = [unpadded(feature) for feature in sparse]
    ragged_nodes = [unpadded(*pair) for pair in zip(ragged, attrs.get("ragged_split_types", ()), strict=False)]
    results = [Tensor(node, port) for port in (0, 1, 2) for node in sparse_nodes]
    results += [Tensor(inputs[feature.name].node) for feature in dense]
    results += [Tensor(node, port) for port in (1, 3) for node in ragged_nodes]
    if len(results) != parser.definition.output_count(attrs):
        return None
    parser.op, parser.inputs, parser.attrs, parser.definition = "IdentityN", results, {}, None

    notice = f"{name} takes tf.Example records, so the file takes their features instead, each under its name"
    if lists := [feature for feature in features if feature.is_list]:
        notice += ": pad " + ", ".join(f"{feature.name} with {_PADDING[feature.dtype.kind]!r}" for feature in lists)
    return Replacement(name, list(inputs.values()), functools.partial(_encode, features, is_single), notice)


def _keys(parser: Node) -> list[list[str]] | None:
    """The names of the sparse, the dense and the ragged features. None if they are computed."""
    attrs = parser.attrs
    if parser.op == "ParseSingleExample":
        return [attrs["sparse_keys"], attrs["dense_keys"], []]
    if parser.op == "ParseExampleV2":
        groups = [[tensor] for tensor in parser.inputs[2:5]]
    else:
        rest = parser.inputs[2:]
        groups = [rest[: attrs["Nsparse"]], rest[attrs["Nsparse"] :][: attrs["Ndense"]], []]
    keys = []
    for group in groups:
        arrays = [tensor.constant for tensor in group]
        if any(array is None or array.dtype != object for array in arrays):
            return None
        keys.append([text_of(key) for array in arrays if array is not None for key in array.flat])
    return keys


def _encode(features: list[_Feature], is_single: bool, arrays: Mapping[str, Array]) -> Array:
    if is_single:
        return np.array(_record(features, arrays), object)
    rows = zip(*arrays.values(), strict=True)
    return np.array([_record(features, dict(zip(arrays, row, strict=True))) for row in rows], object)


def _record(features: list[_Feature], row: Mapping[str, Array]) -> bytes:
    example = protos.new("Example")
    for feature in features:
        values = np.asarray(row[feature.name], feature.dtype).ravel()
        if feature.is_list:
            values = values[(values == values) & (values != _PADDING[feature.dtype.kind])]
        entry = example.features.feature[feature.name]
        if feature.dtype.kind == "O":
            entry.bytes_list.value.extend(v if isinstance(v, bytes) else v.encode() for v in values)
        elif feature.dtype.kind == "f":
            entry.float_list.value.extend(values.tolist())
        else:
            entry.int64_list.value.extend(values.tolist())
    return bytes(example.SerializeToString())
