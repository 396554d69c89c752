"""Copies a function's code, so that it calls our built-ins and asks our containers. No instruction moves."""

from __future__ import annotations

import dis
import itertools
from collections.abc import Collection, Iterator
from types import CodeType

from onnxhub.trace.scalar.containers import CONTAINERS

CALLED = "call of "
"""Starts the name under which a built-in is looked up where it is called. Elsewhere `float` must stay a class."""

_LARGEST_ARGUMENT = 255


def global_names(code: CodeType) -> Iterator[str]:
    """The names that the code, or code within it, may look up."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from global_names(constant)


def redirected(code: CodeType, builtins: Collection[str]) -> CodeType:
    names = list(code.co_names)
    constants = [redirected(x, builtins) if isinstance(x, CodeType) else x for x in code.co_consts]
    raw = bytearray(code.co_code)
    for step, following in itertools.pairwise(dis.get_instructions(code)):
        argument = step.arg or 0
        # The lowest bit of a LOAD_GLOBAL says that a call follows.
        is_called = step.opname == "LOAD_GLOBAL" and argument & 1 and following.opname != "LOAD_ATTR"
        is_asked = following.opname == "CONTAINS_OP" or (following.argval == "join" and isinstance(step.argval, str))
        has_room = len(constants) <= _LARGEST_ARGUMENT
        if is_called and step.argval in builtins and 2 * len(names) < _LARGEST_ARGUMENT:
            if CALLED + step.argval not in names:
                names.append(CALLED + step.argval)
            raw[step.offset + 1] = 2 * names.index(CALLED + step.argval) + 1
        elif step.opname == "LOAD_CONST" and is_asked and type(step.argval) in CONTAINERS and has_room:
            raw[step.offset + 1] = len(constants)
            constants.append(CONTAINERS[type(step.argval)](step.argval))
    return code.replace(co_code=bytes(raw), co_names=tuple(names), co_consts=tuple(constants))
