"""What a request is made of. Each part is opened to its leaves, and built again from them.

The trace builds its symbolic request with the same code as verification its real ones, so this module is interpreted.
"""

from __future__ import annotations

import enum
import json
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from onnxhub.frontends.requests.names import Path
from onnxhub.frontends.requests.records import fields_of, keys_of, record_of
from onnxhub.interface import Medium

IS_INTERPRETED = True


class _Absent:
    """The type of `ABSENT`."""


ABSENT = _Absent()
"""What a call has for a key that it leaves out."""

Values: TypeAlias = "Mapping[Leaf | Opaque, Any]"


@dataclass(eq=False)
class Leaf:
    """A scalar, or a list or an array of them: one input of the file."""

    path: Path
    kind: type
    """`float`, `int`, `bool`, `str`, `date` or `datetime`, or for an array one of NumPy's."""
    sizes: tuple[int | None, ...] = ()
    """None stands for the length of a list that differs by call. Gaps pad its rows."""
    holder: type = list
    has_ints: bool = False
    """Whether a whole number reaches the code as an int, though the input holds floats."""
    gap: Literal["null", "absent"] | None = None
    """What a gap stands for. If None, NaN is a float like any other, and no text is missing."""
    has_empty_texts: bool = True
    """Whether `""` is a text. If not, it is the gap."""
    default: Any = ABSENT
    members: type[enum.Enum] | None = None
    name: str = ""

    def leaves(self) -> Iterator[Leaf | Opaque]:
        yield self

    def opened(self, value: Any) -> dict[Leaf, Any]:
        return {self: self.default if value is ABSENT and self.gap != "absent" else value}

    def built(self, values: Values) -> Any:
        value = values[self]
        if value is None:
            return ABSENT if self.gap == "absent" else None
        if self.sizes and self.holder is tuple:
            return tuple(value)
        return value if self.members is None else self.members(value)

    def template(self) -> dict[str, Any]:
        stated: dict[str, Any] = {"gap": self.gap} if self.gap else {}
        if self.default is None or (isinstance(self.default, str | int | float) and self.gap != "absent"):
            stated["default"] = self.default
        return {"tensor": self.name, **stated}


@dataclass(eq=False, kw_only=True)
class Media(Leaf):
    """An image or a sound. The trace finds out how it is decoded."""

    carrier: str
    """How the function gets it: as `bytes`, a `file`, a `path`, a text in `base64`, or an `image` of Pillow's."""
    contents: list[bytes]
    medium: Medium | None = None

    def built(self, values: Values) -> Any:
        return sys.modules["PIL.Image"].open(values[self]) if self.carrier == "image" else values[self]


@dataclass(eq=False)
class Opaque:
    """What is no data, such as a context. The code may log it, but no answer may depend on it."""

    path: Path
    example: Any

    def leaves(self) -> Iterator[Leaf | Opaque]:
        yield self

    def opened(self, value: Any) -> dict[Leaf, Any]:
        return {}

    def built(self, values: Values) -> Any:
        return values[self]

    def template(self) -> dict[str, Any]:
        return {"unread": True}


@dataclass(eq=False)
class Empty:
    """What is the same in every call: None, an empty list, or left out."""

    value: Any
    default: Any = None
    """What the code has in its place, if it is left out."""

    def leaves(self) -> Iterator[Leaf | Opaque]:
        yield from ()

    def opened(self, value: Any) -> dict[Leaf, Any]:
        return {}

    def built(self, values: Values) -> Any:
        return [] if self.value == [] else self.value

    def template(self) -> dict[str, Any]:
        value = self.default if self.value is ABSENT else self.value
        is_json = isinstance(value, str | int | float) or (isinstance(value, list) and not value)
        return {"constant": value if is_json else None}


@dataclass(eq=False)
class Record:
    """A dict, a dataclass, a named tuple or a pydantic model."""

    fields: dict[Any, Shape]
    kind: type = dict

    def leaves(self) -> Iterator[Leaf | Opaque]:
        for part in self.fields.values():
            yield from part.leaves()

    def opened(self, value: Any) -> dict[Leaf, Any]:
        given = fields_of(value, self.kind) or {}
        parts = [part.opened(given.get(key, ABSENT)) for key, part in self.fields.items()]
        return {leaf: found for part in parts for leaf, found in part.items()}

    def built(self, values: Values) -> Any:
        fields = {}
        for key, part in self.fields.items():
            value = part.built(values)
            if isinstance(part, Opaque) or value is not ABSENT:
                fields[key] = value
        return record_of(self.kind, fields)

    def template(self) -> dict[str, Any]:
        return _record_template(self.kind, self.fields)


@dataclass(eq=False)
class Items:
    """A list or a tuple whose items are of different kinds."""

    items: list[Shape]
    holder: type

    def leaves(self) -> Iterator[Leaf | Opaque]:
        for part in self.items:
            yield from part.leaves()

    def opened(self, value: Any) -> dict[Leaf, Any]:
        parts = [part.opened(item) for part, item in zip(self.items, value, strict=True)]
        return {leaf: found for part in parts for leaf, found in part.items()}

    def built(self, values: Values) -> Any:
        return self.holder([part.built(values) for part in self.items])

    def template(self) -> dict[str, Any]:
        return {"items": [part.template() for part in self.items]}


@dataclass(eq=False)
class Each:
    """A list of records of scalars. Each field is a leaf that has an item for each record."""

    fields: dict[Any, Leaf]
    kind: type

    def leaves(self) -> Iterator[Leaf | Opaque]:
        yield from self.fields.values()

    def opened(self, value: Any) -> dict[Leaf, Any]:
        records = [fields_of(item, self.kind) or {} for item in value]
        return {leaf: [record[key] for record in records] for key, leaf in self.fields.items()}

    def built(self, values: Values) -> Any:
        keys, columns = list(self.fields), [values[leaf] for leaf in self.fields.values()]
        return [record_of(self.kind, dict(zip(keys, row))) for row in zip(*columns)]  # noqa: B905 - padded alike

    def template(self) -> dict[str, Any]:
        return {"each": _record_template(self.kind, self.fields)}


@dataclass(eq=False)
class Json:
    """A JSON text. The file takes what is in it."""

    content: Shape
    is_bytes: bool

    def leaves(self) -> Iterator[Leaf | Opaque]:
        return self.content.leaves()

    def opened(self, value: Any) -> dict[Leaf, Any]:
        return self.content.opened(json.loads(value))

    def built(self, values: Values) -> Any:
        text = json.dumps(self.content.built(values))
        return text.encode() if self.is_bytes else text

    def template(self) -> dict[str, Any]:
        return {"json": self.content.template()}


Shape: TypeAlias = Leaf | Opaque | Empty | Record | Items | Each | Json


def _record_template(kind: type, fields: Mapping[Any, Shape]) -> dict[str, Any]:
    keys = keys_of(kind)
    return {"record": {str(keys.get(name, name)): part.template() for name, part in fields.items()}}


def called(function: Any, positional_only: list[str], request: dict[str, Any]) -> Any:
    arguments = [request.pop(name) for name in positional_only if name in request]
    return function(*arguments, **request)
