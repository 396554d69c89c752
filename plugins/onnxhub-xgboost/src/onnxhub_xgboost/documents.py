"""The document that describes a model, from any form in which XGBoost has saved or pickled it."""

import json

import numpy as np

from onnxhub.ml import BoosterLibrary
from onnxhub.plugins import read_json
from onnxhub_xgboost import binary, ubjson
from onnxhub_xgboost.binary import Document

XGBOOST = BoosterLibrary(
    "XGBoost",
    "xgboost",
    trial="""
import scipy.sparse, xgboost
booster = xgboost.Booster(model_file=bytearray(content))
booster.predict(xgboost.DMatrix(scipy.sparse.csr_matrix((1, booster.num_features()))), validate_features=False)
""",
)

_UBJSON_STARTS = (b"{L", b"{i", b"{U", b"{I", b"{l")
_OFFSET_MARK = b"CONFIG-offset:"
"""Pickles of 1.0 to 1.2 start with this, the length of a binary model, that model, and then settings as JSON."""


def parse(content: bytes) -> Document:
    """Call it within `XGBOOST.reading`."""
    if content.startswith(_OFFSET_MARK):
        start = len(_OFFSET_MARK) + 8
        end = start + int.from_bytes(content[len(_OFFSET_MARK) : start], "little")
        return _with_settings(binary.loads(content[start:end]), _parse_json(content[end:]))
    if content.startswith(_UBJSON_STARTS) and b"\x07learner" in content[:512]:
        document = ubjson.loads(content)
    elif content.lstrip().startswith(b"{") and b"\0" not in content[:32]:
        document = _parse_json(content)
    else:
        document = binary.loads(content)
    if "Model" in document:
        return _with_settings(document["Model"], document.get("Config", {}))
    return _with_settings(document, {})


def _parse_json(content: bytes) -> Document:
    try:
        return dict(read_json(content, "it"))
    except json.JSONDecodeError as error:
        raise ValueError(f"its JSON is cut short or broken at character {error.pos:,}") from None


def version_of(document: Document) -> tuple[int, ...]:
    return tuple(map(int, document.get("version", (1, 0))))


def _with_settings(document: Document, config: Document) -> Document:
    """Before 1.6 a model did not say how many trees a round adds to each output. This finds that, and writes it in."""
    if version_of(document) >= (1, 6):
        return document
    attributes = document["learner"].get("attributes", {})
    booster_config = config.get("learner", {}).get("gradient_booster", {})
    training = booster_config.get("gbtree", booster_config).get("gbtree_train_param", {})
    estimator = _parse_json(attributes.get("scikit_learn", "{}").encode())
    if stated := training.get("num_parallel_tree") or estimator.get("num_parallel_tree"):
        _set_parallel_trees(document, int(stated))
    if "best_ntree_limit" in attributes and "best_iteration" in attributes:
        set_best_round(document, int(attributes["best_iteration"]), int(attributes["best_ntree_limit"]))
    return document


def _set_parallel_trees(document: Document, count: int) -> None:
    booster = document["learner"]["gradient_booster"]
    if booster["name"] != "gblinear" and count > 1:
        booster.get("gbtree", booster)["model"]["gbtree_model_param"]["num_parallel_tree"] = str(count)


def set_best_round(document: Document, iteration: int, tree_limit: int) -> None:
    """Early releases count the trees up to the best round too, which tells how many a round has."""
    document["learner"].setdefault("attributes", {})["best_iteration"] = str(iteration)
    _set_parallel_trees(document, tree_limit // max(iteration + 1, 1))


def dumps(document: Document) -> bytes:
    """As JSON that the installed XGBoost reads."""
    document = document | {"version": max(list(version_of(document)), [1, 0, 0])}
    return json.dumps(document, default=np.ndarray.tolist, ensure_ascii=False).encode()
