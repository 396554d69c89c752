"""Finds the shape of a request from the calls, and from the annotations where those say more."""

from __future__ import annotations

import datetime
import enum
import json
import typing
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from onnxhub.errors import OnnxHubError
from onnxhub.frontends.requests.annotations import Declared, declared, fields_declared
from onnxhub.frontends.requests.media import media_leaf
from onnxhub.frontends.requests.names import EACH, Path, names_of
from onnxhub.frontends.requests.records import fields_of, is_record_class
from onnxhub.frontends.requests.shapes import ABSENT, Each, Empty, Items, Json, Leaf, Opaque, Record, Shape

_SCALARS = (bool, int, float, str, datetime.datetime, datetime.date)


def request_shape(parameters: Mapping[str, Declared], calls: Sequence[Mapping[str, Any]]) -> Record:
    """A parameter that has a default and that no call gives keeps that default."""
    fields: dict[Any, Shape] = {}
    for name in dict.fromkeys([*parameters, *(key for call in calls for key in call)]):
        stated, values = parameters.get(name, Declared()), [call.get(name, ABSENT) for call in calls]
        if any(value is not ABSENT for value in values) or (not calls and stated.default is ABSENT):
            fields[name] = _shape(values, stated, (name,))
        elif stated.default is ABSENT:
            fields[name] = Opaque((name,), ABSENT)
        else:
            fields[name] = Empty(ABSENT, stated.default)
    shape = Record(fields)
    leaves = [leaf for leaf in shape.leaves() if isinstance(leaf, Leaf)]
    names = names_of([leaf.path for leaf in leaves])
    for leaf in leaves:
        leaf.name = names[leaf.path]
    return shape


def shown(path: Path) -> str:
    first, *rest = path
    return f"{first}{''.join('[...]' if step is EACH else f'[{step!r}]' for step in rest)}"


def _refuse(path: Path, fault: str) -> NoReturn:
    raise OnnxHubError(f"{shown(path)} {fault}")


def _shape(values: Sequence[Any], stated: Declared, path: Path) -> Shape:
    given = [value for value in values if value is not None and value is not ABSENT]
    if len(given) == len(values) and (media := media_leaf(given, path)):
        return media
    if given and all(map(is_json, given)) and len(given) == len(values):
        content = _shape([json.loads(text) for text in given], Declared(), path)
        return Json(content, isinstance(given[0], bytes))
    if all(map(_is_scalar, given)) and (given or _scalar_class(stated.kind)):
        return _scalar(values, stated, path)
    if not given and (values or stated.default is not ABSENT):
        return Empty(None) if any(value is None for value in values) else Empty(ABSENT, stated.default)
    if any(hasattr(value, "columns") for value in given):
        _refuse(path, "is a frame: for a function of a whole batch, give that frame as the sample")
    is_data = all(fields_of(value) is not None or isinstance(value, list | tuple | np.ndarray) for value in given)
    if not is_data and len(set(map(type, given))) == 1:
        return Opaque(path, given[0])
    if len(given) < len(values):
        _refuse(path, "is left out of some calls, which only a number or a text may be: give it in every call")
    if all(fields_of(value) is not None for value in given) and (given or _has_fields(stated.kind)):
        return _record(given, stated, path)
    if given and all(isinstance(value, np.ndarray) for value in given):
        return _array(given, path)
    if given and all(isinstance(value, list | tuple) for value in given):
        return _list(given, stated, path)
    if given:
        _refuse(path, "is of different kinds in different calls: convert one kind of request at a time")
    _refuse(
        path,
        f'has no annotation that says all it holds: use --calls FILE.jsonl, each as {{"{path[0]}": ...}}',
    )


def is_json(value: Any) -> bool:
    if not isinstance(value, str | bytes) or value.lstrip()[:1] not in ("{", "[", b"{", b"["):
        return False
    try:
        json.loads(value)
    except ValueError:
        return False
    return True


def _is_scalar(value: Any) -> bool:
    return isinstance(value, (*_SCALARS, np.number, np.bool_, enum.Enum))


def _scalar_class(kind: Any) -> type | None:
    if not isinstance(kind, type):
        return None
    if issubclass(kind, enum.Enum):
        return _scalar_class(type(next(iter(kind)).value))
    if issubclass(kind, np.number | np.bool_):
        return type(kind(0).item())
    return next((base for base in _SCALARS if issubclass(kind, base)), None)


def _has_fields(kind: Any) -> bool:
    return is_record_class(kind) or typing.is_typeddict(kind)


def _scalar(values: Sequence[Any], stated: Declared, path: Path) -> Leaf:
    given = [value for value in values if value is not None and value is not ABSENT]
    leaf = _leaf(given, stated, path)
    may_be_null = stated.is_optional or stated.default is None
    holds_gaps = leaf.kind in (float, str) and not any(value != value for value in given)
    if any(value is None for value in values):
        leaf.gap = "null"
    elif any(value is ABSENT for value in values) or (stated.default is not ABSENT and holds_gaps):
        leaf.gap = "absent"
    elif may_be_null:
        leaf.gap = "null"
    leaf.default = stated.default.value if isinstance(stated.default, enum.Enum) else stated.default
    if leaf.gap == "null" and leaf.default is ABSENT and any(value is ABSENT for value in values):
        leaf.default = None  # verification shows whether the code takes the two alike
    if leaf.kind is str:
        leaf.has_empty_texts = len(given) == len(values) or "" in given
    return leaf


def _leaf(given: Sequence[Any], stated: Declared, path: Path) -> Leaf:
    """A number is a float unless it is annotated as an int."""
    kinds = {_scalar_class(type(value)) for value in given} or {_scalar_class(stated.kind)}
    annotated = _scalar_class(stated.kind)
    enums = [kind for kind in (stated.kind, *map(type, given)) if isinstance(kind, enum.EnumMeta)]
    if enums:
        return Leaf(path, _scalar_class(enums[0]) or str, members=enums[0])  # type: ignore[arg-type]
    if annotated in (datetime.date, datetime.datetime) and annotated is not None:
        return Leaf(path, annotated)
    if annotated is str and kinds != {str}:
        _refuse(path, "is annotated str, and a call gives a number there: write it in quotes")
    if kinds <= {int, float}:
        return Leaf(path, int) if annotated is int else Leaf(path, float, has_ints=int in kinds)
    if len(kinds) > 1:
        _refuse(path, "is of different kinds in different calls: give numbers as numbers in all, or as texts in all")
    if any(getattr(value, "tzinfo", None) for value in given):
        _refuse(path, "has a time zone: give it as a text in ISO 8601, or as a time without a zone")
    return Leaf(path, kinds.pop() or str)


def _record_class(given: Sequence[Any], stated: Declared) -> type:
    kind = stated.kind if is_record_class(stated.kind) or not given else type(given[0])
    return kind if is_record_class(kind) else dict


def _record(given: Sequence[Any], stated: Declared, path: Path) -> Record:
    kind = _record_class(given, stated)
    records = [fields_of(value, kind) or {} for value in given]
    if kind is not dict:
        known = fields_declared(kind)
    else:
        typed = fields_declared(stated.kind) if typing.is_typeddict(stated.kind) else {}
        keys = _in_order(records) if given else list(typed)
        known = {key: typed.get(key, stated.item(1)) for key in keys}
    fields = {
        key: _shape([record.get(key, ABSENT) for record in records], item, (*path, str(key)))
        for key, item in known.items()
    }
    return Record(fields, kind)


def _in_order(records: Sequence[Mapping[Any, Any]]) -> list[Any]:
    """All keys. The code may read the values by their order, so the fullest record sets it."""
    fullest = max(records, key=len)
    return list(dict.fromkeys(key for record in (fullest, *records) for key in record))


def _array(given: Sequence[Any], path: Path) -> Leaf:
    if len({(array.ndim, array.dtype.kind) for array in given}) > 1:
        _refuse(path, "is an array whose rank or type differs by call: give arrays of one kind")
    sizes = [axis[0] if len(set(axis)) == 1 else None for axis in zip(*(array.shape for array in given), strict=True)]
    kind = given[0].dtype.type if given[0].dtype.kind in "biuf" else str
    return Leaf(path, kind, tuple(sizes), np.ndarray)


def _list(given: Sequence[Any], stated: Declared, path: Path) -> Shape:
    items = [item for value in given for item in value]
    lengths = set(map(len, given))
    size, holder = lengths.pop() if len(lengths) == 1 else None, type(given[0])
    if not items:
        return Empty([])
    if all(fields_of(item) is not None for item in items):
        return _each(items, stated.item(), size, path)
    if all(_is_scalar(item) and not isinstance(item, enum.Enum | datetime.date) for item in items):
        kinds = {_scalar_class(type(item)) for item in items}
        if len(kinds) == 1 or kinds == {int, float}:
            leaf = _leaf(items, stated.item(), path)
            leaf.sizes, leaf.holder = (size,), holder
            return leaf
    if size is None:
        _refuse(path, "is a list whose length differs by call, so its items must be numbers, texts or flat records")
    inner = _shape(items, stated.item(), path) if all(isinstance(item, list) for item in items) else None
    if isinstance(inner, Leaf) and None not in inner.sizes:
        inner.sizes = (size, *inner.sizes)
        return inner
    annotations = typing.get_args(stated.kind) if stated.origin is tuple else ()
    parts = []
    for place in range(size):
        item = declared(annotations[place]) if len(annotations) == size else stated.item()
        parts.append(_shape([value[place] for value in given], item, (*path, place)))
    return Items(parts, holder)


def _each(items: Sequence[Any], stated: Declared, size: int | None, path: Path) -> Shape:
    record = _record(items, stated, path if size == 1 else (*path, EACH))
    if size == 1:
        return Items([record], list)
    fields = {}
    for key, leaf in record.fields.items():
        records = [fields_of(item, record.kind) or {} for item in items]
        if not isinstance(leaf, Leaf) or leaf.sizes or leaf.members or any(r.get(key) is None for r in records):
            _refuse((*path, EACH, key), "must be a number or a text in every item of the list")
        leaf.sizes, leaf.gap, leaf.default = (size,), None, ABSENT
        fields[key] = leaf
    return Each(fields, record.kind)
