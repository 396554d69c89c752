"""A fitted formula, whichever engine made it, and the linear predictor that it gives for raw columns."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Array, Builder, Table, Value
from onnxhub.ml import encode_categories, linear
from onnxhub_statsmodels.formulas.expressions import Expression, as_floats
from onnxhub_statsmodels.formulas.transforms import row_products, width_of

_HINTS = 20


@dataclass(frozen=True, eq=False)
class Factor:
    expression: Expression
    levels: Sequence[object] | None = None
    """None if it is numeric."""


@dataclass(frozen=True)
class Use:
    """A factor within one block."""

    factor: Factor
    contrast: Array | None = None
    """For a categorical factor: `[levels, columns]`."""
    first_column: int = 0
    """For a numeric one. A basis that spans the intercept may lose its first column."""


@dataclass(frozen=True)
class Block:
    """Neighbouring columns of the design matrix: all products of its factors' columns, the first changing fastest."""

    uses: Sequence[Use]
    scale: float = 1.0


@dataclass(frozen=True)
class Design:
    engine: str
    spec: object
    """The engine's own description."""
    blocks: Sequence[Block]
    frame: Any
    """The training rows. They tell the columns' types, and what verification should try. None goes into the file."""

    @property
    def factors(self) -> list[Factor]:
        return list(dict.fromkeys(use.factor for block in self.blocks for use in block.uses))

    @property
    def columns(self) -> list[str]:
        """Those that the formula reads, in the training frame's order."""
        read = {name for factor in self.factors for name in factor.expression.reads()}
        return [name for name in self.frame.columns if name in read]


def linear_predictor(op: Builder, design: Design, x: Table, weights: Array) -> Value:
    """The design matrix times `weights`, with NaN for a row that has a gap. No one-hot column is built."""
    _settle_types(design, x)
    values = {factor: _value(op, design, factor, x) for factor in design.factors}
    if not values:
        raise UnsupportedError("its formula reads no column")
    bias = np.zeros(weights.shape[1])
    numeric: list[tuple[Value, Array]] = []
    terms = []
    start = 0
    for block in design.blocks:
        # Reversed, so that the last factor changes fastest, as in NumPy's order.
        uses = block.uses[::-1]
        numbers = {
            use.factor: values[use.factor][:, use.first_column or None :] for use in uses if use.contrast is None
        }
        shape = [width_of(numbers[use.factor]) if use.contrast is None else use.contrast.shape[1] for use in uses]
        own = weights[start : start + math.prod(shape)] * block.scale
        start += math.prod(shape)
        if start > len(weights):
            break
        if not uses:
            bias += own[0]
        elif len(numbers) == len(uses):
            numeric.append((row_products(list(numbers.values())).astype(np.float64), own))
        else:
            terms.append(_with_levels(op, uses, values, list(numbers.values()), own.reshape(*shape, len(bias))))
    if start != len(weights):
        raise UnsupportedError(f"its formula does not give the {len(weights)} columns that it has parameters for")
    if not numeric:
        return op.Sum(*terms) + bias
    matrix = op.Concat(*(columns for columns, _ in numeric), axis=1)
    return op.Sum(linear(op, matrix, np.vstack([own for _, own in numeric]), bias), *terms)


def _settle_types(design: Design, x: Table) -> None:
    """The training frame tells what the sample does not. Integers become floats, unless a factor could tell."""
    exact = {
        name for factor in design.factors if not factor.expression.is_arithmetic for name in factor.expression.reads()
    }
    for name in design.columns:
        if name not in (x.names or ()):
            raise UnsupportedError(f"its formula reads the column {name!r}, which the data lacks")
        column = x.subset([name])
        if name not in exact:
            column.allow_gaps()
        if column.dtypes == [None]:
            column.column(0, _input_dtype(design.frame[name].dtype, keeps_integers=name in exact))
        _hint_training_values(column, design.frame[name])


def _hint_training_values(column: Table, trained_on: Any) -> None:
    """Verification cannot tell which raw values an expression turns into a known level."""
    (dtype,), values = column.dtypes, np.asarray(trained_on.dropna().unique()[:_HINTS])
    if dtype == STRING or (dtype is not None and dtype.kind in "iuf" and values.dtype.kind in "iuf"):
        column.op.hint(column.column(0), values)


def _input_dtype(dtype: Any, *, keeps_integers: bool) -> Any:
    if (categories := getattr(dtype, "categories", None)) is not None:
        dtype = categories.dtype
    if dtype.kind in "iu" and keeps_integers:
        return np.int64
    return {"b": bool, "M": "datetime64[us]", "O": STRING, "U": STRING}.get(dtype.kind, np.float64)


def _value(op: Builder, design: Design, factor: Factor, x: Table) -> Value:
    """A numeric factor's columns, or a categorical one's codes, `[N]`.

    After the levels' codes come one for an unknown level, which formulaic codes as zeros, and one for a gap.
    """
    table = factor.expression.evaluate(x)
    if factor.levels is None:
        # patsy multiplies factors in float64, and formulaic in their own types.
        return as_floats(table) if design.engine == "formulaic" else table.matrix(np.float64)
    count = len(factor.levels)
    # The tracer spells the intervals of pd.cut as pandas prints them.
    levels = [str(level) if isinstance(level, pd.Interval) else level for level in factor.levels]
    keys, codes = np.array([*levels, None], object), [*range(count), count + 1]
    if isinstance(levels[0], pd.Timestamp | np.datetime64):
        keys = keys.astype("datetime64[us]")
    unknown = count if design.engine == "formulaic" else None
    named = table.replace(names=table.names or [factor.expression.text])
    return op.Squeeze(encode_categories(op, named, 0, keys, codes, unknown), [1])


def _with_levels(
    op: Builder, uses: Sequence[Use], values: Mapping[Factor, Value], numbers: Sequence[Value], weights: Array
) -> Value:
    """A block with categorical factors: their levels pick a row of weights for its numeric columns."""
    axes = [axis for axis, use in enumerate(uses) if use.contrast is not None]
    contrasts = [use.contrast for use in uses if use.contrast is not None]
    weights = np.moveaxis(weights, axes, range(len(axes)))
    width = math.prod(weights.shape[len(axes) : -1])
    weights = weights.reshape(*weights.shape[: len(axes)], width, weights.shape[-1])
    code = values[uses[axes[0]].factor]
    for axis, contrast in zip(axes[1:], contrasts[1:], strict=True):
        code = code * (len(contrast) + 2) + values[uses[axis].factor]

    by_level = _by_level(contrasts, weights)
    if not numbers:
        return op.Gather(by_level[:, 0], code)
    # In the design matrix, an infinity times a zero is NaN, and so is the sum of infinities of both signs.
    signs = _by_level([np.sign(contrast) for contrast in contrasts], np.sign(weights))
    for_infinity = np.where(np.abs(signs) == math.prod(weights.shape[: len(axes)]), signs, np.nan)
    columns = row_products(numbers).astype(np.float64)[:, :, None]
    factors = op.Where(abs(columns) < np.inf, op.Gather(by_level, code), op.Gather(for_infinity, code))
    return op.ReduceSum(columns * factors, [1], keepdims=0)


def _by_level(contrasts: Sequence[Array], weights: Array) -> Array:
    """From weights with an axis for each contrast's columns, to those with one axis for the combinations of codes."""
    for axis, contrast in enumerate(contrasts):
        coded = np.tensordot(contrast, weights, (1, axis))
        coded = np.concatenate([coded, coded[:1] * 0, np.full_like(coded[:1], np.nan)])
        weights = np.moveaxis(coded, 0, axis)
    return weights.reshape(-1, *weights.shape[-2:])
