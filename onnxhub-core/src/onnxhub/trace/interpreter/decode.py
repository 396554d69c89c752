"""Turns the bytecode of Python 3.11 to 3.14 into our own instructions. No other file knows Python's versions."""

from __future__ import annotations

import dis
import operator
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType
from typing import Any, Protocol, cast

from onnxhub.errors import UnsupportedError
from onnxhub.trace.flow.state import Handler
from onnxhub.trace.interpreter import protocols

EXCEPTION = ".exception"
"""The variable that holds the exception which is being handled."""


class _Null:
    """The type of `NULL`."""


NULL = _Null()
"""Fills the slot beside a function that is not called as a method."""


@dataclass(frozen=True)
class Instruction:
    name: str
    argument: Any = None
    target: int | None = None
    """Where it may jump to."""
    handler: Handler | None = None
    line: int = 0
    source: object = None
    """Equal for the copies that the compiler makes of one instruction."""


class _Raw(Protocol):
    """One of Python's own instructions that has an argument."""

    arg: int
    argval: Any
    argrepr: str


Steps = list[tuple[Any, ...]]
"""Each is a name, and then maybe an argument and the offset of a target."""

_VERSION = sys.version_info[:2]
_NEWEST = (3, 14)
_OPERATORS = {
    "+": "add",
    "-": "sub",
    "*": "mul",
    "/": "truediv",
    "//": "floordiv",
    "%": "mod",
    "**": "pow",
    "@": "matmul",
    "&": "and",
    "|": "or",
    "^": "xor",
    "<<": "lshift",
    ">>": "rshift",
}
_BINARY = {sign: getattr(operator, f"__{name}__") for sign, name in _OPERATORS.items()}
_BINARY |= {f"{sign}=": getattr(operator, f"__i{name}__") for sign, name in _OPERATORS.items()}
_BINARY["[]"] = operator.getitem
_COMPARISONS = {"<": "lt", "<=": "le", "==": "eq", "!=": "ne", ">": "gt", ">=": "ge"}
_CONVERSIONS = (None, str, repr, ascii)
_FUNCTION_PARTS = {8: "__closure__", 4: "__annotations__", 2: "__kwdefaults__", 1: "__defaults__"}
_INTRINSICS: dict[str, Steps] = {
    "INTRINSIC_UNARY_POSITIVE": [("apply", (operator.pos, 1))],
    "INTRINSIC_LIST_TO_TUPLE": [("apply", (tuple, 1))],
}
_IGNORED = """NOP RESUME PRECALL KW_NAMES CACHE EXTENDED_ARG COPY_FREE_VARS GET_ITER GET_AWAITABLE GET_YIELD_FROM_ITER
END_SEND NOT_TAKEN"""
_BEFORE_A_CALL = ("PRECALL", "EXTENDED_ARG")
_CONSTRUCTS = {
    "CHECK_EG_MATCH": "except*",
    "GET_AITER": "async for",
    "BEFORE_ASYNC_WITH": "async with",
    "BUILD_INTERPOLATION": "a template string",
    "DELETE_GLOBAL": "del of a global",
}


def _apply(function: Callable[..., object], count: int) -> tuple[object, ...]:
    return "apply", (function, count)


# The swaps turn `value, container, key` into `container, key, value`.
_STORE_ITEM: Steps = [("swap", 2), ("swap", 3), _apply(operator.setitem, 3), ("pop",)]


def _null_if(is_called: object) -> Steps:
    return [("constant", NULL)] if is_called else []


def _attribute(name: str) -> Steps:
    """Replaces the top of the stack by its attribute."""
    if name in ("__cause__", "__context__"):
        return [_apply(protocols.earlier_error, 1)]
    return [("constant", name), _apply(getattr, 2)]


def _negated_if(is_negated: object) -> Steps:
    return [_apply(operator.not_, 1)] if is_negated else []


def _compare(step: _Raw) -> Steps:
    """From 3.13 on, a flag asks for the truth of the result."""
    is_tested = _VERSION >= (3, 13) and step.arg & 16
    steps = [_apply(getattr(operator, _COMPARISONS[step.argval]), 2)]
    if is_tested:
        steps.append(_apply(bool, 1))
    return steps


def _format_value(step: _Raw) -> Steps:
    """One field of an f-string, before 3.13. Flags tell its conversion, and whether it has a format."""
    spec: Steps = [] if step.arg & 4 else [("constant", "")]
    conversion = _CONVERSIONS[step.arg & 3]
    converted: Steps = [] if conversion is None else [("swap", 2), _apply(conversion, 1), ("swap", 2)]
    return [*spec, *converted, _apply(format, 2)]


def _call_unpacked(step: _Raw) -> Steps:
    """Before 3.14, a call without `**` has no slot for the keywords."""
    has_keywords = _VERSION >= (3, 14) or step.arg & 1
    return [*([] if has_keywords else [("constant", NULL)]), ("call_unpacked",)]


def _common_constant(step: _Raw) -> Steps:
    # The others test whether a call of any(), all() or tuple() may be inlined. The answer is no.
    return [("constant", {0: AssertionError, 1: NotImplementedError}.get(step.arg, NULL))]


def _special(step: _Raw) -> Steps:
    """The methods of a `with`, from 3.14 on."""
    if step.arg > 1:
        return [("unsupported", "async with")]
    return [_apply((protocols.bound_enter, protocols.bound_exit)[step.arg], 1), ("constant", NULL)]


def _load_global(step: _Raw) -> Steps:
    """The slot beside a function lies under it before 3.13, and on top of it from then on."""
    steps = [("load_global", step.argval), *_null_if(step.arg & 1)]
    return steps if _VERSION >= (3, 13) else steps[::-1]


def _two(first: str, second: str) -> Callable[[_Raw], Steps]:
    return lambda step: [(first, step.argval[0]), (second, step.argval[1])]


def _jump_if_none(is_none: bool) -> Callable[[_Raw], Steps]:
    return lambda step: [("constant", None), _apply(operator.is_, 2), ("jump_if", is_none, step.argval)]


def _jump_if(sense: bool) -> Callable[[_Raw], Steps]:
    return lambda step: [("jump_if", sense, step.argval)]


def _named(name: str) -> Callable[[_Raw], Steps]:
    return lambda step: [(name, step.argval)]


def _deletion(load: str, delete: str) -> Callable[[_Raw], Steps]:
    """The variable is loaded first, since that raises where it is not set."""
    return lambda step: [(load, step.argval), ("pop",), (delete, step.argval)]


def _into(function: Callable[..., object], count: int = 1) -> Callable[[_Raw], Steps]:
    return lambda step: [("into", (function, count, step.arg))]


_TABLE: dict[str, Steps | Callable[[_Raw], Steps]] = {
    **{name: [] for name in _IGNORED.split()},
    # Constants and variables
    **dict.fromkeys(("LOAD_CONST", "LOAD_SMALL_INT"), _named("constant")),
    **dict.fromkeys(("LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_FAST_BORROW", "LOAD_CLOSURE"), _named("load")),
    **dict.fromkeys(("LOAD_FAST_LOAD_FAST", "LOAD_FAST_BORROW_LOAD_FAST_BORROW"), _two("load", "load")),
    "LOAD_ASSERTION_ERROR": [("constant", AssertionError)],
    "LOAD_COMMON_CONSTANT": _common_constant,
    "LOAD_BUILD_CLASS": [("constant", protocols.build_class)],
    "PUSH_NULL": [("constant", NULL)],
    "LOAD_FAST_AND_CLEAR": lambda step: [("save", step.argval), ("delete", step.argval)],
    "STORE_FAST": _named("store"),
    "STORE_FAST_LOAD_FAST": _two("store", "load"),
    "STORE_FAST_STORE_FAST": _two("store", "store"),
    "DELETE_FAST": _deletion("load", "delete"),
    "MAKE_CELL": _named("make_cell"),
    "LOAD_DEREF": _named("load_cell"),
    "STORE_DEREF": _named("store_cell"),
    "DELETE_DEREF": _deletion("load_cell", "delete_cell"),
    "LOAD_GLOBAL": _load_global,
    "STORE_GLOBAL": _named("store_global"),
    "IMPORT_NAME": _named("import_name"),
    "IMPORT_FROM": lambda step: [("copy", 1), *_attribute(step.argval)],
    **{name: [("pop",)] for name in ("POP_TOP", "POP_ITER")},
    "COPY": _named("copy"),
    "SWAP": _named("swap"),
    # Attributes, items and operators
    "LOAD_ATTR": lambda step: [*_attribute(step.argval), *_null_if(_VERSION >= (3, 12) and step.arg & 1)],
    "LOAD_METHOD": lambda step: [*_attribute(step.argval), ("constant", NULL)],
    "LOAD_SUPER_ATTR": lambda step: [_apply(protocols.parent, 3), *_attribute(step.argval), *_null_if(step.arg & 1)],
    "STORE_ATTR": lambda step: [("swap", 2), ("constant", step.argval), ("swap", 2), _apply(setattr, 3), ("pop",)],
    "DELETE_ATTR": lambda step: [("constant", step.argval), _apply(delattr, 2), ("pop",)],
    "BINARY_OP": lambda step: [_apply(_BINARY[step.argrepr], 2)],
    "BINARY_SUBSCR": [_apply(operator.getitem, 2)],
    "BINARY_SLICE": [("build_slice", 2), _apply(operator.getitem, 2)],
    "STORE_SUBSCR": _STORE_ITEM,
    "STORE_SLICE": [("build_slice", 2), *_STORE_ITEM],
    "DELETE_SUBSCR": [_apply(operator.delitem, 2), ("pop",)],
    "UNARY_POSITIVE": [_apply(operator.pos, 1)],
    "UNARY_NEGATIVE": [_apply(operator.neg, 1)],
    "UNARY_INVERT": [_apply(operator.invert, 1)],
    "UNARY_NOT": [_apply(operator.not_, 1)],
    "TO_BOOL": [_apply(bool, 1)],
    "COMPARE_OP": _compare,
    "IS_OP": lambda step: [_apply(operator.is_, 2), *_negated_if(step.arg)],
    "CONTAINS_OP": lambda step: [("swap", 2), _apply(operator.contains, 2), *_negated_if(step.arg)],
    "CALL_INTRINSIC_1": lambda step: _INTRINSICS.get(step.argrepr, [("unsupported", step.argrepr)]),
    # Containers and strings
    "BUILD_TUPLE": _named("build_tuple"),
    "BUILD_LIST": _named("build_list"),
    "BUILD_SET": lambda step: [("build_tuple", step.arg), _apply(set, 1)],
    "BUILD_MAP": _named("build_dict"),
    "BUILD_CONST_KEY_MAP": _named("build_keyed_dict"),
    "BUILD_SLICE": _named("build_slice"),
    "BUILD_STRING": lambda step: [("build_tuple", step.arg), _apply("".join, 1)],
    "LIST_TO_TUPLE": [_apply(tuple, 1)],
    "LIST_APPEND": _into(list.append),
    "LIST_EXTEND": _into(list.extend),
    "SET_ADD": _into(set.add),
    "SET_UPDATE": _into(set.update),
    "MAP_ADD": _into(operator.setitem, 2),
    "DICT_UPDATE": _into(dict.update),
    "DICT_MERGE": _into(protocols.add_keywords),
    "UNPACK_SEQUENCE": lambda step: [("unpack", (step.arg, None))],
    "UNPACK_EX": lambda step: [("unpack", (step.arg & 0xFF, step.arg >> 8))],
    "FORMAT_VALUE": _format_value,
    "FORMAT_SIMPLE": [("constant", ""), _apply(format, 2)],
    "FORMAT_WITH_SPEC": [_apply(format, 2)],
    "CONVERT_VALUE": lambda step: [_apply(step.argval, 1)],
    # Calls
    "CALL": _named("call"),
    "CALL_KW": _named("call_with_names"),
    "CALL_FUNCTION_EX": _call_unpacked,
    "MAKE_FUNCTION": lambda step: [
        ("make_function",),
        *(("set_function_part", part) for flag, part in _FUNCTION_PARTS.items() if (step.arg or 0) & flag),
    ],
    "SET_FUNCTION_ATTRIBUTE": lambda step: [("set_function_part", _FUNCTION_PARTS.get(step.arg, "__annotations__"))],
    "RETURN_VALUE": [("return",)],
    "RETURN_CONST": lambda step: [("constant", step.argval), ("return",)],
    "RETURN_GENERATOR": [("constant", None)],
    "YIELD_VALUE": [("yield",)],
    "SEND": lambda step: [("pop",), ("delegate",), ("jump", None, step.argval)],
    # Jumps and loops
    **dict.fromkeys(
        ("JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT"), lambda step: [("jump", None, step.argval)]
    ),
    **{f"POP_JUMP_{way}IF_TRUE": _jump_if(True) for way in ("", "FORWARD_", "BACKWARD_")},
    **{f"POP_JUMP_{way}IF_FALSE": _jump_if(False) for way in ("", "FORWARD_", "BACKWARD_")},
    **{f"POP_JUMP_{way}IF_NONE": _jump_if_none(True) for way in ("", "FORWARD_", "BACKWARD_")},
    **{f"POP_JUMP_{way}IF_NOT_NONE": _jump_if_none(False) for way in ("", "FORWARD_", "BACKWARD_")},
    "JUMP_IF_TRUE_OR_POP": lambda step: [("copy", 1), ("jump_if", True, step.argval), ("pop",)],
    "JUMP_IF_FALSE_OR_POP": lambda step: [("copy", 1), ("jump_if", False, step.argval), ("pop",)],
    "FOR_ITER": lambda step: [("for", None, step.argval)],
    # Our loop takes its iterable off the stack. From 3.13 on, the next instruction expects to do that.
    "END_FOR": _null_if(_VERSION >= (3, 13)),
    # Exceptions, `with` and `match`
    "RAISE_VARARGS": lambda step: [*[("pop",)] * (step.arg == 2), ("raise" if step.arg else "raise_again",)],
    "RERAISE": [("raise",)],
    "PUSH_EXC_INFO": [("save", EXCEPTION), ("swap", 2), ("copy", 1), ("store", EXCEPTION)],
    "POP_EXCEPT": [("store", EXCEPTION)],
    "CHECK_EXC_MATCH": [("copy", 2), ("swap", 2), _apply(isinstance, 2)],
    "BEFORE_WITH": [("copy", 1), _apply(protocols.bound_exit, 1), ("swap", 2), _apply(protocols.enter, 1)],
    "LOAD_SPECIAL": _special,
    "WITH_EXCEPT_START": [("copy", 5 if _VERSION >= (3, 14) else 4), ("copy", 2), _apply(protocols.exit_with, 2)],
    "GET_LEN": [("copy", 1), _apply(len, 1)],
    "MATCH_MAPPING": [("copy", 1), _apply(protocols.is_mapping, 1)],
    "MATCH_SEQUENCE": [("copy", 1), _apply(protocols.is_sequence, 1)],
    "MATCH_KEYS": [("copy", 2), ("copy", 2), _apply(protocols.matched_keys, 2)],
    "MATCH_CLASS": lambda step: [("constant", step.arg), _apply(protocols.matched_class, 4)],
}


def check_version() -> None:
    """Refuses a Python whose bytecode we do not know."""
    if _VERSION > _NEWEST:
        raise UnsupportedError("code can be traced on Python 3.11 to 3.14: convert it with one of those")


def decode(code: CodeType) -> list[Instruction]:
    """Our instructions for a code object. Jumps and handlers point at positions in that list."""
    steps = list(dis.get_instructions(code))
    translated = [_translated(code, steps, place) for place in range(len(steps))]
    positions, count = {}, 0
    for step, ours in zip(steps, translated, strict=True):
        positions[step.offset] = count
        count += len(ours)

    handlers = {}
    # From 3.12 on, a generator has a handler of its own for StopIteration. Our `raise` does that for all versions.
    for_generators = {step.offset for step in steps if step.argrepr == "INTRINSIC_STOPITERATION_ERROR"}
    for entry in dis.Bytecode(code).exception_entries:  # type: ignore[attr-defined]
        if entry.target in for_generators:
            continue
        handler = Handler(positions[entry.target], entry.depth, int(entry.lasti))
        handlers.update(dict.fromkeys(range(entry.start, entry.end, 2), handler))

    instructions, line = [], code.co_firstlineno
    for step, ours in zip(steps, translated, strict=True):
        line = (step.positions and step.positions.lineno) or line
        for place, (name, *rest) in enumerate(ours):
            operands: list[Any] = [*rest, None, None]
            argument, target = operands[:2]
            source = step.positions, name, place
            instructions.append(
                Instruction(name, argument, positions.get(target), handlers.get(step.offset), line, source)
            )
    return instructions


def _translated(code: CodeType, steps: list[dis.Instruction], place: int) -> Steps:
    """Our steps for one of Python's instructions."""
    step = steps[place]
    if step.opname == "CALL":
        # Before 3.13, an instruction of its own names the keywords of the next call.
        before = (other for other in reversed(steps[max(place - 4, 0) : place]) if other.opname not in _BEFORE_A_CALL)
        if (names := next(before, step)).opname == "KW_NAMES":
            return [("constant", code.co_consts[names.arg or 0]), ("call_with_names", step.arg)]
    found = _TABLE.get(step.opname, [("unsupported", _CONSTRUCTS.get(step.opname, step.opname))])
    return found(cast(_Raw, step)) if callable(found) else found
