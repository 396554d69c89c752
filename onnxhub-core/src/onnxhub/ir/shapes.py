"""Calls an operator's shape calculator, and holds the converter's results to what it states."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from onnxhub.errors import UnsupportedError
from onnxhub.ir.tables import Sparse, Table
from onnxhub.ir.topology import Operator
from onnxhub.ir.types import TableType, TensorType
from onnxhub.ir.values import Value

VariableType: TypeAlias = TensorType | TableType
Stated: TypeAlias = VariableType | Mapping[str, VariableType | None] | None
"""What a calculator says of one output: its type, an estimator's type for each method, or nothing."""


def calculate_shapes(operator: Operator, input_types: Sequence[VariableType | None]) -> list[Stated]:
    """What is stated of each output."""
    assert operator.calculate is not None
    stated = operator.calculate(operator.source, *input_types)
    if stated is None:
        return [None] * len(operator.outputs)
    types = list(stated) if isinstance(stated, list | tuple) else [stated]
    if len(types) != len(operator.outputs):
        raise UnsupportedError(
            f"its shape calculator states {len(types)} outputs where {len(operator.outputs)} were parsed"
        )
    return types


def type_of_result(result: object) -> VariableType | None:
    """The type of what a converter has returned, if it has one."""
    found = getattr(result, "type", None)
    return found if isinstance(found, TensorType | TableType) else None


def check_result(result: object, stated: VariableType | None) -> None:
    """Raises unless the result has the stated type. A Value gains the dims that were stated."""
    if stated is None:
        return
    if isinstance(result, Sparse):
        result = Table.of(result)
    actual = type_of_result(result)
    if isinstance(stated, TensorType) and isinstance(result, Table) and isinstance(actual, TableType):
        actual = TensorType(result.dtype, ("N", len(actual.names)))
    if actual is None or not _admits(stated, actual):
        raise UnsupportedError(f"it gave {actual}, but its shape calculator states {stated}")
    if isinstance(result, Value) and isinstance(stated, TensorType):
        result.refine(stated.shape)


def width_of(given: VariableType | None) -> int | None:
    """The number of columns of a table, a matrix or a vector, if it is known."""
    if isinstance(given, TableType):
        return len(given.names)
    if given is None or given.shape is None or len(given.shape) not in (1, 2):
        return None
    if len(given.shape) == 1:
        return 1
    return given.shape[1] if isinstance(given.shape[1], int) else None


def _admits(stated: VariableType, actual: VariableType) -> bool:
    if isinstance(stated, TensorType):
        return isinstance(actual, TensorType) and stated.admits(actual)
    if isinstance(actual, TableType):
        dtypes = actual.dtypes
    elif isinstance(width := width_of(actual), int):
        dtypes = (actual.dtype,) * width
    else:
        return True
    if len(dtypes) != len(stated.dtypes):
        return False
    return all(a is None or b is None or a == b for a, b in zip(stated.dtypes, dtypes, strict=True))
