"""SQL's values: their nulls, and the types that Spark widens them to."""

from __future__ import annotations

import decimal
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.columns import Column
from onnxhub.ir import STRING, Builder, Value
from onnxhub.ml import missing_string
from onnxhub_spark.columns import ASK, Field, scalar

_DIGITS = {1: 3, 2: 5, 4: 10, 8: 20}


@dataclass(frozen=True, eq=False)
class Term(Column):
    """A column `[N, 1]` or a constant, with what SQL knows of its type.

    Spark's arithmetic is not NumPy's, so compute with `FUNCTIONS` and not with the operators.
    """

    decimal: tuple[int, int] | None = None
    """A decimal's precision and scale. Its values are then the nearest float64."""
    untyped: bool = False
    """Whether it is the literal NULL."""

    @property
    def is_exact(self) -> bool:
        return self.decimal is not None or self.values.dtype.kind == "i"

    @property
    def digits(self) -> tuple[int, int]:
        """The precision and scale of a decimal, or of an integer beside one."""
        if self.decimal:
            return self.decimal
        if self.values.const is None:
            return _DIGITS[self.values.dtype.itemsize], 0
        return len(str(abs(self.values.const.item()))), 0

    @property
    def number(self) -> Value:
        if self.untyped:
            return self.values.astype(np.float64)
        if self.values.dtype.kind not in "if":
            raise UnsupportedError(
                f"a {'string' if self.values.dtype == STRING else self.values.dtype} is used as a number: {ASK}"
            )
        return self.values

    @property
    def double(self) -> Value:
        return self.number.astype(np.float64)

    @property
    def text(self) -> Value:
        if self.values.dtype != STRING:
            raise UnsupportedError(f"a {self.values.dtype} is used as a string: {ASK}")
        return self.values

    @property
    def truth(self) -> Value:
        """True, and not null."""
        if self.values.dtype.kind != "b":
            raise UnsupportedError(f"a condition is no boolean: {ASK}")
        return self.values if self.missing is None else self.values & ~self.missing

    @property
    def is_null(self) -> Value:
        return self.values.op.constant(False) if self.missing is None else self.missing

    @property
    def constant(self) -> Any:
        if self.values.const is None or self.missing is not None:
            raise UnsupportedError("an argument that must be a literal is not")
        return self.values.const.item()


def literal(op: Builder, text: str, *, is_string: bool) -> Term:
    if is_string:
        return Term(op.constant(np.array(text, STRING)))
    if text.isdecimal() and int(text) < 2**63:
        return Term(op.constant(int(text), np.int32 if int(text) < 2**31 else np.int64))
    x = op.constant(float(text), np.float64)
    if "e" in text.lower():
        return Term(x)
    scale = len(text.partition(".")[2])
    return Term(x, decimal=(max(len(decimal.Decimal(text).as_tuple().digits), scale), scale))


def half_up(op: Builder, x: Value, scale: int) -> Value:
    """Rounds the shortest decimal form of each float64, with halves away from zero."""
    power, size = 10.0 ** abs(scale), abs(x)
    up, down = (op.Mul, op.Div) if scale >= 0 else (op.Div, op.Mul)
    below = op.Floor(up(size, power))
    rounded = down(below + (size >= down(below + 0.5, power)).astype(np.float64), power)
    return op.Where(below < 2**52, op.Where(x < 0, 0 - rounded, rounded), x)


@dataclass(frozen=True)
class Context:
    op: Builder
    version: tuple[int, ...]

    @property
    def ansi(self) -> bool:
        """From Spark 4, a float beside an integer widens to a double."""
        return self.version >= (4, 0)

    def null(self) -> Term:
        return Term(self.op.constant(False), self.op.constant(True), untyped=True)

    def rows(self, x: Value) -> Value:
        """A constant repeated for each row."""
        if x.rank == 2:
            return x
        if not self.op.graph.inputs:
            raise UnsupportedError("the pipeline reads no column")
        return self.op.Expand(x, self.op.vector(self.op.size(self.op.inputs[0], 0), 1))

    def alike(self, terms: Sequence[Term]) -> list[Term]:
        """All in the one type that holds them."""
        if not (typed := [term for term in terms if not term.untyped]):
            return list(terms)
        dtypes, exact = {term.values.dtype for term in typed}, [term for term in typed if term.is_exact]
        digits = None
        if len(dtypes) > 1 and not all(dtype.kind in "if" for dtype in dtypes):
            raise UnsupportedError(f"strings, booleans and numbers are mixed: add a cast, or {ASK}")
        if any(term.decimal for term in typed):
            dtype = np.dtype(np.float64)
            if len(exact) == len(typed):
                scale = max(term.digits[1] for term in typed)
                digits = (max(term.digits[0] - term.digits[1] for term in typed) + scale, scale)
        elif exact and len(exact) < len(typed):
            dtype = np.result_type(np.float64 if self.ansi else np.float32, *(d for d in dtypes if d.kind == "f"))
        else:
            dtype = np.result_type(*dtypes)
        blank = self.op.constant(np.array("" if dtype == STRING else 0, dtype))
        return [Term(blank if t.untyped else t.values.astype(dtype), t.missing, decimal=digits) for t in terms]

    def field(self, term: Term) -> Field:
        x = self.rows(term.values)
        if term.missing is None:
            return scalar(x)
        null = self.rows(term.missing)
        if x.dtype.kind in "fO":
            x = self.op.Where(null, missing_string(self.op) if x.dtype == STRING else np.nan, x)
        return scalar(x, null)
