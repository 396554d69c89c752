"""`pl.col` and its kin. An expression takes a symbolic frame to a symbolic Series, whose gaps are nulls."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxhub.ir import STRING
from onnxhub.trace.flow.state import refuse
from onnxhub.trace.libraries.numpy.elementwise import where
from onnxhub.trace.libraries.numpy.functions import full
from onnxhub.trace.libraries.pandas.frames import Frame, data_frame
from onnxhub.trace.libraries.pandas.series import Series
from onnxhub.trace.libraries.pandas.times import to_datetime
from onnxhub.trace.rules import rule
from onnxhub.trace.values.symbolic import ACROSS_ROWS, BINARY, COMPARISONS, Rows, Symbolic, mixes_rows

Methods = dict[str, Callable[..., Any]]


def _cast(x: Series, dtype: object) -> object:
    """Polars cuts a float's fraction off, where pandas raises."""
    name = str(dtype)
    if name.startswith(("Int", "UInt")) and x.values.dtype != STRING:
        return np.trunc(x * 1.0).astype("Int64")
    if name not in ("Float64", "Float32", "String", "Int64", "Int32"):
        refuse(f"a cast to {name} cannot be traced")
    return x.astype({"Float32": "float32", "String": "string"}.get(name, name))


def _null_where_null(x: Series, result: Series) -> object:
    return result.astype("boolean").mask(x.isna()).astype("boolean")


METHODS: Methods = {
    **{name: getattr(np, name) for name in ("abs", "exp", "sqrt", "log1p", "log10", "sin", "cos", "floor", "ceil")},
    "log": lambda x, base=np.e: np.log(x) / np.log(base),
    "pow": operator.pow,
    "round": np.round,
    "clip": lambda x, lower_bound=None, upper_bound=None: x.clip(lower_bound, upper_bound),
    "cast": _cast,
    "fill_null": lambda x, value: x.fillna(value),
    "is_null": lambda x: x.isna(),
    "is_not_null": lambda x: x.notna(),
    "is_in": lambda x, other: _null_where_null(x, x.isin(other)),
    "is_between": lambda x, lower_bound, upper_bound: (x >= lower_bound) & (x <= upper_bound),
    "not_": operator.invert,
    "replace": lambda x, mapping: x.replace(mapping),
    "replace_strict": lambda x, mapping, *, default: x.map(mapping).fillna(default),
}
STRING_METHODS: Methods = {
    "to_lowercase": lambda x: x.astype(object).str.lower(),
    "to_uppercase": lambda x: x.astype(object).str.upper(),
    "len_chars": lambda x: x.str.len().astype("Int64"),
    "strip_chars": lambda x, characters=None: x.str.strip(characters),
    "starts_with": lambda x, prefix: x.str.startswith(prefix),
    "ends_with": lambda x, suffix: x.str.endswith(suffix),
    "contains": lambda x, pattern, literal=False: x.str.contains(pattern, regex=not literal),
    "count_matches": lambda x, pattern: x.str.count(pattern).astype("Int64"),
    "extract": lambda x, pattern, group_index=1: x.str.extract(pattern)[group_index - 1],
    "replace": lambda x, pattern, value, literal=False: x.str.replace(pattern, value, n=1, regex=not literal),
    "replace_all": lambda x, pattern, value, literal=False: x.str.replace(pattern, value, regex=not literal),
    "slice": lambda x, offset, length=None: x.str[offset:].str[:length],
    "to_datetime": lambda x, format: to_datetime(x, format=format),
}
TIME_METHODS: Methods = {
    **{name: operator.attrgetter(f"dt.{name}") for name in ("year", "quarter", "month", "day", "hour", "minute")},
    "weekday": lambda x: x.dt.weekday + 1,
    "ordinal_day": lambda x: x.dt.dayofyear,
}


def evaluated(x: object, frame: Frame) -> object:
    """An expression's column, with the nullable type that makes nulls spread as in Polars. A constant stays."""
    if not isinstance(x, Expression):
        return x
    result = x.compute(frame)
    if not isinstance(result, Series):
        return result
    values = result.values
    values.read()
    storage = {"O": "string", "f": "Float64"}.get(values.dtype.kind)
    if storage and not values.is_nullable:
        return result.changed(values.typed(storage=storage))
    return result


def as_series(x: object, frame: Frame) -> Series:
    """Where a column is due, a string names one."""
    result = evaluated(column(x) if isinstance(x, str) else x, frame)
    if isinstance(result, Series):
        return result
    return Series(full(Rows(frame), result))


def flattened(items: Any) -> list[Any]:
    """Polars takes its expressions one by one, or in lists."""
    parts = []
    for item in items:
        if isinstance(item, list | tuple):
            parts += flattened(item)
        else:
            parts.append(item)
    return parts


@dataclass(frozen=True, eq=False, repr=False)
class Expression(Symbolic):
    stands_for = "polars.Expr"

    compute: Callable[[Frame], object]
    label: str
    methods: Methods | None = None
    """Those of the namespace that has been asked for, if any."""

    def attribute(self, name: str) -> Any:
        return self.alias if name == "alias" else self.__getattr__(name)

    def alias(self, name: str) -> Expression:
        return Expression(self.compute, name)

    def call(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Expression:
        """The expression that applies a function of Series to this one and to the arguments."""

        def compute(frame: Frame) -> object:
            return function(evaluated(self, frame), *(evaluated(x, frame) for x in arguments), **options)

        return Expression(compute, self.label)

    def __getattr__(self, name: str) -> Any:
        if name in ("str", "dt"):
            return Expression(self.compute, self.label, {"str": STRING_METHODS, "dt": TIME_METHODS}[name])
        if name in (self.methods or METHODS):
            return functools.partial(self.call, (self.methods or METHODS)[name])
        if name.startswith("__"):
            raise AttributeError(name)
        if name in ACROSS_ROWS or name in ("over", "forward_fill", "backward_fill", "cum_sum", "n_unique"):
            mixes_rows(name)
        return refuse(f"Polars' {name} cannot be traced")


@dataclass(frozen=True, eq=False, repr=False)
class When(Symbolic):
    """`pl.when(...).then(...)`, so far."""

    stands_for = "polars.expression"

    parts: tuple[Any, ...]
    """Conditions and results in turn."""

    def then(self, part: object) -> When:
        return When((*self.parts, part))

    when = then

    def otherwise(self, last: object) -> Expression:
        def compute(frame: Frame) -> Series:
            result = as_series(last, frame).values if last is not None else np.nan
            for condition, chosen in reversed(list(zip(self.parts[::2], self.parts[1::2], strict=True))):
                result = where(as_series(condition, frame), as_series(chosen, frame), result)
            return Series(result)  # type: ignore[arg-type]

        return Expression(compute, getattr(self.parts[1], "label", "literal"))

    def alias(self, name: str) -> Expression:
        return self.otherwise(None).alias(name)


def column(name: str) -> Expression:
    """`pl.col`."""
    if not isinstance(name, str) or name.startswith("^") or name == "*":
        refuse("pl.col can be traced with the name of one column")
    return Expression(lambda frame: frame[name], name)


def _horizontal(reduction: str, *columns: object) -> Expression:
    """`pl.sum_horizontal` and its kin."""
    parts = flattened(columns)

    def compute(frame: Frame) -> object:
        side_by_side = data_frame({place: as_series(x, frame) for place, x in enumerate(parts)})
        return getattr(side_by_side, reduction)(axis=1)

    return Expression(compute, getattr(parts[0], "label", parts[0]))


POLARS_FUNCTIONS: Methods = {
    "col": column,
    "lit": lambda value: Expression(lambda frame: value, "literal"),
    "when": lambda condition: When((condition,)),
    **{f"{name}_horizontal": functools.partial(_horizontal, name) for name in ("sum", "mean", "max", "min")},
}


for _name, _function in POLARS_FUNCTIONS.items():
    rule(f"polars.{_name}", always=True)(_function)


def _add_operators() -> None:
    for name in (*BINARY, *COMPARISONS):
        function = getattr(operator, f"__{name}__")
        setattr(Expression, f"__{name}__", lambda x, other, f=function: x.call(f, other))
        setattr(Expression, f"__r{name}__", lambda x, other, f=function: x.call(lambda a, b: f(b, a), other))
    for name in ("neg", "invert"):
        setattr(Expression, f"__{name}__", functools.partialmethod(Expression.call, getattr(operator, name)))


_add_operators()
