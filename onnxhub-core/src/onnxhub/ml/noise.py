"""How far a computed column may be from the source's: runtimes and NumPy round logarithms and sums differently."""

from __future__ import annotations

import numpy as np
import onnx_ir as ir

from onnxhub.ir import Array, Table, Value
from onnxhub.ir.graphs import known, made_by

_INEXACT = {"Cos", "Exp", "Log", "MatMul", "Pow", "ReduceSum", "Sin", "Softmax", "Tanh"}
_SINGLE = 2.0**-22
_DOUBLE = 2.0**-42
_CENTRED = 2.0**-32
"""Taking away a large mean leaves the noise as it was, and the values much smaller."""


def rounding_noise(x: Table) -> Array:
    """For each column, how far it may be from the source's, as a share of its size. Zero if it is exact."""
    shares = [_noise(block) if isinstance(block, Value) else 0.0 for block in x.blocks]
    return np.repeat(shares, [Table([block]).width for block in x.blocks])


def _noise(x: Value) -> float:
    pending = [(x.raw, _DOUBLE)]
    seen = set(pending)
    found = 0.0
    for value, share in pending:
        node = value.producer()
        if node is None or value.dtype is None or not value.dtype.is_floating_point() or node.op_type == "TreeEnsemble":
            continue
        if value.dtype.bitwidth < 64:
            share = max(share, _SINGLE)
        elif node.op_type == "Sub":
            share = max(share, _CENTRED)
        share = max(share, _DOUBLE * _spreads_taken_away(node))
        if node.op_type in _INEXACT or _ends_a_polynomial(node):
            found = max(found, share)
        unseen = {(source, share) for source in node.inputs if source is not None} - seen
        seen |= unseen
        pending += unseen
    return found


def _ends_a_polynomial(node: ir.Node) -> bool:
    """Splines and interpolation are summed here in another order than in SciPy and NumPy."""
    if node.op_type != "Add":
        return False
    product = made_by(node.inputs[0], "Mul")
    return product is not None and all(known(x) is None for x in product.inputs)


def _spreads_taken_away(division: ir.Node) -> float:
    """If the node ends `(x - mean) / scale`: the largest mean, in units of its scale."""
    if division.op_type != "Div" or (subtraction := made_by(division.inputs[0], "Sub")) is None:
        return 0.0
    mean, scale = known(subtraction.inputs[1]), known(division.inputs[1])
    if mean is None or scale is None:
        return 0.0
    return float(np.nanmax(np.abs(mean / scale), initial=0))
