"""Python's arithmetic on one row's numbers. An integer is exact, or the file fails: it never wraps."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from onnxhub.columns import decimals
from onnxhub.columns.ufuncs import UFUNCS
from onnxhub.ir import Value
from onnxhub.trace.flow.conditions import ALWAYS, NEVER, Condition
from onnxhub.trace.flow.lanes import Lanes
from onnxhub.trace.flow.state import refuse, running
from onnxhub.trace.libraries.python.operands import raise_where, unsupported
from onnxhub.trace.values.cells import check_digits
from onnxhub.trace.values.merging import branch
from onnxhub.trace.values.scalars import LARGEST_INTEGER, Number, as_scalar, distinct, on_same_lanes, truth_value
from onnxhub.trace.values.symbolic import BINARY, COMPARISONS

_SAFE = 2**63 - 2**40
"""A float shows for certain that an integer below this has not wrapped. It leaves room for small steps."""
_TOO_LARGE = "an integer is past 2^63"
_BITWISE = ("and", "or", "xor")
_BOUNDS: dict[str, Callable[[object, object], Any]] = {
    "add": operator.add,
    "sub": operator.add,
    "mul": operator.mul,
    "floordiv": lambda a, b: a,
    "mod": lambda a, b: b,
    **dict.fromkeys(_BITWISE, lambda a, b: min(2 * max(a, b), LARGEST_INTEGER + 1)),
}
_MOST_FACTORS = 16


def is_number(x: object) -> bool:
    """Whether it is one row's number, or a constant one of Python's or NumPy's."""
    return isinstance(x, Number | int | float | np.integer | np.floating | np.bool_) and not isinstance(
        x, np.timedelta64
    )


def _as_number(x: Any) -> Number:
    """A constant as a scalar. A subclass, such as an IntEnum, counts as its number."""
    if isinstance(x, int) and abs(x) > LARGEST_INTEGER:
        refuse(f"the integer {x} is past 2^63, which is the most that a file holds")
    if not isinstance(x, Number | np.generic | bool):
        x = int(x) if isinstance(x, int) else float(x)
    found: Number = as_scalar(x)
    return found


def _as_comparable(x: object) -> Number:
    """An integer that no tensor holds can still be compared, as a float."""
    if isinstance(x, int) and abs(x) > LARGEST_INTEGER:
        x = float(x)
    return _as_number(x)


def _is_narrow(x: Number) -> bool:
    return x.value.dtype not in (np.int64, np.float64, np.bool_)


def _values(*numbers: Number, as_floats: bool = False) -> tuple[Lanes, list[Value]]:
    """Their tensors on the same lanes, all int64 or all float64."""
    lanes, values = on_same_lanes(*numbers)
    dtype = np.float64 if as_floats or any(x.is_float for x in numbers) else np.int64
    return lanes, [value.astype(dtype) for value in values]


def compare(name: str, a: Any, b: Any) -> object:
    """`<`, `==` and their kin, by their names in `operator`."""
    x, y = _as_comparable(a), _as_comparable(b)
    if _is_narrow(x) or _is_narrow(y):
        return COMPARISONS[name](a, b)
    if name in ("eq", "ne") and min(x.bound, y.bound) >= decimals.EXACT_INTEGERS:
        check_digits(x)
        check_digits(y)
    lanes, values = _values(x, y)
    holds = running().test(UFUNCS[COMPARISONS[name].__name__](running().op, *values), lanes)
    return truth_value(holds, is_numpy=x.is_numpy | y.is_numpy)


def arithmetic(name: str, a: object, b: object) -> Any:
    """A binary operator, by its name in `operator`. Types narrower than Python's follow NumPy."""
    x, y = _as_number(a), _as_number(b)
    is_numpy = x.is_numpy | y.is_numpy
    if name in ("lshift", "rshift"):
        return _shifted(name, x, b)
    if name == "matmul" or (name in _BITWISE and any(n.is_float and n.is_int is NEVER for n in (x, y))):
        unsupported(getattr(operator, f"__{name}__"), a, b)
    if _is_narrow(x) or _is_narrow(y):
        return BINARY[name](a, b)
    if x.is_bool and y.is_bool:
        if name in _BITWISE:
            return _logical(name, x, y, is_numpy)
        if is_numpy is not NEVER:
            return branch(is_numpy, lambda: BINARY[name](a, b), lambda: _computed(name, x, y, NEVER))
    if name == "pow":
        return _power(x, y, is_numpy)
    return _with_options(name, x, y, _computed(name, x, y, is_numpy))


def _with_options(name: str, x: Number, y: Number, result: object) -> object:
    """A count that branches have added up is still one of a few constants."""
    if name not in ("add", "sub", "mul") or x.options is None or y.options is None or not isinstance(result, Number):
        return result
    if len(x.options) * len(y.options) > 128:
        return result
    return replace(result, options=distinct([getattr(operator, name)(a, b) for a in x.options for b in y.options]))


def _logical(name: str, x: Number, y: Number, is_numpy: Condition) -> object:
    """`&`, `|` and `^` on two booleans, as conditions."""
    a, b = (running().test(n.value, n.lanes) for n in (x, y))
    holds = {"and": lambda: a & b, "or": lambda: a | b, "xor": lambda: (a & ~b) | (~a & b)}[name]()
    return truth_value(holds, is_numpy=is_numpy)


def _integers(x: Number) -> Condition:
    return ALWAYS if x.is_bool else x.is_int


def _computed(name: str, x: Number, y: Number, is_numpy: Condition) -> Number:
    """Python's numbers raise on a division by zero, and the file fails where an integer would wrap."""
    trace, op = running(), running().op
    if name in _BITWISE and (x.is_float or y.is_float):
        x, y = as_index(x), as_index(y)
    lanes, (a, b) = _values(x, y, as_floats=name == "truediv")
    if name in ("truediv", "floordiv", "mod") and is_numpy is not ALWAYS:
        raise_where(trace.test(op.Equal(b, 0), lanes) & ~is_numpy, ZeroDivisionError, "division by zero")
    if name in ("floordiv", "mod", "sub"):
        check_digits(x)
    function = UFUNCS[BINARY[name].__name__]
    value = function(op, a, b)
    if value.dtype.kind == "f":
        value = _with_pythons_zero(name, value, a, b)
    if name == "truediv":
        return Number(value, lanes, NEVER, is_numpy)
    bound = _BOUNDS[name](x.bound, y.bound)
    if value.dtype.kind != "f" and bound > LARGEST_INTEGER + 1:
        estimate = function(op, a.astype(np.float64), b.astype(np.float64))
        trace.fail_where(trace.test(abs(estimate) >= float(_SAFE), lanes) & ~is_numpy, _TOO_LARGE)
        if is_numpy is NEVER:
            bound = _SAFE
    return Number(value, lanes, _integers(x) & _integers(y), is_numpy, min(bound, LARGEST_INTEGER + 1))


def _with_pythons_zero(name: str, value: Value, a: Value, b: Value) -> Value:
    """The sign of a zero shows once the number is written."""
    if name == "mod":
        return abs(value) * value.op.Sign(b)
    if name == "floordiv":
        return value + a * 0.0 * value.op.Sign(b)
    # Runtimes drop the addition of a zero, which turns -0.0 into 0.0.
    adds_zero = name == "add" and any(
        x.const is not None and not x.const.any() and not np.signbit(x.const).any() for x in (a, b)
    )
    return 0.0 - (0.0 - value) if adds_zero else value


def _shifted(name: str, x: Number, places: Any) -> object:
    """`<<` and `>>`, as a product or a quotient."""
    if isinstance(places, Number) or x.is_float:
        refuse("a shift can be traced for an integer, by a constant number of places")
    return arithmetic("mul" if name == "lshift" else "floordiv", x, 2**places)


def _power(x: Number, y: Number, is_numpy: Condition) -> object:
    """`**`. A small constant power of an integer is a product, and so is exact."""
    trace, op = running(), running().op
    exponent = None if y.value.const is None else y.value.const.item()
    if not x.is_float and isinstance(exponent, int) and 0 <= exponent <= _MOST_FACTORS:
        return functools.reduce(
            lambda product, _: _computed("mul", product, x, is_numpy), range(exponent), as_scalar(1)
        )
    lanes, (a, b) = _values(x, y, as_floats=True)
    value, is_python = UFUNCS["power"](op, a, b), ~is_numpy
    raise_where(is_python & trace.test(b < 0, lanes) & trace.test(op.Equal(a, 0), lanes), ZeroDivisionError, "0 ** -1")
    is_complex = trace.test(op.Floor(b) < b, lanes) & trace.test((a < 0) & (a > -np.inf), lanes)
    trace.fail_where(is_python & is_complex, "a power is a complex number")
    is_int = _integers(x) & _integers(y) & trace.test(b >= 0, lanes)
    overflows = trace.test(op.Equal(abs(value), np.inf) & (abs(a) < np.inf) & (abs(b) < np.inf), lanes)
    trace.fail_where(is_int & overflows, _TOO_LARGE)
    raise_where(is_python & overflows, OverflowError, "a power is too large")
    return Number(value, lanes, is_int, is_numpy)


def unary(name: str, x: Number) -> object:
    """`-`, `+`, `~` and `abs`."""
    if _is_narrow(x) or (x.is_bool and x.is_numpy is ALWAYS):
        return getattr(np, {"neg": "negative", "pos": "positive"}.get(name, name))(x)
    if name == "invert" and x.is_bool and x.is_numpy is not NEVER:
        return branch(x.is_numpy, lambda: np.invert(x), lambda: arithmetic("sub", -1, replace(x, is_numpy=NEVER)))
    if name == "invert":
        return arithmetic("sub", -1, as_index(x))
    lanes, (value,) = _values(x)
    if name != "pos":
        value = getattr(operator, name)(value)
    return Number(value, lanes, _integers(x), x.is_numpy, x.bound)


def as_index(x: Number) -> Number:
    """`operator.index`: the number as an int64. A float raises."""
    if x.is_float:
        raise_where(~x.is_int, TypeError, "a float cannot stand for an integer")
        check_digits(x)
    options = None if x.is_float else x.options
    return Number(x.value.astype(np.int64), x.lanes, ALWAYS, NEVER, x.bound, options=options)


def whole(x: Number, rounding: str = "trunc") -> Number:
    """`int(x)`, or by another of NumPy's roundings."""
    if not x.is_float:
        return replace(as_index(x), options=x.options and tuple(map(int, x.options)))
    trace, op, value = running(), x.value.op, x.value.astype(np.float64)
    raise_where(trace.test(op.IsNaN(value), x.lanes), ValueError, "NaN cannot become an integer")
    is_large = trace.test(abs(value) >= float(_SAFE), x.lanes)
    if trace.has_handler:
        raise_where(trace.test(op.Equal(abs(value), np.inf), x.lanes), OverflowError, "infinity is no integer")
    trace.fail_where(is_large, "a number is infinite or past 2^63, and cannot become an integer")
    check_digits(x)
    trace.doubt_rounding(value, x.lanes, at=0.5 if rounding == "rint" else 0)
    if rounding != "trunc":
        value = UFUNCS[rounding](op, value)
    return Number(value.astype(np.int64), x.lanes, ALWAYS, NEVER, _SAFE)


def as_float(x: Number) -> Number:
    """`float(x)`."""
    return Number(x.value.astype(np.float64), x.lanes)


def rounded(x: Number, digits: Number | int) -> object:
    """`round(x, digits)`. NumPy scales, rounds and scales back, which differs from Python beside a tie."""
    if digits is None:
        return whole(x, "rint")
    if isinstance(digits, Number) or abs(digits) > decimals.MOST_DECIMALS:
        refuse(f"round can be traced with a constant number of digits, up to {decimals.MOST_DECIMALS}")
    if not x.is_float:
        if digits >= 0:
            return unary("pos", x)
        return _rounded_integer(x, 10**-digits)

    def as_python() -> Number:
        running().doubt_rounding(x.value * 10.0**digits, x.lanes)
        return replace(x, value=decimals.rounded(x.value, digits), options=None, bound=2 * x.bound)

    def as_numpy() -> object:
        rounded: Any = np.round(x, digits)
        return replace(rounded, is_int=x.is_int)

    return branch(x.is_numpy, as_numpy, as_python)


def _rounded_integer(x: Number, unit: int) -> object:
    """To a multiple of the unit. A tie goes to the even one."""
    steps, rest = arithmetic("floordiv", x, unit), arithmetic("mod", x, unit)
    doubled = arithmetic("add", arithmetic("mul", rest, 2), arithmetic("mod", steps, 2))
    return arithmetic("mul", arithmetic("add", steps, compare("gt", doubled, unit)), unit)
