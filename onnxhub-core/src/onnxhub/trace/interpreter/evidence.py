"""Collects the constants that the user's code loads, and the keys of its containers, for verification to try."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable
from types import MappingProxyType
from typing import Any

from onnxhub.trace.flow.state import running

_MOST_MEMBERS = 200
_MOST_CONSTANTS = 2_000
_LONGEST_TEXT = 60


def note_constant(value: Any, depth: int = 0) -> None:
    """For each value that the user's code loads."""
    evidence = running().op.context.code
    if isinstance(value, str):
        if len(value) <= _LONGEST_TEXT and len(evidence.texts) < _MOST_CONSTANTS:
            evidence.texts[str.__str__(value)] = None
    elif type(value) in (int, float):
        if abs(value) < 1e15 and math.isfinite(value) and len(evidence.numbers) < _MOST_CONSTANTS:
            evidence.numbers[value] = None
    elif isinstance(value, re.Pattern) and isinstance(value.pattern, str):
        note_constant(value.pattern)
    elif depth < 2 and _is_container(value):
        seen = running().shared.setdefault(note_constant, {})
        if id(value) in seen:
            return
        seen[id(value)] = value
        members = sorted(value, key=repr) if isinstance(value, set | frozenset) and _are_plain(value) else value
        for member in itertools.islice(members, _MOST_MEMBERS):
            note_constant(member, depth + 1)


def _are_plain(members: Iterable[object]) -> bool:
    return all(isinstance(member, str | int | float) for member in members)


def _is_container(value: object) -> bool:
    return (
        isinstance(value, list | tuple | set | frozenset | dict | MappingProxyType) or type(value).__name__ == "Index"
    )
