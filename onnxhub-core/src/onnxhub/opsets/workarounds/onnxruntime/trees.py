"""onnxruntime's faults in reading a TreeEnsemble."""

from typing import Any

import numpy as np
import onnx_ir as ir

from onnxhub.ir import Array, Table, Value
from onnxhub.ir.ensembles import MEMBER, Ensemble, member_sets
from onnxhub.ir.schemas import Attributes
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.rules.trees import without_sets
from onnxhub.opsets.table import ALWAYS, Result, lowering, workaround
from onnxhub.targets.quirks import Quirk

_LARGEST_IN_A_MASK = 30
"""A set of so many members or fewer, none of them larger, is kept as a bit mask. Any other is a hash set."""


def has_sets(node: ir.Node) -> bool:
    return node.op_type == "TreeEnsemble" and "membership_values" in node.attributes


@workaround(Quirk.UNROLLED_SETS, "TreeEnsemble", last=True)
def sets_as_columns(op: Lowerer, x: Value, **attributes: Any) -> Result:
    if not (attributes["nodes_modes"] == MEMBER).any():
        return None
    x, trees = without_sets(op, x, Ensemble.read(attributes))
    return op.TreeEnsemble(x, outputs=op.results, **trees.attributes())


@lowering("TreeEnsemble", below=ALWAYS, last=True)
def tree_ensemble(op: Lowerer, x: Value, **attributes: Any) -> Result:
    x, rerouted = _keep_nan_out_of_sets(op, x, attributes)
    changes = rerouted | _distinct_children_of_roots(attributes)
    if not changes:
        return None
    attributes.update(changes)
    return op.old("TreeEnsemble", x, **attributes)


def _keep_nan_out_of_sets(op: Lowerer, x: Value, attributes: Attributes) -> tuple[Value, dict[str, Array]]:
    """A hash set is searched for the value as an integer, and in WebAssembly NaN becomes 0.

    So a split whose set holds 0 reads a copy of its column in which NaN is -1.
    Gives the input and the changed attributes.
    """
    missing_yes = attributes.get("nodes_missing_value_tracks_true", np.zeros(len(attributes["nodes_modes"])))
    splits = [
        split
        for split, members in member_sets(attributes).items()
        if 0 in members and max(len(members), members.max()) > _LARGEST_IN_A_MASK and not missing_yes[split]
    ]
    if not splits:
        return x, {}
    features = np.array(attributes["nodes_featureids"])
    copied, place = np.unique(features[splits], return_inverse=True)
    features[splits] = Table.of(x).width + place
    columns = op.Gather(x, copied.astype(np.int64), axis=1)
    return op.Concat(x, op.Where(op.IsNaN(columns), -1, columns), axis=1), {"nodes_featureids": features}


def _distinct_children_of_roots(attributes: Attributes) -> dict[str, Array]:
    """Up to 1.29, a root whose two children have the same number is taken for a leaf.

    The children are then one leaf twice, or a leaf and a split. So the leaf gets a copy, under a number that is free.
    Gives the changed attributes.
    """
    roots = np.asarray(attributes["tree_roots"])
    children = {side: np.array(attributes[f"nodes_{side}nodeids"]) for side in ("true", "false")}
    misread = roots[children["true"][roots] == children["false"][roots]]
    if not misread.size:
        return {}
    leaves = list(range(len(attributes["leaf_weights"])))
    for root in misread:
        side = "true" if attributes["nodes_trueleafs"][root] else "false"
        leaves.append(children[side][root])
        children[side][root] = len(leaves) - 1
    return {
        "nodes_truenodeids": children["true"],
        "nodes_falsenodeids": children["false"],
        "leaf_targetids": np.asarray(attributes["leaf_targetids"])[leaves],
        "leaf_weights": attributes["leaf_weights"][leaves],
    }
