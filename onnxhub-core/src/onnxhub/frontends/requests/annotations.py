"""What a function's or a record's annotations and defaults say of its parameters."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from onnxhub.frontends.requests.records import is_model
from onnxhub.frontends.requests.shapes import ABSENT


@dataclass(frozen=True)
class Declared:
    """One parameter or field."""

    kind: Any = None
    """Its annotation without `Optional` and `Annotated`, or None."""
    is_optional: bool = False
    default: Any = ABSENT

    @property
    def origin(self) -> Any:
        return typing.get_origin(self.kind) or self.kind

    def item(self, place: int = 0) -> Declared:
        """What it says of a list's items, or with the place 1 of a dict's values."""
        arguments = typing.get_args(self.kind)
        return declared(arguments[place]) if place < len(arguments) and self.origin is not tuple else Declared()


def declared(annotation: Any, default: Any = ABSENT) -> Declared:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return declared(arguments[0], default)
    if origin is typing.Literal:
        kinds = set(map(type, arguments))
        return Declared(kinds.pop() if len(kinds) == 1 else None, default=default)
    if origin not in (typing.Union, types.UnionType):
        return Declared(None if annotation in (Any, inspect.Parameter.empty) else annotation, default=default)
    kinds = set(arguments) - {type(None)}
    only = kinds.pop() if len(kinds) == 1 else float if kinds == {int, float} else None
    return replace(declared(only, default), is_optional=type(None) in arguments)


def parameters_of(function: Callable[..., Any]) -> dict[str, Declared]:
    """Without `*arguments` and `**options`."""
    signature = inspect.signature(function)
    with contextlib.suppress(Exception):  # an annotation may name what was imported only for a type checker
        signature = inspect.signature(function, eval_str=True)
    return {
        name: declared(parameter.annotation, ABSENT if parameter.default is parameter.empty else parameter.default)
        for name, parameter in signature.parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }


def fields_declared(kind: Any) -> dict[str, Declared]:
    """For the class of a record."""
    if is_model(kind):
        return {
            name: declared(field.annotation, ABSENT if field.is_required() else _default_of(field))
            for name, field in kind.model_fields.items()
        }
    if typing.is_typeddict(kind):
        return {name: declared(annotation) for name, annotation in typing.get_type_hints(kind).items()}
    factories = {field.name: field.default_factory for field in getattr(kind, "__dataclass_fields__", {}).values()}
    return {
        name: replace(item, default=factory())
        if callable(factory := factories.get(name, dataclasses.MISSING))
        else item
        for name, item in parameters_of(kind).items()
    }


def _default_of(field: Any) -> Any:
    return field.default if field.default_factory is None else None
