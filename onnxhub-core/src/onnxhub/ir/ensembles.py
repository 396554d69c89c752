"""The attributes of a TreeEnsemble node as arrays, for all who write or rewrite one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir.schemas import Attributes
from onnxhub.ir.types import Array, DType

LEQ, LT, EQ, MEMBER = 0, 1, 4, 6
"""The modes of a split that onnxhub writes."""
_SUM = 1


def rounded(thresholds: Array, dtype: DType, upward: Array) -> Array:
    """Thresholds in a narrower type that split its values alike: rounded down for `<=`, and up for `<`."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(dtype)
        went_wrong_way = np.where(upward, nearest < thresholds, nearest > thresholds)
        direction = np.where(upward, np.inf, -np.inf).astype(dtype)
        return np.where(went_wrong_way, np.nextafter(nearest, direction), nearest)


def member_sets(attributes: Attributes) -> dict[int, Array]:
    """For each set split of a TreeEnsemble, the values that go to its true child."""
    # In the attribute, a NaN ends each set.
    values = attributes.get("membership_values", np.zeros(0))
    parts = np.split(values, np.flatnonzero(np.isnan(values)))
    splits = np.flatnonzero(attributes["nodes_modes"] == MEMBER).tolist()
    return {split: part[~np.isnan(part)] for split, part in zip(splits, parts, strict=False)}


@dataclass(frozen=True)
class Ensemble:
    """Trees whose leaves are summed. `target` and `weight` are by leaf, and most other arrays by split."""

    roots: Array
    """The first split of each tree."""
    feature: Array
    mode: Array
    threshold: Array
    yes: Array
    """The child for a row that passes the test: a split's index, or `~index` for a leaf."""
    no: Array
    missing_yes: Array
    """Whether NaN goes to `yes`."""
    sets: Mapping[int, Array]
    """The members, for each split whose mode is MEMBER."""
    target: Array
    """The output column that a leaf adds its weight to."""
    weight: Array
    outputs: int

    @classmethod
    def read(cls, attributes: Attributes) -> Ensemble:
        """From a node's attributes."""
        mode = attributes["nodes_modes"]
        plain_sum = attributes.get("aggregate_function", _SUM) == _SUM and not attributes.get("post_transform")
        if not plain_sum or not np.isin(mode, (LEQ, LT, EQ, MEMBER)).all():
            raise UnsupportedError("only a TreeEnsemble as onnxhub.ml.tree_sum writes it can be rewritten")

        def integers(name: str) -> Array:
            return np.asarray(attributes[name], np.int64)

        def children(side: str) -> Array:
            numbers = integers(f"nodes_{side}nodeids")
            return np.where(integers(f"nodes_{side}leafs"), ~numbers, numbers)

        return cls(
            roots=integers("tree_roots"),
            feature=integers("nodes_featureids"),
            mode=mode,
            threshold=attributes["nodes_splits"],
            yes=children("true"),
            no=children("false"),
            missing_yes=np.asarray(attributes.get("nodes_missing_value_tracks_true", np.zeros(len(mode))), bool),
            sets=member_sets(attributes),
            target=integers("leaf_targetids"),
            weight=attributes["leaf_weights"],
            outputs=attributes["n_targets"],
        )

    def attributes(self) -> dict[str, Any]:
        """The attributes of a node that holds these trees."""
        mode, threshold = self.mode.copy(), self.threshold.copy()
        membership: list[Array] = []
        for split, members in sorted(self.sets.items()):
            if len(members):
                membership += [members, np.array([np.nan])]
            else:
                # The runtime cannot load an empty set. Nothing is below minus infinity either.
                mode[split], threshold[split] = LT, -np.inf
        attributes = {
            "n_targets": self.outputs,
            "tree_roots": self.roots,
            "nodes_featureids": self.feature.astype(np.int32),
            "nodes_modes": mode,
            "nodes_splits": threshold,
            "nodes_truenodeids": np.maximum(self.yes, ~self.yes).astype(np.int32),
            "nodes_trueleafs": self.yes < 0,
            "nodes_falsenodeids": np.maximum(self.no, ~self.no).astype(np.int32),
            "nodes_falseleafs": self.no < 0,
            "leaf_targetids": self.target,
            "leaf_weights": self.weight,
        }
        if self.missing_yes.any():
            attributes["nodes_missing_value_tracks_true"] = self.missing_yes
        if membership:
            attributes["membership_values"] = np.concatenate(membership).astype(threshold.dtype)
        return attributes
