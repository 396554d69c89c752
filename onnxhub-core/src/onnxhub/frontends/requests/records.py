"""Dicts, dataclasses, named tuples and pydantic models, as records of fields. This module is interpreted too."""

from __future__ import annotations

import dataclasses
import sys
from typing import Any

IS_INTERPRETED = True


def is_model(kind: Any) -> bool:
    """Whether it is a class of pydantic's."""
    base = getattr(sys.modules.get("pydantic.main"), "BaseModel", None)
    return base is not None and isinstance(kind, type) and issubclass(kind, base)


def is_record_class(kind: Any) -> bool:
    if not isinstance(kind, type):
        return False
    return is_model(kind) or dataclasses.is_dataclass(kind) or (issubclass(kind, tuple) and hasattr(kind, "_fields"))


def fields_of(value: Any, kind: Any = None) -> dict[Any, Any] | None:
    """None if it is no record. A dict may stand for a model of this kind, and have its aliases as keys."""
    if isinstance(value, dict):
        names = {key: name for name, key in keys_of(kind).items()}
        return {names.get(key, key): part for key, part in value.items()}
    if not is_record_class(type(value)):
        return None
    if is_model(type(value)):
        return dict(value)
    if isinstance(value, tuple):
        return {name: value[place] for place, name in enumerate(value._fields)}  # type: ignore[attr-defined]
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(type(value))}


def record_of(kind: Any, fields: dict[Any, Any]) -> Any:
    if kind is dict:
        return fields
    keys = keys_of(kind)
    return kind(**{keys.get(name, name): value for name, value in fields.items()})


def keys_of(model: Any) -> dict[str, str]:
    """For a class of pydantic's: the key by which each field is given."""
    if not is_model(model):
        return {}
    aliases = {name: field.validation_alias for name, field in model.model_fields.items()}
    return {name: alias if isinstance(alias, str) else name for name, alias in aliases.items()}
