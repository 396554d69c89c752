"""An estimator's input. Steps read columns as they please, and the graph's inputs are settled from what they read."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import onnx_ir as ir

from onnxhub.errors import OnnxHubError, UnsupportedError
from onnxhub.ir import STRING, Array, Builder, Dim, TensorType, Value
from onnxhub.ir.annotations import HINTS
from onnxhub.ir.types import FLOAT32, FLOAT64, INT64, DType, dtype_name, set_type


@dataclass
class InputColumns:
    op: Builder
    names: Sequence[str]
    dtypes: list[DType | None]
    named: bool
    """Whether the model knows its columns by name."""
    apart: bool
    """Whether each column must be an input of its own."""
    whole_name: str = "X"
    flat: bool = False
    rows: Dim = "N"
    stated: frozenset[int] = frozenset()
    """Columns whose type the user has stated."""
    levels: Mapping[str, Array] = field(default_factory=dict)
    """The categories of the sample's categorical columns."""
    inputs: dict[str, Sequence[int]] = field(default_factory=dict)
    """After `settle`: the columns that each graph input holds."""
    _reads: dict[tuple[int, ...], Value] = field(default_factory=dict)

    def dtype(self, position: int) -> DType | None:
        return self.dtypes[position]

    def categories(self, position: int) -> Array | None:
        return self.levels.get(self.names[position])

    def pick_by_name(self) -> None:
        self.apart = True

    def read(self, positions: Sequence[int], like: DType | None) -> list[Value]:
        for position in positions:
            known = self.dtypes[position]
            if known is None:
                self.dtypes[position] = FLOAT64 if like is None else like
            elif like is not None and (like == STRING) != (known == STRING):
                wanted = "strings" if like == STRING else "numbers"
                raise UnsupportedError(
                    f"it needs {wanted} in the column {self.names[position]!r}, which is {dtype_name(known)}"
                )
        return [self._stand_in((position,)) for position in positions]

    def matrix(self, positions: Sequence[int]) -> Value:
        for position in positions:
            if (known := self.dtypes[position]) is None:
                self.dtypes[position] = FLOAT64
            elif known == STRING:
                raise UnsupportedError(f"it needs numbers in the column {self.names[position]!r}, which holds strings")
        return self._stand_in(tuple(positions))

    def _common(self, positions: Sequence[int]) -> DType:
        dtypes = {INT64 if dtype.kind == "M" else dtype for i in positions if (dtype := self.dtypes[i]) is not None}
        return np.result_type(*dtypes) if dtypes else FLOAT64

    def _stand_in(self, positions: tuple[int, ...]) -> Value:
        """An Identity whose input is filled in later."""
        if positions not in self._reads:
            with self.op.writer.outermost():
                given = TensorType(self._common(positions), ("N", len(positions)))
                (self._reads[positions],) = self.op.writer.append("Identity", "", [None], [], [given])
        return self._reads[positions]

    def settle(self) -> None:
        if not self._reads:
            raise OnnxHubError("the model reads none of its input")
        used = sorted({position for positions in self._reads for position in positions})
        kinds = {"n" if dtype.kind in "biuf" else dtype.kind for i in used if (dtype := self.dtypes[i]) is not None}
        categorical = any(hint.categorical for x in self._reads.values() for hint in HINTS.get(x.raw))
        # A column that is read as an integer cannot be cut from a matrix of floats.
        mixed = len({x.dtype.kind == "f" for x in self._reads.values()}) > 1
        apart = self.apart or len(kinds) > 1 or (self.named and (kinds != {"n"} or categorical or mixed))
        self.inputs = {self.names[i]: [i] for i in used} if apart else {self.whole_name: range(len(self.names))}
        if times := [self.names[i] for i in used if (dtype := self.dtypes[i]) is not None and dtype.kind == "M"]:
            self.op.metadata["datetime_columns"] = json.dumps(times, ensure_ascii=False)
        with self.op.writer.before(self.op.graph[0]):
            values = [self._declare(name, positions) for name, positions in self.inputs.items()]
            columns = dict(zip(used, values, strict=False))
            for positions, stand_in in self._reads.items():
                parts = [columns[i] for i in positions] if apart else [self.op.Gather(values[0], positions, axis=1)]
                dtype = (
                    FLOAT32 if _wants_float32(stand_in.raw) and FLOAT32 in [x.dtype for x in parts] else stand_in.dtype
                )
                real = self.op.Concat(*(part.astype(dtype) for part in parts), axis=1)
                set_type(stand_in.raw, TensorType(dtype, stand_in.shape))
                node = stand_in.raw.producer()
                assert node is not None
                node.replace_input_with(0, real.raw)

    def _declare(self, name: str, positions: Sequence[int]) -> Value:
        dtype = self._common(positions)
        held = set(positions)
        readers = [x.raw for read, x in self._reads.items() if held.intersection(read)]
        if not held & self.stated and (dtype == FLOAT64 or len(held) > 1) and all(map(_wants_float32, readers)):
            dtype = FLOAT32
        x = self.op.input(name, TensorType(dtype, (self.rows,) if self.flat else (self.rows, len(positions))))
        return x[:, None] if self.flat else x


def _wants_float32(value: ir.Value) -> bool:
    """Whether every reader casts the value to float32 first."""
    readers = [node for node in value.consumers() if node.op_type != "Shape"]
    return bool(readers) and all(n.op_type == "Cast" and n.outputs[0].dtype == ir.DataType.FLOAT for n in readers)
