"""Reads XGBoost's old binary format into the document that today's releases write."""

import struct
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Array

Document = dict[str, Any]

_LEARNER = struct.Struct("<fIiiiIII104x")
_FOREST = struct.Struct("<ii152x")
_TREE = struct.Struct("<iii8xi124x")
_LINEAR_HEADER_SIZE = 136
_LENGTH = struct.Struct("<Q")
_NODE = np.dtype([("parent", "<u4"), ("left", "<i4"), ("right", "<i4"), ("split", "<u4"), ("value", "<f4")])
_STATISTICS = np.dtype([("gain", "<f4"), ("hessian", "<f4"), ("weight", "<f4"), ("unused", "<i4")])
_LOW_BITS = 2**31 - 1
"""The top bit of a parent or of a split's feature is a flag."""

_UNSTATED_VERSION = [0, 90, 0]
"""Files state their release from 1.0 on."""
_LOGISTIC = ("reg:logistic", "binary:logistic", "binary:logitraw")
_LOGARITHMIC = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox")
_OBJECTIVE_SETTINGS = """
    aft_loss_param lambda_rank_param lambdarank_param poisson_regression_param pseudo_huber_param reg_loss_param
    tweedie_regression_param
"""
"""These shape training only, but XGBoost insists on finding them."""


class _Stream:
    def __init__(self, content: bytes) -> None:
        self.content = content
        self.at = 0

    def take(self, size: int) -> bytes:
        if not 0 <= size <= len(self.content) - self.at:
            raise ValueError("it is cut short")
        self.at += size
        return self.content[self.at - size : self.at]

    def unpack(self, form: struct.Struct) -> tuple[Any, ...]:
        return form.unpack(self.take(form.size))

    def length(self) -> int:
        return int(self.unpack(_LENGTH)[0])

    def text(self) -> str:
        return self.take(self.length()).decode()

    def array(self, dtype: np.dtype[Any] | str, count: int) -> Array:
        return np.frombuffer(self.take(count * np.dtype(dtype).itemsize), dtype)


def loads(content: bytes) -> Document:
    """Raises `ValueError` if the content breaks the format."""
    stream = _Stream(content.removeprefix(b"binf"))
    intercept, features, classes, has_attributes, _, major, minor, targets = stream.unpack(_LEARNER)
    objective = stream.text().removeprefix("gpu:").replace("reg:linear", "reg:squarederror")
    booster = _booster(stream, features)
    attributes = {}
    for _ in range(stream.length() if has_attributes else 0):
        key = stream.text()
        attributes[key] = stream.text()
    if not major:
        intercept = _from_margin(intercept, objective)
    # XGBoost 1.7 silently takes 0.5 for a number that has more digits than a float32.
    base_score = str(np.float32(intercept))
    settings = {"base_score": base_score, "num_feature": features, "num_class": classes, "num_target": max(targets, 1)}
    unused: Document = {name: {} for name in _OBJECTIVE_SETTINGS.split()}
    learner = {
        "attributes": attributes,
        "gradient_booster": booster,
        "learner_model_param": _as_text(settings),
        "objective": {"name": objective, "softmax_multiclass_param": {"num_class": str(classes)}, **unused},
    }
    return {"learner": learner, "version": [major, minor, 0] if major else _UNSTATED_VERSION}


def _as_text(settings: Document) -> dict[str, str]:
    return {name: str(value) for name, value in settings.items()}


def _from_margin(intercept: float, objective: str) -> float:
    """Before 1.0 the intercept was saved as a margin."""
    if objective in _LOGISTIC:
        return float(1 / (1 + np.exp(-intercept)))
    if objective in _LOGARITHMIC:
        return float(np.exp(intercept))
    return intercept


def _booster(stream: _Stream, features: int) -> Document:
    name = stream.text()
    if name == "gblinear":
        stream.take(_LINEAR_HEADER_SIZE)
        return {"name": name, "model": {"weights": stream.array("<f4", stream.length()), "boosted_rounds": 1}}
    if name not in ("gbtree", "dart"):
        raise UnsupportedError(f"XGBoost's booster {name!r} is unknown to this plugin")
    count, parallel = stream.unpack(_FOREST)
    model = {
        "gbtree_model_param": _as_text({"num_trees": count, "num_parallel_tree": max(parallel, 1)}),
        "trees": [_tree(stream, index, features) for index in range(count)],
        "tree_info": stream.array("<i4", count),
    }
    forest = {"name": "gbtree", "model": model}
    if name == "gbtree":
        return forest
    return {"name": name, "gbtree": forest, "weight_drop": stream.array("<f4", stream.length() if count else 0)}


def _tree(stream: _Stream, index: int, features: int) -> Document:
    roots, count, deleted, leaf_width = stream.unpack(_TREE)
    if roots > 1 or leaf_width > 1:
        raise UnsupportedError(f"tree {index} has several roots or vectors as leaves, which this plugin cannot read")
    nodes, statistics = stream.array(_NODE, count), stream.array(_STATISTICS, count)
    sizes = {"num_nodes": count, "num_deleted": deleted, "num_feature": features, "size_leaf_vector": 0}
    return {
        "id": index,
        "tree_param": _as_text(sizes),
        "parents": nodes["parent"] & _LOW_BITS,
        "left_children": nodes["left"],
        "right_children": nodes["right"],
        "split_indices": nodes["split"] & _LOW_BITS,
        "default_left": nodes["split"] >> 31,
        "split_conditions": nodes["value"],
        "loss_changes": statistics["gain"],
        "sum_hessian": statistics["hessian"],
        "base_weights": statistics["weight"],
    }
