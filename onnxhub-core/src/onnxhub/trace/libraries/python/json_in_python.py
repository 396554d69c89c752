"""What JSON keeps of a value, written in Python. The interpreter runs this."""

from __future__ import annotations

import enum
import json
from typing import Any

from onnxhub.trace.rules import Native
from onnxhub.trace.values.merging import for_each_case
from onnxhub.trace.values.unknown import Unknown

IS_INTERPRETED = True

is_unknown = Native(lambda x: for_each_case(x, lambda one: isinstance(one, Unknown)), raw=True)


def as_json(value: Any, default: Any, sort_keys: bool) -> object:
    """A copy, as `json.loads(json.dumps(value))` gives it."""
    if is_unknown(value) or value is None:
        return value
    if isinstance(value, enum.Enum) and isinstance(value, str | int | float):
        return value.value
    if isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return float(value)
    if isinstance(value, dict):
        keys = sorted(value) if sort_keys else value
        return {_as_key(key): as_json(value[key], default, sort_keys) for key in keys}
    if isinstance(value, list | tuple):
        return [as_json(item, default, sort_keys) for item in value]
    if default is None:
        raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")
    return as_json(default(value), default, sort_keys)


def _as_key(key: object) -> object:
    """JSON's keys are strings."""
    if isinstance(key, str):
        return key
    if key is None or isinstance(key, bool):
        return json.dumps(key)
    return str(key)
