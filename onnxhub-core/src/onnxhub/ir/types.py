"""The types of variables and values: tensors, and tables of named columns."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import onnx_ir as ir

from onnxhub.report import Port

Array: TypeAlias = npt.NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Dim: TypeAlias = int | str | None
"""A size, a symbol that stands for one size throughout the graph, or unknown."""
Shape: TypeAlias = tuple[Dim, ...]

STRING: DType = np.dtype(object)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
INT64: DType = np.dtype(np.int64)
BOOL: DType = np.dtype(np.bool_)


def as_dtype(dtype: Any) -> DType:
    """Takes what NumPy takes, and "string". All strings are the object dtype."""
    found: DType = STRING if isinstance(dtype, str) and dtype == "string" else np.dtype(dtype)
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


@dataclass(frozen=True, init=False)
class TensorType:
    """`shape` is None where even the rank is unknown. `sequence` makes it an ONNX sequence of such tensors."""

    dtype: DType
    shape: Shape | None
    sparse: bool
    """Whether the framework would hold it as sparse. The graph holds it dense all the same."""
    sequence: bool

    def __init__(self, dtype: Any, shape: Any = None, sparse: bool = False, sequence: bool = False) -> None:
        dims = None if shape is None else tuple(d if d is None or isinstance(d, str) else int(d) for d in shape)
        self.__dict__.update(dtype=as_dtype(dtype), shape=dims, sparse=sparse, sequence=sequence)

    def __str__(self) -> str:
        dims = "..." if self.shape is None else ",".join("?" if dim is None else str(dim) for dim in self.shape)
        text = f"{'sparse ' * self.sparse}{dtype_name(self.dtype)}[{dims}]"
        return f"sequence of {text}" if self.sequence else text

    def admits(self, other: TensorType) -> bool:
        """Whether nothing known of `other` contradicts this type."""
        if self.dtype != other.dtype or self.shape is None or other.shape is None:
            return self.dtype == other.dtype
        return len(self.shape) == len(other.shape) and all(
            a == b for a, b in zip(self.shape, other.shape, strict=True) if isinstance(a, int) and isinstance(b, int)
        )


def refined(given: TensorType, shape: Shape | None) -> TensorType:
    """The type, with its gaps filled from another true shape of the same tensor."""
    if given.shape is not None and shape is not None:
        pairs = zip(given.shape, shape, strict=True)
        shape = tuple(b if a is None or (isinstance(b, int) and isinstance(a, str)) else a for a, b in pairs)
    return TensorType(given.dtype, given.shape if shape is None else shape, given.sparse, given.sequence)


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
        pairs = zip(self.names[:6], self.dtypes, strict=False)
        shown = [name if dtype is None else f"{name} {dtype_name(dtype)}" for name, dtype in pairs]
        rest = [f"and {len(self.names) - 6} more"] if len(self.names) > 6 else []
        return f"{'sparse ' * self.sparse}table({', '.join(shown + rest)})"


def port_of(name: str, given: TensorType) -> Port:
    return Port(name, dtype_name(given.dtype), None if given.shape is None else list(given.shape))


def type_of(value: ir.Value) -> TensorType:
    assert value.dtype is not None
    shape = None if value.shape is None else [dim if isinstance(dim, int) else dim.value for dim in value.shape]
    return TensorType(numpy_dtype(value.dtype), shape, sequence=isinstance(value.type, ir.SequenceType))


def set_type(value: ir.Value, given: TensorType) -> None:
    value.type, value.shape = _onnx_type(given)


@functools.lru_cache(1 << 12)
def _onnx_type(given: TensorType) -> tuple[ir.TypeProtocol, ir.Shape | None]:
    """Values share these, so they are replaced and never edited."""
    tensor = ir.TensorType(onnx_dtype(given.dtype))
    shape = None if given.shape is None else ir.Shape(given.shape, frozen=True)
    return ir.SequenceType(tensor) if given.sequence else tensor, shape
