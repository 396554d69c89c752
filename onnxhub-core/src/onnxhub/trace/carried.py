"""Finds the variables that a loop carries along. A trace has one turn for each path, so it would miscount them."""

from __future__ import annotations

import dis
import re
from collections.abc import Iterator
from types import FrameType


def carried_names(frame: FrameType) -> list[str]:
    """Of the `for` loop that the frame stands at. A list that grows is followed, and does not count."""
    first_uses: dict[str, str] = {}
    stored = set()
    for use, name in _uses_in_loop(frame):
        first_uses.setdefault(name, use)
        if use == "STORE":
            stored.add(name)
    carried = [name for name, use in first_uses.items() if use == "LOAD" and name in stored]
    return [name for name in carried if not isinstance(frame.f_locals.get(name), list)]


def _uses_in_loop(frame: FrameType) -> Iterator[tuple[str, str]]:
    steps = list(dis.get_instructions(frame.f_code))
    loop = next(step for step in reversed(steps) if step.offset <= frame.f_lasti)
    if loop.opname != "FOR_ITER":
        return
    for step in steps:
        # From Python 3.13, one instruction may use two variables.
        uses = re.findall("(LOAD|STORE)_FAST(?!_AND_CLEAR)", step.opname)
        if uses and loop.offset < step.offset < loop.argval:
            yield from zip(uses, step.argval if len(uses) > 1 else [step.argval], strict=True)
