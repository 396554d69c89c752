"""Opens a call to the inputs of an ONNX file, and builds the function's answer from its outputs.

Both follow the templates in the file's metadata. A Python package holds a copy of this module, so it imports only the
standard library, and runs on Python 3.9.
"""

from __future__ import annotations

import dataclasses
import datetime
import enum
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

Template = Mapping[str, Any]

_ABSENT: Any = object()
_EPOCH = datetime.datetime(1970, 1, 1)


class CallError(ValueError):
    """A call that the file cannot answer as the function would."""


def leaves_of(template: Template) -> Iterator[Template]:
    if "tensor" in template:
        yield template
    parts = [*template.get("record", {}).values(), *template.get("items", ()), *template.get("either", ())]
    for part in (*parts, *(template[key] for key in ("each", "json") if key in template)):
        yield from leaves_of(part)


class Requests:
    """`inputs` are those of the file's contract."""

    def __init__(self, template: Template, inputs: Sequence[Mapping[str, Any]]) -> None:
        self.inputs = {item["name"]: item for item in inputs}
        self.leaves = {leaf["tensor"]: leaf for leaf in leaves_of(template)}
        parameters = template["record"]
        self.constants = {key: part for key, part in parameters.items() if "constant" in part}
        self.forms = [parameters]
        """The keys that a call may have: the parameters, the fields of the first one, or the names of the leaves."""
        for first, part in list(parameters.items())[:1]:
            others = {key: other for key, other in parameters.items() if key != first}
            if "record" in part and others.keys().isdisjoint(part["record"]):
                self.forms.append({**part["record"], **others})
        self.forms.append({**self.constants, **self.leaves})

    def opened(self, call: Any, strays: set[str] | None = None) -> dict[str, Any]:
        """The value for each input, with None for a gap. Unknown keys at the top are refused, or added to `strays`."""
        fields = _fields(call, "a call")
        matches = [len(form.keys() & fields.keys()) for form in self.forms]
        errors = []
        for form, count in zip(self.forms, matches):  # noqa: B905 - Python 3.9
            if count < max(matches):
                continue
            known = fields if strays is None else {key: fields[key] for key in fields if key in form}
            found: dict[str, Any] = {}
            try:
                self._open_record(form, known, "", found)
            except CallError as error:
                errors.append(error)
                continue
            if strays is not None:
                strays.update(fields.keys() - form.keys())
            return found
        raise errors[0]

    def padded(self, records: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Lists whose length is free get gaps, up to the longest."""
        for name, item in self.inputs.items():
            if item["shape"] == [None] and "medium" not in item:
                width = max([1, *(len(record[name]) for record in records)])
                for record in records:
                    record[name] = [*record[name], *[None] * (width - len(record[name]))]
        return records

    def _open(self, template: Template, value: Any, path: str, found: dict[str, Any]) -> None:
        if "tensor" in template:
            if template["tensor"] in self.inputs:
                found[template["tensor"]] = self._leaf(template, value, path)
        elif "constant" in template:
            if value is not _ABSENT and _plain(value) != template["constant"]:
                constant = json.dumps(template["constant"])
                raise CallError(f"{path} is always {constant} in this file: convert with calls that give other values")
        elif "unread" in template:
            return
        elif value is _ABSENT or value is None:
            if any(leaf["tensor"] in self.inputs for leaf in leaves_of(template)):
                raise _lacking(path, value)
        elif "json" in template:
            self._open(template["json"], _parsed(value, path), path, found)
        elif "record" in template:
            self._open_record(template["record"], _fields(value, path), path, found)
        elif "each" in template:
            self._open_each(template["each"], _items(value, path), path, found)
        else:
            for place, item in enumerate(_items(value, path, len(template["items"]))):
                self._open(template["items"][place], item, f"{path}[{place}]", found)

    def _open_record(self, parts: Template, fields: Mapping[str, Any], path: str, found: dict[str, Any]) -> None:
        # The code may read a key that none of the converted calls had.
        for key in fields:
            if key not in parts:
                raise CallError(f"{path or 'a call'} has the key {key!r}, and the file knows only {', '.join(parts)}")
        for key, part in parts.items():
            self._open(part, fields.get(key, _ABSENT), f"{path}[{key!r}]" if path else key, found)

    def _open_each(self, template: Template, items: list[Any], path: str, found: dict[str, Any]) -> None:
        parts = template["record"]
        records = [_fields(item, f"{path}[{place}]") for place, item in enumerate(items)]
        columns: dict[str, list[Any]] = {key: [] for key in parts}
        for record in records:
            for key in {**parts, **record}:
                columns.setdefault(key, []).append(record.get(key, _ABSENT))
        self._open_record(parts, columns, f"{path}[...]", found)

    def _leaf(self, leaf: Template, value: Any, path: str) -> Any:
        item, gap = self.inputs[leaf["tensor"]], leaf.get("gap")
        if "medium" in item and value is not _ABSENT and value is not None:
            return value
        if value is _ABSENT and gap == "absent":
            return None
        if value is _ABSENT:
            value = leaf.get("default", _ABSENT)
        if value is None and (gap == "null" or (gap and leaf.get("default", _ABSENT) is None)):
            return None
        value = _plain(value)
        if item["shape"] == [1] and not isinstance(value, list):
            return _scalar(item, value, path, has_gaps=bool(gap))
        return _array(item, value, path, item["shape"])


def _array(item: Mapping[str, Any], value: Any, path: str, shape: Sequence[int | None]) -> Any:
    if not shape:
        return _scalar(item, _plain(value), path, has_gaps=None in item["shape"])
    if value is _ABSENT or value is None:
        raise _lacking(path, value)
    parts = _items(value, path, shape[0])
    return [_array(item, part, f"{path}[{place}]", shape[1:]) for place, part in enumerate(parts)]


def _scalar(item: Mapping[str, Any], value: Any, path: str, *, has_gaps: bool) -> Any:
    if value is _ABSENT or value is None:
        raise _lacking(path, value)
    if isinstance(value, (list, Mapping)):
        raise CallError(f"{path} is a {type(value).__name__}, and the file takes a single value")
    if value != value and (has_gaps or not item["dtype"].startswith("float")):
        raise CallError(f"{path} is NaN, which the file cannot tell from a gap")
    if has_gaps and item["dtype"] == "string" and value == "" and item["missing"] == item["empty"]:
        raise CallError(f"{path} is empty, which the file cannot tell from a gap: convert with a call that has that")
    return value


def _lacking(path: str, value: Any) -> CallError:
    state = "null" if value is None else "left out"
    return CallError(f"{path} is {state}, and the file needs it: give it, or convert with such a call")


def _plain(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, tuple):
        return list(value)
    return value.tolist() if getattr(value, "ndim", 0) else value


def _parsed(value: Any, path: str) -> Any:
    """What is in a JSON text may also be given as it is."""
    try:
        return json.loads(value) if isinstance(value, (str, bytes)) else value
    except (ValueError, RecursionError) as error:
        raise CallError(f"{path} is not JSON: {error}") from error


def is_record(value: Any) -> bool:
    has_fields = hasattr(value, "_asdict") or hasattr(value, "model_dump")
    return has_fields or isinstance(value, Mapping) or dataclasses.is_dataclass(value)


def _fields(value: Any, path: str) -> Mapping[str, Any]:
    if isinstance(value, Mapping):
        return {str(key): part for key, part in value.items()}
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "_asdict"):
        return dict(value._asdict())
    if hasattr(value, "model_dump"):
        declared = type(value).model_fields
        aliases = {name: field.validation_alias for name, field in declared.items()}
        return {aliases[name] if isinstance(aliases.get(name), str) else name: part for name, part in value}
    raise CallError(f"{path} is a {type(value).__name__}, and the file takes a dict")


def _items(value: Any, path: str, length: int | None = None) -> list[Any]:
    items = _plain(value)
    if not isinstance(items, list):
        raise CallError(f"{path} is a {type(value).__name__}, and the file takes a list")
    if length not in (None, len(items)):
        raise CallError(f"{path} has {len(items)} items, and the file takes {length}: convert with both lengths")
    return items


class Answers:
    """`missing` is the text that stands for a gap, and `padded` names the outputs that hold lists of any length."""

    def __init__(self, template: Template, missing: str, padded: Sequence[str]) -> None:
        self.template = template
        self.missing = missing
        self.padded = padded

    def built(self, outputs: Mapping[str, Any]) -> Any:
        """From one row of each output."""
        row = {name: self._unpadded(value) if name in self.padded else value for name, value in outputs.items()}
        answer = self._build(self.template, row)
        if answer is _ABSENT:
            return {} if "record" in self.template else None
        return answer

    def _is_gap(self, value: Any) -> bool:
        return bool(value is _ABSENT or value != value or value == self.missing)

    def _unpadded(self, items: list[Any]) -> list[Any]:
        end = len(items)
        while end and self._is_gap(items[end - 1]):
            end -= 1
        return items[:end]

    def _build(self, template: Template, row: Mapping[str, Any]) -> Any:
        if "tensor" in template:
            return self._leaf(template, row[template["tensor"]])
        if "json" in template:
            content = self._build(template["json"], row)
            return content if content is _ABSENT else json.dumps(content, default=str)
        if "record" in template:
            fields = {key: self._build(part, row) for key, part in template["record"].items()}
            return {key: value for key, value in fields.items() if value is not _ABSENT} or _ABSENT
        if "items" in template:
            items = [self._build(part, row) for part in template["items"]]
            return _ABSENT if all(item is _ABSENT for item in items) else list(map(_or_none, items))
        if "each" in template:
            return self._each(template["each"], row)
        if "either" in template:
            return self._either(template["either"], row)
        return _ABSENT

    def _leaf(self, leaf: Template, value: Any) -> Any:
        gap = leaf.get("gap", "absent")
        if value is _ABSENT or (gap and self._is_gap(value)):
            return None if gap == "null" else _ABSENT
        return _typed(value, leaf.get("type"))

    def _each(self, template: Template, row: Mapping[str, Any]) -> list[Any]:
        columns = {leaf["tensor"]: row[leaf["tensor"]] for leaf in leaves_of(template)}
        items = []
        for place in range(max(map(len, columns.values()))):
            item = {name: column[place] if place < len(column) else _ABSENT for name, column in columns.items()}
            items.append(_or_none(self._build(template, item)))
        return items

    def _either(self, options: Sequence[Template], row: Mapping[str, Any]) -> Any:
        """The outputs of the paths that were not taken hold gaps alone."""
        for option in options:
            values = [row[leaf["tensor"]] for leaf in leaves_of(option)]
            if any(value != [] and not self._is_gap(value) for value in values):
                return self._build(option, row)
        return [] if any(self._build(option, row) == [] for option in options) else _ABSENT


def _or_none(value: Any) -> Any:
    return None if value is _ABSENT else value


def _typed(value: Any, kind: str | None) -> Any:
    if kind is None or value != value:
        return value
    if isinstance(value, list):
        return [_typed(item, kind) for item in value]
    if kind in ("int", "bool"):
        return int(value) if kind == "int" else bool(value)
    time = _EPOCH + datetime.timedelta(microseconds=value)
    return time.date() if kind == "date" else time
