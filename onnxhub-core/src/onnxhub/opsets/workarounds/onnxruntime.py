"""Avoids onnxruntime's faults.

Those that any release has, or that cost nothing to avoid, are avoided in every file. The others are quirks of the
releases in targets/releases.py: `faults_met` finds them in a graph, for the summary, and a rule avoids each on request.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxhub.ir import STRING, Value
from onnxhub.ir.ensembles import MEMBER, Ensemble
from onnxhub.ir.graphs import all_nodes
from onnxhub.ir.schemas import attributes_of
from onnxhub.ir.types import FLOAT64
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.rules.networks import gemm_by_matmul
from onnxhub.opsets.rules.trees import without_sets
from onnxhub.opsets.table import ALWAYS, Result, lowering, workaround
from onnxhub.targets.quirks import Quirk

_FUSED_ACTIVATIONS = (
    *("Elu", "HardSigmoid", "LeakyRelu", "Relu", "Selu"),
    *("Sigmoid", "Softplus", "Softsign", "Tanh", "ThresholdedRelu"),
)


def faults_met(graph: ir.Graph) -> set[Quirk]:
    """The faults that a lowered graph would run into, on the releases that have them."""
    faults = set()
    for node in all_nodes(graph):
        for fault, is_met in _TRIGGERS.get(node.op_type, ()):
            if is_met(node):
                faults.add(fault)
    return faults


def _has_sets(ensemble: ir.Node) -> bool:
    return "membership_values" in ensemble.attributes


def _is_float64_before_activation(gemm: ir.Node) -> bool:
    result = gemm.outputs[0]
    return result.dtype == ir.DataType.DOUBLE and any(node.op_type in _FUSED_ACTIVATIONS for node in result.consumers())


_TRIGGERS: dict[str, list[tuple[Quirk, Callable[[ir.Node], bool]]]] = {
    "Gemm": [(Quirk.FUSED_FLOAT64_GEMM, _is_float64_before_activation)],
    "TreeEnsemble": [(Quirk.UNROLLED_SETS, _has_sets)],
}


@workaround(Quirk.FUSED_FLOAT64_GEMM, *_FUSED_ACTIVATIONS)
def activation_of_matmul(op: Lowerer, x: Value, **attributes: float) -> Result:
    """Reads a MatMul and an Add in place of the Gemm. In float64 the runtime leaves those apart."""
    gemm = x.raw.producer()
    if gemm is None or gemm.op_type != "Gemm" or x.dtype != FLOAT64:
        return NotImplemented
    a, b, *bias = (op.writer.wrap(raw) for raw in gemm.inputs if raw is not None)
    return op.node(op.name, gemm_by_matmul(op, a, b, *bias, **attributes_of(gemm)), **attributes)


@workaround(Quirk.UNROLLED_SETS, "TreeEnsemble", last=True)
def sets_as_columns(op: Lowerer, x: Value, **attributes: Any) -> Result:
    if not (attributes["nodes_modes"] == MEMBER).any():
        return NotImplemented
    x, trees = without_sets(op, x, Ensemble.read(attributes))
    return op.TreeEnsemble(x, outputs=op.results, **trees.attributes())


@lowering("TreeEnsemble", below=ALWAYS, last=True)
def roots_with_distinct_children(op: Lowerer, x: Value, **attributes: Any) -> Result:
    """Up to 1.29, a root whose two children have the same number is taken for a leaf.

    The children are then one leaf twice, or a leaf and a split. So the leaf gets a copy, under a number that is free.
    """
    roots = np.asarray(attributes["tree_roots"])
    children = {side: np.array(attributes[f"nodes_{side}nodeids"]) for side in ("true", "false")}
    misread = roots[children["true"][roots] == children["false"][roots]]
    if not misread.size:
        return NotImplemented
    leaves = list(range(len(attributes["leaf_weights"])))
    for root in misread:
        side = "true" if attributes["nodes_trueleafs"][root] else "false"
        leaves.append(children[side][root])
        children[side][root] = len(leaves) - 1
    attributes |= {f"nodes_{side}nodeids": numbers for side, numbers in children.items()}
    attributes |= {name: np.asarray(attributes[name])[leaves] for name in ("leaf_targetids", "leaf_weights")}
    return op.old("TreeEnsemble", x, **attributes)


@lowering("Gather", below=ALWAYS)
def gather_strings(op: Lowerer, x: Value, indices: Value, axis: int = 0) -> Result:
    """Gather copies only the first string of each block, so strings are moved by their positions."""
    if x.dtype != STRING:
        return NotImplemented
    if x.shape is not None and all(dim == 1 for dim in x.shape[axis % x.rank + 1 :]):
        return NotImplemented
    return op.Gather(op.Reshape(x, [-1]), op.Gather(_positions(op, x), indices, axis=axis))


@lowering("Expand", below=ALWAYS)
def expand_strings(op: Lowerer, x: Value, shape: Value) -> Result:
    """Expand has Gather's fault."""
    if x.dtype != STRING or x.shape == ():
        return NotImplemented
    return op.Gather(op.Reshape(x, [-1]), op.Expand(_positions(op, x), shape))


def _positions(op: Lowerer, x: Value) -> Value:
    """The place of each item in the flattened tensor."""
    return op.Reshape(op.Range(0, op.Size(x), 1), op.Shape(x), allowzero=1).refine(x.shape)


@lowering("Clip", below=ALWAYS)
def clip_short_integers(op: Lowerer, x: Value, *bounds: Value | None) -> Result:
    """The runtime has no kernel, and spells these out with a Where that has none either."""
    if x.dtype not in (np.int16, np.uint16):
        return NotImplemented
    operands = [None if operand is None else operand.astype(np.int32) for operand in (x, *bounds)]
    return op.Clip(*operands).astype(x.dtype)
