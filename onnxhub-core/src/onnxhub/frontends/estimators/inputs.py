"""An estimator's input. Steps read columns as they please, and the graph's inputs are settled from what they read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import onnx_ir as ir

from onnxhub.errors import OnnxHubError, UnsupportedError
from onnxhub.ir import STRING, Array, Builder, Dim, TensorType, Value
from onnxhub.ir.annotations import HINTS
from onnxhub.ir.types import FLOAT32, FLOAT64, INT64, DType, dtype_name, set_type


@dataclass(frozen=True)
class _FiniteCheck:
    """A call of `require_finite`, which waits until the inputs are settled."""

    positions: Sequence[int]
    dtype: DType | None
    allow_nan: bool
    path: str
    reach: Value | None


@dataclass
class InputColumns:
    """The source of a table's unread columns. A dtype is None until the column's first reader settles it."""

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
    """After `declare_inputs`: the columns that each graph input holds."""
    _reads: dict[tuple[int, ...], Value] = field(default_factory=dict)
    _readers: set[int] = field(default_factory=set)
    _missing_readers: set[int] = field(default_factory=set)
    """The ids of the operators that read the columns, and of those to which an absent entry is a missing value."""
    _widened: set[int] = field(default_factory=set)
    """The columns of integers that became floats, to hold gaps."""
    _checks: list[_FiniteCheck] = field(default_factory=list)

    def dtype(self, position: int) -> DType | None:
        return self.dtypes[position]

    def categories(self, position: int) -> Array | None:
        return self.levels.get(self.names[position])

    def pick_by_name(self) -> None:
        self.apart = True

    def note_absent_is_missing(self) -> None:
        self._missing_readers.add(id(self.op.operator))

    def allow_gaps(self, positions: Sequence[int], dtype: DType) -> None:
        settled = self.stated.union(*self._reads)
        for position in set(positions) - settled:
            known = self.dtypes[position]
            if known is not None and known.kind in "iu" and self._fits_a_float(position):
                self.dtypes[position] = dtype
                self._widened.add(position)

    def _fits_a_float(self, position: int) -> bool:
        """Categories do not, nor do ids that would lose digits."""
        name, sample = self.names[position], self.op.context.sample
        if name in self.levels:
            return False
        given = None if sample is None else sample.arrays.get(name, sample.arrays.get(0))
        return given is None or given.dtype.kind not in "iu" or not (np.abs(given.astype(FLOAT64)) >= 2**53).any()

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
        return [self._placeholder((position,)) for position in positions]

    def matrix(self, positions: Sequence[int]) -> Value:
        for position in positions:
            if (known := self.dtypes[position]) is None:
                self.dtypes[position] = FLOAT64
            elif known == STRING:
                raise UnsupportedError(f"it needs numbers in the column {self.names[position]!r}, which holds strings")
        return self._placeholder(tuple(positions))

    def require_finite(self, positions: Sequence[int], dtype: DType | None, allow_nan: bool) -> None:
        self._checks.append(_FiniteCheck(positions, dtype, allow_nan, self.op.writer.path, self.op.writer.reach))

    def _common(self, positions: Sequence[int]) -> DType:
        dtypes = {INT64 if dtype.kind == "M" else dtype for i in positions if (dtype := self.dtypes[i]) is not None}
        return np.result_type(*dtypes) if dtypes else FLOAT64

    def _placeholder(self, positions: tuple[int, ...]) -> Value:
        """An Identity whose input is filled in later."""
        self._readers.add(id(self.op.operator))
        if positions not in self._reads:
            with self.op.writer.outermost():
                given = TensorType(self._common(positions), ("N", len(positions)))
                (self._reads[positions],) = self.op.writer.append("Identity", "", [None], [], [given])
        return self._reads[positions]

    def declare_inputs(self) -> None:
        """Adds the graph's inputs, and connects every placeholder to them."""
        if not self._reads:
            raise OnnxHubError("the model reads none of its input")
        used = sorted({position for positions in self._reads for position in positions})
        apart = self._must_be_apart(used)
        if apart:
            self.inputs = {self.names[position]: [position] for position in used}
        else:
            self.inputs = {self.whole_name: range(len(self.names))}
        self._describe_inputs()

        readers: dict[int, list[ir.Value]] = {position: [] for position in range(len(self.names))}
        for positions, placeholder in self._reads.items():
            for position in positions:
                readers[position].append(placeholder.raw)
        with self.op.writer.before(self.op.graph[0]):
            values = [self._declare(name, positions, readers) for name, positions in self.inputs.items()]
            by_position = dict(zip(used, values, strict=False))
            for positions, placeholder in self._reads.items():
                if apart:
                    self._connect(placeholder, [by_position[position] for position in positions])
                else:
                    self._connect(placeholder, [self.op.Gather(values[0], positions, axis=1)])
            checked = [self._checked(check, by_position if apart else values[0]) for check in self._checks]
        for check, x in zip(self._checks, checked, strict=True):
            if x is not None:
                with self.op.writer.on_behalf_of(check.path), self.op.writer.reached_by(check.reach):
                    self.op.require_finite(x, allow_nan=check.allow_nan)

    def _checked(self, check: _FiniteCheck, inputs: Value | Mapping[int, Value]) -> Value | None:
        """The columns of a check that are inputs, joined as a step would read them. None if they hold no floats."""
        if isinstance(inputs, Value):
            parts = [self.op.Gather(inputs, check.positions, axis=1)]
        else:
            parts = [inputs[position] for position in check.positions if position in inputs]
        numbers = [part for part in parts if part.dtype != STRING]
        if not any(part.dtype.kind == "f" for part in numbers):
            return None
        common = np.result_type(*{part.dtype for part in numbers})
        joined = self.op.Concat(*(part.astype(common) for part in numbers), axis=1)
        return joined if check.dtype is None else joined.astype(check.dtype)

    def _must_be_apart(self, used: Sequence[int]) -> bool:
        dtypes = [dtype for position in used if (dtype := self.dtypes[position]) is not None]
        kinds = {"number" if dtype.kind in "biuf" else dtype.kind for dtype in dtypes}
        # Strings that nothing reads would make a matrix of strings.
        has_idle_strings = kinds == {"number"} and any(dtype == STRING for dtype in self.dtypes if dtype is not None)
        if self.apart or len(kinds) > 1 or has_idle_strings:
            return True
        if not self.named:
            return False
        is_categorical = any(hint.categorical for x in self._reads.values() for hint in HINTS.get(x.raw))
        # A column that is read as an integer cannot be cut from a matrix of floats. With gaps, it stays apart too.
        are_floats = {x.dtype.kind == "f" and not self._widened.issuperset(read) for read, x in self._reads.items()}
        is_mixed = len(are_floats) > 1
        return kinds != {"number"} or is_categorical or is_mixed

    def _describe_inputs(self) -> None:
        """Tells the interface which inputs hold strings or times, and what a sparse matrix would mean."""
        interface, sample = self.op.context.interface, self.op.context.sample
        has_other_readers = not self._readers <= self._missing_readers
        if self._missing_readers and self.op.context.takes_sparse and interface.stored_zeros == "zero":
            interface.stored_zeros = "unknown" if has_other_readers else "reserved"
        elif self._missing_readers and not self.op.context.takes_sparse and interface.absent_entries == "zero":
            interface.absent_entries = "unknown" if has_other_readers else "missing"
        for name, positions in self.inputs.items():
            kinds = {dtype.kind for position in positions if (dtype := self.dtypes[position]) is not None}
            if "O" in kinds:
                interface.spellings[name] = interface.spelling(name)
            elif kinds == {"M"}:
                interface.datetimes.append(name)
                if sample is not None and (zone := sample.zones.get(0 if sample.flat else name)):
                    interface.zones[name] = zone
                    self.op.notice(f"{name} takes the time as the clocks show it in the zone {zone}")

    def _connect(self, placeholder: Value, parts: Sequence[Value]) -> None:
        dtype = placeholder.dtype
        if _wants_float32(placeholder.raw) and any(part.dtype == FLOAT32 for part in parts):
            dtype = FLOAT32
        joined = self.op.Concat(*(part.astype(dtype) for part in parts), axis=1)
        set_type(placeholder.raw, TensorType(dtype, placeholder.shape))
        node = placeholder.raw.producer()
        assert node is not None
        node.replace_input_with(0, joined.raw)

    def _declare(self, name: str, positions: Sequence[int], readers: Mapping[int, list[ir.Value]]) -> Value:
        """An input is float32 if all its readers cast it to that, so that callers need not send more."""
        dtype = self._common(positions)
        may_narrow = self.stated.isdisjoint(positions) and (dtype == FLOAT64 or len(positions) > 1)
        own_readers = {reader for position in positions for reader in readers[position]}
        if may_narrow and all(map(_wants_float32, own_readers)):
            dtype = FLOAT32
        if self.flat:
            return self.op.input(name, TensorType(dtype, (self.rows,)))[:, None]
        return self.op.input(name, TensorType(dtype, (self.rows, len(positions))))


def _wants_float32(value: ir.Value) -> bool:
    """Whether every reader casts the value to float32 first."""
    readers = [node for node in value.consumers() if node.op_type != "Shape"]
    return bool(readers) and all(n.op_type == "Cast" and n.outputs[0].dtype == ir.DataType.FLOAT for n in readers)
