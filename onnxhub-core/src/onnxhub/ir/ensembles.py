"""The attributes of a TreeEnsemble node as arrays, for all who write or rewrite one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir.types import Array, DType

LEQ, LT, EQ, MEMBER = 0, 1, 4, 6
_LISTS = ("ids", "leafs", "roots", "true")


def rounded(thresholds: Array, dtype: DType, upward: Array) -> Array:
    """Thresholds in a narrower type that split its values alike: rounded down for `<=`, and up for `<`."""
    with np.errstate(over="ignore"):
        near = thresholds.astype(dtype)
        off = np.where(upward, near < thresholds, near > thresholds)
        return np.where(off, np.nextafter(near, np.where(upward, np.inf, -np.inf).astype(dtype)), near)


@dataclass(frozen=True)
class Ensemble:
    """Trees whose leaves are summed. `yes` and `no` hold a split's index, or `~index` for a leaf."""

    roots: Array
    feature: Array
    mode: Array
    threshold: Array
    yes: Array
    no: Array
    missing_yes: Array
    sets: Mapping[int, Array]
    target: Array
    weight: Array
    outputs: int

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> Ensemble:
        mode = given["nodes_modes"]
        if (
            given.get("aggregate_function", 1) != 1
            or given.get("post_transform")
            or not np.isin(mode, (LEQ, LT, EQ, MEMBER)).all()
        ):
            raise UnsupportedError("only a TreeEnsemble as onnxhub.ml.tree_sum writes it can be rewritten")
        ints = {name: np.asarray(value, np.int64) for name, value in given.items() if name.endswith(_LISTS)}
        yes, no = (
            np.where(ints[f"nodes_{side}leafs"], ~ints[f"nodes_{side}nodeids"], ints[f"nodes_{side}nodeids"])
            for side in ("true", "false")
        )
        members = given.get("membership_values", np.zeros(0))
        sets = [part[~np.isnan(part)] for part in np.split(members, np.flatnonzero(np.isnan(members)))]
        return cls(
            roots=ints["tree_roots"],
            feature=ints["nodes_featureids"],
            mode=mode,
            threshold=given["nodes_splits"],
            yes=yes,
            no=no,
            missing_yes=ints.get("nodes_missing_value_tracks_true", np.zeros(len(mode))).astype(bool),
            sets=dict(zip(np.flatnonzero(mode == MEMBER).tolist(), sets, strict=False)),
            target=ints["leaf_targetids"],
            weight=given["leaf_weights"],
            outputs=given["n_targets"],
        )

    def attributes(self) -> dict[str, Any]:
        mode, threshold = self.mode.copy(), self.threshold.copy()
        # The runtime cannot load an empty set. Nothing is below minus infinity either.
        empty = [node for node, members in self.sets.items() if not len(members)]
        mode[empty], threshold[empty] = LT, -np.inf
        members = [part for _, given in sorted(self.sets.items()) if len(given) for part in (given, [np.nan])]
        return {
            "n_targets": self.outputs,
            "tree_roots": self.roots,
            "nodes_featureids": self.feature.astype(np.int32),
            "nodes_modes": mode,
            "nodes_splits": threshold,
            "nodes_truenodeids": np.maximum(self.yes, ~self.yes).astype(np.int32),
            "nodes_trueleafs": self.yes < 0,
            "nodes_falsenodeids": np.maximum(self.no, ~self.no).astype(np.int32),
            "nodes_falseleafs": self.no < 0,
            "nodes_missing_value_tracks_true": self.missing_yes if self.missing_yes.any() else None,
            "membership_values": np.concatenate(members).astype(threshold.dtype) if members else None,
            "leaf_targetids": self.target,
            "leaf_weights": self.weight,
        }
