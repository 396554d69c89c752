"""What each instruction does that goes on to the next. Those that jump are in `run.py`."""

from __future__ import annotations

import builtins
import operator
import types
from collections.abc import Callable
from typing import Any, cast

from onnxhub.errors import UnsupportedError
from onnxhub.trace.flow.conditions import NEVER
from onnxhub.trace.flow.state import refuse, running, throw
from onnxhub.trace.interpreter import protocols
from onnxhub.trace.interpreter.arguments import PLAIN
from onnxhub.trace.interpreter.attributes import store_lasting
from onnxhub.trace.interpreter.calls import call, on_constants
from onnxhub.trace.interpreter.decode import EXCEPTION, NULL
from onnxhub.trace.interpreter.evidence import note_constant
from onnxhub.trace.interpreter.frames import Frame
from onnxhub.trace.interpreter.iterators import Generator
from onnxhub.trace.interpreter.loops import for_each
from onnxhub.trace.values.choices import ABSENT, Choice, narrowed
from onnxhub.trace.values.entries import Maybe, are_plain, present
from onnxhub.trace.values.local import current
from onnxhub.trace.values.merging import by_value, for_each_case
from onnxhub.trace.values.unknown import Unknown

INSTRUCTIONS: dict[str, Callable[[Frame, object], None]] = {}

_QUICK = frozenset([bool, int, float, str])
_QUICK_OPERATORS = frozenset(
    getattr(operator, name) for name in ("add", "iadd", "sub", "isub", "mul", "eq", "ne", "lt", "le", "gt", "ge")
)


def _instruction(function: Callable[[Frame, Any], None]) -> Callable[[Frame, Any], None]:
    """Registers a function as the instruction of its name."""
    INSTRUCTIONS[function.__name__.strip("_")] = function
    return function


def _push(frame: Frame, value: object) -> None:
    """Pushes a value as the running path reads it. In the user's code, verification is told of constants."""
    value = narrowed(value)
    if frame.file is not None:
        note_constant(value)
    frame.stack.append(value)


def _push_variable(frame: Frame, value: object, name: str) -> None:
    """The rows for which the variable is not set raise."""
    if value is ABSENT or isinstance(value, Choice):
        error = UnboundLocalError(f"the variable {name} is read before it is set")
        if not isinstance(value, Choice):
            throw(error)
        running().raise_where(value.cases.get(id(ABSENT), (NEVER,))[0], error)
    _push(frame, value)


@_instruction
def _constant(frame: Frame, value: object) -> None:
    _push(frame, value)


@_instruction
def _pop(frame: Frame, _: None) -> None:
    frame.stack.pop()


@_instruction
def _copy(frame: Frame, depth: int) -> None:
    frame.stack.append(frame.stack[-depth])


@_instruction
def _swap(frame: Frame, depth: int) -> None:
    stack = frame.stack
    stack[-1], stack[-depth] = stack[-depth], stack[-1]


@_instruction
def _load(frame: Frame, name: str) -> None:
    _push_variable(frame, vars(frame.variables).get(name, ABSENT), name)


@_instruction
def _save(frame: Frame, name: str) -> None:
    """Pushes a variable that will be put back, whether it is set or not."""
    frame.stack.append(vars(frame.variables).get(name, ABSENT))


@_instruction
def _store(frame: Frame, name: str) -> None:
    frame.set(name, frame.stack.pop())


@_instruction
def _delete(frame: Frame, name: str) -> None:
    frame.set(name, ABSENT)


@_instruction
def _make_cell(frame: Frame, name: str) -> None:
    value = vars(frame.variables).get(name, ABSENT)
    cell = types.CellType()
    if value is not ABSENT:
        cell.cell_contents = value
    frame.set(name, running().heap.adopt(cell))


def _contents(cell: types.CellType) -> object:
    """`ABSENT` for an empty cell."""
    try:
        return cell.cell_contents
    except ValueError:
        return ABSENT


@_instruction
def _load_cell(frame: Frame, name: str) -> None:
    def read(cell: types.CellType) -> Any:
        slot = running().heap.slot(cell, name)
        return _contents(cell) if slot is None else vars(slot)["value"]

    _push_variable(frame, for_each_case(vars(frame.variables)[name], read), name)


@_instruction
def _store_cell(frame: Frame, name: str) -> None:
    heap, value = running().heap, frame.stack.pop()

    def store(cell: types.CellType) -> None:
        if heap.owns(cell):
            heap.touch(cell).cell_contents = value
        else:
            store_lasting(cell, name, _contents(cell), value)

    for_each_case(vars(frame.variables)[name], store)


@_instruction
def _delete_cell(frame: Frame, name: str) -> None:
    frame.stack.append(ABSENT)
    _store_cell(frame, name)


@_instruction
def _load_global(frame: Frame, name: str) -> None:
    known = frame.function.__globals__
    slot = running().heap.slot(known, name)
    value = known.get(name, ABSENT) if slot is None else vars(slot)["value"]
    if value is ABSENT:
        value = cast(Any, frame.function).__builtins__.get(name, ABSENT)
    if value is ABSENT:
        throw(NameError(f"name {name!r} is not defined"))
    _push_variable(frame, value, name)


@_instruction
def _store_global(frame: Frame, name: str) -> None:
    known = frame.function.__globals__
    store_lasting(known, name, known.get(name, ABSENT), frame.stack.pop())


@_instruction
def _import_name(frame: Frame, name: str) -> None:
    level, names = frame.pop(2)
    known = {key: frame.function.__globals__.get(key) for key in ("__name__", "__package__", "__spec__")}
    frame.stack.append(on_constants(builtins.__import__, (name, known, None, names, level), {}))


@_instruction
def _apply(frame: Frame, how: tuple[Callable[..., object], int]) -> None:
    function, count = how
    operands = frame.pop(count)
    is_quick = count == 2 and type(operands[0]) is type(operands[1]) and type(operands[0]) in _QUICK
    if is_quick and function in _QUICK_OPERATORS and (type(operands[0]) is not str or function is operator.eq):
        frame.stack.append(function(*operands))
    else:
        _push(frame, call(function, *operands))


@_instruction
def _into(frame: Frame, how: tuple[Callable[..., object], int, int]) -> None:
    """Adds to the container that a comprehension or a display is building."""
    function, count, depth = how
    operands = frame.pop(count)
    call(function, frame.stack[-depth], *operands)


@_instruction
def _build_tuple(frame: Frame, count: int) -> None:
    frame.stack.append(tuple(frame.pop(count)))


@_instruction
def _build_list(frame: Frame, count: int) -> None:
    frame.stack.append(running().heap.adopt(frame.pop(count)))


@_instruction
def _build_slice(frame: Frame, count: int) -> None:
    frame.stack.append(slice(*frame.pop(count)))


@_instruction
def _build_dict(frame: Frame, count: int) -> None:
    items = frame.pop(2 * count)
    frame.stack.append(_dict_of(items[::2], items[1::2]))


@_instruction
def _build_keyed_dict(frame: Frame, count: int) -> None:
    *values, keys = frame.pop(count + 1)
    frame.stack.append(_dict_of(keys, values))


def _dict_of(keys: list[object], values: list[object]) -> object:
    """A dict display. Keys that are data, or have methods of their own, go through the rule for `dict`."""
    pairs = tuple(zip(keys, values, strict=True))
    if all(type(key) in PLAIN for key in keys):
        return running().heap.adopt(dict(pairs))
    return call(dict, pairs)


@_instruction
def _unpack(frame: Frame, counts: tuple[int, int | None]) -> None:
    items = frame.stack.pop()
    if not (isinstance(items, tuple) and counts == (len(items), None)):
        items = narrowed(call(protocols.unpacked, items, *counts))
    if isinstance(items, Unknown):
        items.refuse()
    frame.stack += reversed(items)


def _callee(frame: Frame, arguments: list[object]) -> tuple[object, list[Any]]:
    """Two slots lie under the arguments: the function, and either `NULL` or its first argument."""
    function, *first = (x for x in frame.pop(2) if x is not NULL)
    if function is super and not first and not arguments:
        known = vars(frame.variables)
        own = known[frame.function.__code__.co_varnames[0]]
        if isinstance(own, types.CellType):
            own = own.cell_contents
        first = [known["__class__"].cell_contents, own]
    return function, [*first, *arguments]


@_instruction
def _call(frame: Frame, count: int) -> None:
    function, arguments = _callee(frame, frame.pop(count))
    _push(frame, call(function, *arguments))


@_instruction
def _call_with_names(frame: Frame, count: int) -> None:
    *given, names = frame.pop(count + 1)
    cut = count - len(names)
    function, arguments = _callee(frame, given[:cut])
    _push(frame, call(function, *arguments, **dict(zip(names, given[cut:], strict=True))))


@_instruction
def _call_unpacked(frame: Frame, _: None) -> None:
    given, named = frame.pop(2)
    function, first = _callee(frame, [NULL])

    def with_arguments(arguments: object) -> object:
        if not are_plain(arguments := present(current(arguments))):
            refuse("it unpacks a list whose length depends on the data into a call: pass the list itself")
        options = {} if named is NULL else keywords(by_value(named))
        return call(function, *first[:-1], *arguments, **options)

    if not isinstance(given, tuple):
        given = call(list, given)
    _push(frame, for_each_case(given, with_arguments))


def keywords(mapping: object) -> dict[str, object]:
    """The dict behind a `**`, with its values as they are. That of a key which some rows lack is `ABSENT` for those."""
    mapping = current(mapping)
    entries = present(current(by_value(call(list, mapping))))
    keys = [narrowed(entry.entry) if isinstance(entry, Maybe) else entry for entry in entries]
    if not all(isinstance(key, str) for key in keys):
        refuse("it unpacks a dict whose keys depend on the data into a call: give every key a value on each branch")
    if are_plain(entries):
        return {key: call(operator.getitem, mapping, key) for key in keys}
    return {key: call(dict.get, mapping, key, ABSENT) for key in keys}


@_instruction
def _make_function(frame: Frame, _: None) -> None:
    code = frame.stack.pop()
    cells = tuple(types.CellType() for _ in code.co_freevars)
    frame.stack.append(running().heap.adopt(types.FunctionType(code, frame.function.__globals__, closure=cells)))


@_instruction
def _set_function_part(frame: Frame, part: str) -> None:
    value, function = frame.pop(2)
    if part == "__closure__":
        made = types.FunctionType(function.__code__, function.__globals__, None, function.__defaults__, value)
        made.__kwdefaults__ = function.__kwdefaults__
        function = running().heap.adopt(made)
    elif part != "__annotations__":
        setattr(function, part, value)
    frame.stack.append(function)


@_instruction
def _raise(frame: Frame, _: None) -> None:
    def raised(error: Any) -> None:
        if isinstance(error, Unknown):
            error.refuse()
        if isinstance(error, UnsupportedError):  # a plugin's rule says so
            raise error
        throw(call(error) if isinstance(error, type) else error)

    for_each_case(frame.stack.pop(), raised)


@_instruction
def _raise_again(frame: Frame, _: None) -> None:
    handling: Any = frame
    while handling is not None and vars(handling.variables).get(EXCEPTION, ABSENT) is ABSENT:
        handling = handling.caller
    if handling is None:
        frame.stack.append(RuntimeError)
    else:
        frame.stack.append(vars(handling.variables)[EXCEPTION])
    _raise(frame, None)


@_instruction
def _delegate(frame: Frame, _: None) -> None:
    """`yield from` and `await`."""
    source = narrowed(frame.stack.pop())

    def hand_on(item: object) -> None:
        if frame.on_yield is None:
            refuse("it awaits something that cannot be traced")
        frame.on_yield(item)

    result = None
    if isinstance(source, Generator):
        result = source.feed(hand_on)
    elif getattr(type(source), "is_awaitable", False):
        result = source
    elif source is not None:
        for_each(source, hand_on)
    frame.stack.append(result)


@_instruction
def _unsupported(frame: Frame, construct: str) -> None:
    refuse(f"{construct} cannot be traced")


def variable(name: str) -> object:
    """What the running function knows by this name, for a library that looks into its caller."""
    frame = running().activation
    assert isinstance(frame, Frame)
    value = vars(frame.variables).get(name, ABSENT)
    if value is ABSENT:
        _load_global(frame, name)
    elif isinstance(value, types.CellType):
        _load_cell(frame, name)
    else:
        _load(frame, name)
    return frame.stack.pop()
