"""The types of variables and values: tensors, and tables of named columns."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, SupportsInt, TypeAlias

import numpy as np
import numpy.typing as npt
import onnx_ir as ir

from onnxhub.report import Port, shape_text

Array: TypeAlias = npt.NDArray[Any]
DType: TypeAlias = np.dtype[Any]
DTypeLike: TypeAlias = npt.DTypeLike | None
"""What NumPy takes for a dtype, or "string"."""
Dim: TypeAlias = int | str | None
"""A size, a symbol that stands for one size throughout the graph, or unknown."""
Shape: TypeAlias = tuple[Dim, ...]

STRING: DType = np.dtype(object)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
INT64: DType = np.dtype(np.int64)
BOOL: DType = np.dtype(np.bool_)

_SHOWN_COLUMNS = 6


def as_dtype(dtype: DTypeLike) -> DType:
    """Takes what NumPy takes, and "string". All strings are the object dtype."""
    if isinstance(dtype, str) and dtype == "string":
        return STRING
    found: DType = np.dtype(dtype)
    return STRING if found.kind in "UST" else found


@functools.cache
def dtype_name(dtype: DType) -> str:
    return "string" if dtype == STRING else dtype.name


@functools.cache
def onnx_dtype(dtype: DType) -> ir.DataType:
    return ir.DataType.STRING if dtype == STRING else ir.DataType.from_numpy(dtype)


@functools.cache
def numpy_dtype(code: int) -> DType:
    return STRING if code == ir.DataType.STRING else np.dtype(ir.DataType(code).numpy())


class ShapeMismatchError(ValueError):
    """A value's shape is not one that its reader can take. A plugin that reads a graph may blame the file."""


@dataclass(frozen=True, init=False)
class TensorType:
    """`shape` is None where even the rank is unknown. `sequence` makes it an ONNX sequence of such tensors."""

    dtype: DType
    shape: Shape | None
    sparse: bool
    """Whether the framework would hold it as sparse. The graph holds it dense all the same."""
    sequence: bool

    def __init__(
        self,
        dtype: DTypeLike,
        shape: Iterable[SupportsInt | str | None] | None = None,
        sparse: bool = False,
        sequence: bool = False,
    ) -> None:
        dims = None if shape is None else tuple(map(_as_dim, shape))
        # The class is frozen, so plain assignment is barred.
        self.__dict__.update(dtype=as_dtype(dtype), shape=dims, sparse=sparse, sequence=sequence)

    def __str__(self) -> str:
        text = f"{dtype_name(self.dtype)}[{shape_text(self.shape)}]"
        if self.sparse:
            text = f"sparse {text}"
        if self.sequence:
            text = f"sequence of {text}"
        return text

    def admits(self, other: TensorType) -> bool:
        """Whether nothing known of `other` contradicts this type."""
        if self.dtype != other.dtype:
            return False
        if self.shape is None or other.shape is None:
            return True
        if len(self.shape) != len(other.shape):
            return False
        pairs = zip(self.shape, other.shape, strict=True)
        return all(a == b for a, b in pairs if isinstance(a, int) and isinstance(b, int))


def _as_dim(dim: SupportsInt | str | None) -> Dim:
    if dim is None or isinstance(dim, str):
        return dim
    return int(dim)


def refined(given: TensorType, shape: Shape | None) -> TensorType:
    """The type, with its gaps filled from another true shape of the same tensor."""
    if shape is None:
        return given
    if given.shape is not None:
        shape = tuple(_better_known(a, b) for a, b in zip(given.shape, shape, strict=True))
    return TensorType(given.dtype, shape, given.sparse, given.sequence)


def _better_known(first: Dim, second: Dim) -> Dim:
    """A size says more than a symbol, and a symbol more than nothing."""
    if first is None or (isinstance(first, str) and isinstance(second, int)):
        return second
    return first


def widened(given: TensorType, other: TensorType) -> TensorType:
    """What holds for a tensor that may be of either type."""
    shape = None
    if given.shape is not None and other.shape is not None and len(given.shape) == len(other.shape):
        shape = tuple(a if a == b else None for a, b in zip(given.shape, other.shape, strict=True))
    return TensorType(given.dtype, shape, given.sparse, given.sequence)


@dataclass(frozen=True)
class TableType:
    """Columns by name. A dtype is None until a sample or the column's first reader settles it."""

    names: tuple[str, ...]
    dtypes: tuple[DType | None, ...]
    sparse: bool = False

    def __str__(self) -> str:
        shown = []
        for name, dtype in zip(self.names[:_SHOWN_COLUMNS], self.dtypes, strict=False):
            shown.append(name if dtype is None else f"{name} {dtype_name(dtype)}")
        if len(self.names) > _SHOWN_COLUMNS:
            shown.append(f"and {len(self.names) - _SHOWN_COLUMNS} more")
        text = f"table({', '.join(shown)})"
        return f"sparse {text}" if self.sparse else text


def port_of(name: str, given: TensorType) -> Port:
    """An input or output as the report shows it."""
    return Port(name, dtype_name(given.dtype), None if given.shape is None else list(given.shape))


def type_of(value: ir.Value) -> TensorType:
    """The type of a value of the graph."""
    assert value.dtype is not None
    shape = None if value.shape is None else tuple(dim if isinstance(dim, int) else dim.value for dim in value.shape)
    return _tensor_type(value.dtype, shape, isinstance(value.type, ir.SequenceType))


@functools.lru_cache(1 << 12)
def _tensor_type(dtype: ir.DataType, shape: Shape | None, sequence: bool) -> TensorType:
    return TensorType(numpy_dtype(dtype), shape, sequence=sequence)


def set_type(value: ir.Value, given: TensorType) -> None:
    value.type, value.shape = _onnx_type(given)


@functools.lru_cache(1 << 12)
def _onnx_type(given: TensorType) -> tuple[ir.TypeProtocol, ir.Shape | None]:
    """Values share these, so they are replaced and never edited."""
    tensor = ir.TensorType(onnx_dtype(given.dtype))
    shape = None if given.shape is None else ir.Shape(given.shape, frozen=True)
    return ir.SequenceType(tensor) if given.sequence else tensor, shape
