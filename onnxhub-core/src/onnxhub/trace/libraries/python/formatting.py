"""f-strings, `format`, `%` and `str`. What cannot be written gives an unknown value, which may still be logged."""

from __future__ import annotations

import _string  # type: ignore[import-not-found]
import functools
import itertools
import operator
import re
import string
from collections.abc import Callable
from typing import Any

import numpy as np

from onnxhub.columns import decimals
from onnxhub.errors import UnsupportedError
from onnxhub.ir import Value
from onnxhub.ml.text import strings
from onnxhub.trace.flow.conditions import ALWAYS, NEVER
from onnxhub.trace.flow.state import refuse, running, throw
from onnxhub.trace.interpreter.arguments import holds_symbolic
from onnxhub.trace.interpreter.attributes import of_class, users_method
from onnxhub.trace.interpreter.calls import call, for_each_option, on_constants, truth
from onnxhub.trace.libraries.python import numbers, texts, times
from onnxhub.trace.libraries.python.operands import reading
from onnxhub.trace.rules import rule
from onnxhub.trace.values.choices import select
from onnxhub.trace.values.containers import parts_of
from onnxhub.trace.values.lists import pick
from onnxhub.trace.values.merging import branch
from onnxhub.trace.values.scalars import Bytes, Moment, Number, Text
from onnxhub.trace.values.unknown import Unknown, unknown

_SPEC = re.compile(
    r"(?:(?P<fill>.)?(?P<align>[<>=^]))?(?P<sign>[-+ ])?(?P<zero>0)?(?P<width>\d+)?(?P<separator>[,_])?"
    r"(?:\.(?P<digits>\d+))?(?P<kind>[sdf%])?",
    re.DOTALL,
)
_FIELD = re.compile(r"%(?:\((?P<key>[^)]*)\))?(?P<flags>[-+ 0#]*)(?P<size>\d*(?:\.\d+)?)(?P<kind>.)", re.DOTALL)
_CONVERSIONS: dict[str | None, Callable[[object], object]] = {"s": str, "r": repr, "a": ascii}
_MOST_TABULATED = 32


def _or_unknown(x: object, write: Callable[[object], object], natively: Callable[[object], object]) -> object:
    """Writes a value: each of a few options natively, or any with `write`. A refusal there gives an unknown."""
    if isinstance(x, Number | Moment) and x.options is not None and len(x.options) <= _MOST_TABULATED:
        return for_each_option(x, natively)
    try:
        return write(x)
    except UnsupportedError as error:
        return unknown(str(error))


@rule("builtins.format", raw=True, always=True)
@reading(2)
def formatted(x: Any, spec: Any = "") -> object:
    if (method := users_method(x, "__format__")) is not None:
        return call(method, x, spec)
    if isinstance(spec, Text):
        if spec.options is None:
            return unknown("a format that depends on the data cannot be traced")
        return for_each_option(spec, functools.partial(formatted, x))
    is_ours = holds_symbolic(x) or isinstance(x, BaseException)
    if not spec and (is_ours or users_method(x, "__str__") or users_method(x, "__repr__")):
        return as_string(x)
    if not holds_symbolic(x):
        return on_constants(format, (x, spec), {})
    return _or_unknown(x, functools.partial(_by_spec, spec=spec), lambda one: on_constants(format, (one, spec), {}))


@rule("builtins.str", raw=True, always=True)
@reading()
def as_string(x: object = "", *encoding: object) -> object:
    if encoding:
        return call(call(getattr, x, "decode"), *encoding)
    if (method := users_method(x, "__str__")) is not None:
        return call(method, x)
    if isinstance(x, BaseException) and (holds_symbolic(x) or hide_error_texts in running().shared):
        return _error_text(x)
    if of_class(type(x), "__str__") is object.__str__ and users_method(x, "__repr__"):
        return _representation(x)
    if not holds_symbolic(x):
        return on_constants(str, (x,), {})
    return _or_unknown(x, _plain, str)


def hide_error_texts() -> None:
    """From now on the text of any exception is unknown, so that an answer which holds one can be told from others."""
    running().shared[hide_error_texts] = True


def _error_text(error: BaseException) -> object:
    """`str(error)`, which is known only if the code has given the text itself."""
    is_plain = len(error.args) == 1 and not isinstance(error, KeyError) and hide_error_texts not in running().shared
    if is_plain:
        return as_string(error.args[0])
    outline = ", ".join(map(texts.outline_of, error.args)) or type(error).__name__
    return Unknown("it reads an exception's message: give a text of your own", running().place, outline, True)


@rule("builtins.repr", "builtins.ascii", raw=True)
@reading()
def _representation(x: object) -> object:
    if isinstance(x, BaseException) and hide_error_texts in running().shared:
        return _error_text(x)
    if (method := users_method(x, "__repr__")) is not None:
        return call(method, x)
    if isinstance(x, Number) and x.is_numpy is NEVER:
        return as_string(x)
    return unknown("repr() of its data cannot be traced: write the parts with an f-string")


def _plain(x: object) -> object:
    """`str(x)`, for one row's value."""
    if isinstance(x, Text) and not isinstance(x, Bytes):
        return x
    if isinstance(x, Moment):
        return times.as_string(x)
    if isinstance(x, Number):
        if x.is_bool:
            return select(truth(x), "True", "False")
        return _by_spec(x, "")
    refuse(
        "it writes a list, an array or an object that holds data as a text: join the items, or give them as they are"
    )


def _by_spec(x: object, spec: str) -> object:
    """`format(x, spec)`, for one row's value."""
    if isinstance(x, Moment):
        return times.formatted(x, spec)
    found = _SPEC.fullmatch(spec)
    if found is None or not isinstance(x, Number | Text):
        refuse(f"the format {spec!r} cannot be traced: use d, f or %, with a width, a sign or a separator")
    if isinstance(x, Text):
        _check_on(x.example, spec)
        cut = x if found["digits"] is None else texts.item(x, slice(int(found["digits"])))
        return _aligned("", cut, found, "<")
    if found["kind"] in ("f", "%"):
        return _float(numbers.as_float(x), found)
    is_int = ALWAYS if x.is_bool else x.is_int
    return branch(is_int, lambda: _integer(numbers.as_index(x), found), lambda: _float(x, found))


def _check_on(example: object, spec: str) -> None:
    """Raises as Python does for a format that does not fit the class."""
    try:
        format(example, spec)
    except ValueError as error:
        throw(error)


def _integer(x: Number, spec: re.Match[str]) -> object:
    _check_on(1, spec[0])
    if not spec[0].strip("d"):
        return Text(x.value.astype(object), x.lanes)
    return _signed(x, decimals.grouped(abs(x.vector), spec["separator"] or ""), spec)


def _float(x: Number, spec: re.Match[str]) -> object:
    """With fixed decimals, or with as few digits as `repr` writes."""
    _check_on(1.0, spec[0])
    trace, size, digits = running(), abs(x.vector), int(spec["digits"] or 6)
    if spec["kind"] and digits <= decimals.MOST_DECIMALS:
        if spec["kind"] == "%":
            size = size * 100
        trace.doubt_rounding(size * 10.0**digits, x.lanes)
        written = decimals.fixed(size, digits, spec["separator"] or "")
    elif not spec["digits"] and not spec["separator"] and size.dtype == np.float64:
        written = decimals.shortest(size)
    else:
        refuse(f"a {size.dtype} cannot be written with the format {spec[0]!r}: give a number of decimals, as in .2f")
    message = "a number is too large or too small to be written as a text"
    trace.fail_where(trace.test(~written.fits, x.lanes), message, only_for=written.digits)
    if spec["kind"] == "%":
        return _signed(x, written.texts + "%", spec)
    return _signed(x, written.texts, spec)


def _signed(x: Number, digits: Value, spec: re.Match[str]) -> object:
    """The digits of the number's size, with its sign and its padding."""
    is_negative = running().test(decimals.is_negative(x.value), x.lanes)
    sign = select(is_negative, "-", (spec["sign"] or "").strip("-"))
    if spec["zero"] and spec["separator"]:
        refuse("zeros in front of a number with separators cannot be traced")
    usual = "=" if spec["zero"] else ">"
    return _aligned(sign, Text(x.lanes.sized(digits), x.lanes), spec, usual)


def _aligned(sign: object, body: Text, spec: re.Match[str], usual: str) -> Any:
    """Pads to the format's width. `usual` is the alignment where it states none."""
    whole = texts.joined([sign, body])
    width, fill, align = int(spec["width"] or 0), spec["fill"] or spec["zero"] or " ", spec["align"] or usual
    if not width:
        return whole
    if align in "<>":
        side: strings.Side = "right" if align == "<" else "left"
        return Text(strings.pad(whole.vector, width, side, fill), whole.lanes)
    lacking = call(operator.sub, width, texts.size_of(whole))
    before = lacking if align == "=" else call(operator.floordiv, lacking, 2)
    paddings = [fill * count for count in range(width + 1)]
    left = pick(paddings, before.value, before.lanes)
    if align == "=":
        return texts.joined([sign, left, body])
    return texts.joined([left, whole, pick(paddings, lacking.value - before.value, before.lanes)])


@rule("builtins.str.format", raw=True)
@reading()
def _format_method(template: object, /, *arguments: object, **options: object) -> object:
    return _filled(template, arguments, options)


@rule("builtins.str.format_map", raw=True)
@reading()
def _format_map(template: object, mapping: object) -> object:
    return _filled(template, (), mapping)


def _filled(template: Any, arguments: tuple[object, ...], mapping: object, places: Any = None) -> object:
    """`template.format(...)`. `places` counts the fields without a number, also within a format."""
    if isinstance(template, Text):
        if template.options is None:
            refuse("format can be traced on a constant string")
        return for_each_option(template, lambda one: _filled(one, arguments, mapping))
    parts: list[object] = []
    places = places or itertools.count()
    for literal, name, spec, conversion in string.Formatter().parse(template):
        parts.append(literal)
        if name is None:
            continue
        first, rest = _string.formatter_field_name_split(name)
        if first == "":
            first = next(places)
        source = arguments if isinstance(first, int) else mapping
        value = call(operator.getitem, source, first)
        for is_attribute, key in rest:
            value = call(getattr if is_attribute else operator.getitem, value, key)
        if conversion:
            value = call(_CONVERSIONS[conversion], value)
        parts.append(formatted(value, _filled(spec, arguments, mapping, places)))
    return call("".join, tuple(parts))


def percent(template: str, given: object) -> object:
    """`template % given`."""
    values = iter(parts_of(given))
    parts: list[object] = []
    done, is_by_key = 0, False
    for field in _FIELD.finditer(template):
        parts.append(template[done : field.start()])
        done = field.end()
        if field["kind"] == "%":
            parts.append("%")
        elif field["key"] is not None:
            is_by_key = True
            parts.append(_percent_field(field, call(operator.getitem, given, field["key"])))
        elif (value := next(values, values)) is values:
            throw(TypeError("not enough arguments for format string"))
        else:
            parts.append(_percent_field(field, value))
    if not is_by_key and next(values, values) is not values:
        throw(TypeError("not all arguments converted during string formatting"))
    return call("".join, (*parts, template[done:]))


def _percent_field(field: re.Match[str], given: object) -> object:
    """One field of a `%` template, by way of `format`."""

    @reading()
    def written(value: object) -> Any:
        flags, kind = field["flags"], field["kind"]
        if not holds_symbolic(value):
            return on_constants(operator.mod, (f"%{flags}{field['size']}{kind}", (value,)), {})
        align = "<" if "-" in flags else ""
        if kind in _CONVERSIONS:
            return formatted(call(_CONVERSIONS[kind], value), field["size"] and f"{align or '>'}{field['size']}")
        if not isinstance(value, Number):
            throw(TypeError(f"%{kind} format: a number is required"))
        if kind not in "dif" or "#" in flags or (kind != "f" and "." in field["size"]):
            return unknown(f"the format {field[0]!r} cannot be traced: use %s, %d or %f")
        sign = next((flag for flag in "+ " if flag in flags), "")
        zero = "0" if "0" in flags and not align else ""
        spec = f"{align}{sign}{zero}{field['size']}"
        if kind == "f":
            return formatted(value, f"{spec}f")
        return formatted(numbers.whole(value), f"{spec}d")

    return written(given)
