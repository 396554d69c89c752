"""The result of `argsort`. NumPy orders equal values in no stated way, so verification is told where that shows."""

from __future__ import annotations

import numpy as np

from onnxhub.ir import Value
from onnxhub.ir.types import INT64, DType, DTypeLike
from onnxhub.trace.flow.state import is_tracing, running
from onnxhub.trace.values.arrays import Array
from onnxhub.trace.values.containers import parts_of


class Ranking(Array):
    """Only the ties count that are still there when it is read, as the best three are after a slice."""

    def __init__(self, places: Value, ties: Value) -> None:
        super().__init__(places)
        self._ties = ties

    @classmethod
    def of_sorted(cls, places: Value, ordered: Value, axis: int) -> Array:
        """`ordered` holds the sorted values."""
        if not is_tracing() or running().array_lanes is not running().rows or ordered.dtype.kind not in "iuf":
            return Array(places)
        op, before = places.op, (slice(None),) * axis
        lower, upper = ordered[(*before, slice(None, -1))], ordered[(*before, slice(1, None))]
        is_near = upper <= lower
        if ordered.dtype.kind == "f":
            is_near |= upper - lower <= abs(upper) * (16 * float(np.finfo(ordered.dtype).eps))
        first = ordered[(*before, slice(1))]
        edge = first < first
        return cls(places, op.Concat(is_near, edge, axis=axis) | op.Concat(edge, is_near, axis=axis))

    @property
    def dtype(self) -> DType:
        return INT64

    def read(self, like: DTypeLike = None) -> Value:
        """Tells verification of the ties."""
        self.op.doubt(self._ties)
        return super().read(like)

    def __getitem__(self, key: object) -> Array:
        places = self.held
        parts = parts_of(key)
        is_basic = all(part is None or part is ... or isinstance(part, int | slice) for part in parts)
        if not is_basic or not isinstance(places, Value):
            return super().__getitem__(key)
        return Ranking(Array(places)[key].read(), Array(self._ties.refine(places.shape))[key].read())
