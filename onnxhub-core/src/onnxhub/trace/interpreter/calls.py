"""A call has a rule, is a model's, or is interpreted in turn. On constants, a library's function is simply run."""

from __future__ import annotations

import copy
import functools
import operator
import re
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from onnxhub.errors import OnnxHubError, UnsupportedError
from onnxhub.plugins.hints import missing_plugin
from onnxhub.trace.flow.conditions import ALWAYS, NEVER, Condition, constant
from onnxhub.trace.flow.heap import CONTAINERS
from onnxhub.trace.flow.state import Refusal, refuse, running, throw
from onnxhub.trace.interpreter import effects
from onnxhub.trace.interpreter.arguments import (
    PLAIN,
    Callback,
    Settler,
    adopted,
    holds_symbolic,
    is_interpreted,
    package_of,
)
from onnxhub.trace.interpreter.frames import misfit, where_absent
from onnxhub.trace.rules import Native, rule_for, rule_for_instance
from onnxhub.trace.values.choices import Choice, narrowed
from onnxhub.trace.values.local import Box, current
from onnxhub.trace.values.merging import branch, by_value, for_each_case, split
from onnxhub.trace.values.one_row import holds_one_row, on_batches
from onnxhub.trace.values.scalars import Number, Scalar
from onnxhub.trace.values.symbolic import ACROSS_ROWS, Symbolic, mixes_rows
from onnxhub.trace.values.unknown import Unknown, unknown

MUTATORS = frozenset(
    """append appendleft extend extendleft insert remove pop popleft popitem clear sort reverse rotate add discard
    update setdefault subtract move_to_end difference_update intersection_update write writelines put put_nowait inc
    dec observe set fill __setitem__ __delitem__""".split()  # noqa: SIM905
)
"""Methods that change their object, as all do that are given `inplace=True`."""

OWN_RULES_ONLY = ("numpy", "pandas", "polars", "scipy", "onnxhub")
"""Their Python code is never interpreted."""
_BUILT_IN_METHODS = (types.BuiltinMethodType, types.MethodWrapperType)


@dataclass(frozen=True, eq=False)
class Bound:
    """A method of a value that is not a real object."""

    function: Any
    owner: object


class _InLibrary(UnsupportedError):
    def __init__(self, title: str, cause: str) -> None:
        super().__init__(f"{title} cannot be traced ({cause})")
        self.cause = cause


def call(function: Any, /, *arguments: Any, **options: Any) -> Any:
    """What the user's code gets for `function(*arguments, **options)`."""
    if isinstance(function, Choice):
        return for_each_case(function, lambda one: call(one, *arguments, **options))
    if isinstance(function, Unknown):
        return function
    if isinstance(function, Callback):
        return call(function.function, *arguments, **options)
    if isinstance(function, Bound):
        return call(function.function, function.owner, *arguments, **options)
    if type(function) is functools.partial:
        return call(function.func, *function.args, *arguments, **function.keywords | options)
    if isinstance(function, Native):
        return _by_rule(function, function, arguments, options)

    unbound, owner = _unbound(function)
    for target, given in ((function, arguments), (unbound, (*owner, *arguments))):
        if (rule := None if target is None else rule_for(target)) and _is_due(rule, given, options):
            return _apply(rule, target, given, options)
    if isinstance(function, Symbolic) or type(function) in PLAIN - {type}:
        throw(TypeError("the object is not callable"))
    return _without_rule(function, unbound, owner, arguments, options)


def _is_due(rule: Callable[..., object], arguments: tuple[object, ...], options: dict[str, object]) -> bool:
    """Whether the rule stands for this call. On constants, the library's own function mostly runs."""
    if isinstance(rule, Native):
        return rule.always or holds_symbolic((arguments, options), or_code=rule.raw)
    return holds_symbolic((arguments, options), or_code=True)


def _apply(
    rule: Callable[..., object], function: object, arguments: tuple[object, ...], options: dict[str, object]
) -> object:
    """Runs a native rule, or interprets one that is plain Python."""
    if isinstance(rule, Native):
        return _by_rule(rule, function, arguments, options)
    if isinstance(rule, types.FunctionType) and (fault := misfit(rule, arguments, options)):
        refuse(f"{effects.title_of(function)} cannot be traced with {fault}")
    return running().interpret(rule, arguments, options)


def truth(x: Any) -> Condition:
    """Where `if x` is taken."""
    if not isinstance(x, bool | Number) or (isinstance(x, Number) and not x.is_bool):
        x = narrowed(call(bool, x))
    if isinstance(x, Choice):
        for case in x.cases.values():
            truth(case.value)
    if isinstance(x, Unknown):
        x.refuse()
    if isinstance(x, Number):
        return running().test(x.value, x.lanes)
    return constant(x)


def _unbound(function: object) -> tuple[object, tuple[object, ...]]:
    """For a method or a callable object: the function of its class, and the object."""
    if isinstance(function, types.MethodType):
        return function.__func__, (function.__self__,)
    if isinstance(function, _BUILT_IN_METHODS):
        owner = function.__self__
        if owner is None or isinstance(owner, types.ModuleType | type):
            return None, ()
        kind = getattr(function, "__objclass__", None) or _defining_class(owner, function.__name__)
        return getattr(kind, function.__name__, None), (owner,)
    if isinstance(function, types.FunctionType) or type(function) is type:
        return None, ()
    method = getattr(type(function), "__call__", None)  # noqa: B004 - the method itself is needed
    if method is type.__call__:
        return (None, ())
    return (method, (function,))


def _defining_class(owner: object, name: str) -> type:
    """Through `super()`, a subclass may reach a built-in method that it overrides."""
    built_in = (kind for kind in type(owner).__mro__ if isinstance(vars(kind).get(name), types.MethodDescriptorType))
    return next(built_in, type(owner))


def _without_rule(
    function: Any, unbound: object, owner: tuple[object, ...], arguments: tuple[object, ...], options: dict[str, object]
) -> object:
    """Tries a stand-in, the user's own code, a change of a library's object, and last the library's code."""
    trace = running()
    has_data = holds_symbolic((arguments, options))
    if (rule := rule_for_instance(function)) and _is_due(rule, (function, *arguments), options):
        return _apply(rule, rule, (function, *arguments), options)
    for find in trace.stand_ins:
        if (stand_in := find(function, has_data)) is not None:
            return call(stand_in, *arguments, **options)
    python = unbound if owner else function
    if is_interpreted(python):
        return trace.interpret(python, (*owner, *arguments), options)
    if hasattr(function, "cache_info") and (has_data or is_interpreted(function.__wrapped__)):
        return call(function.__wrapped__, *arguments, **options)
    if isinstance(function, type) and not owner and _is_built_here(function, has_data):
        return _construct(function, arguments, options)

    title = effects.title_of(function)
    if effects.service_of(function) or effects.writes_to_file(function):
        _refuse_effect(title, "reaches outside the process")
    name = getattr(function, "__name__", "")
    if owner and not isinstance(owner[0], type) and (name in MUTATORS or options.get("inplace") is True):
        is_ours = isinstance(owner[0], CONTAINERS) or trace.heap.owns(owner[0])
        if is_ours and isinstance(python, types.FunctionType):
            return trace.interpret(python, (*owner, *arguments), options)
        if options.get("inplace") or not hasattr(owner[0], "__array__") or name in ("fill", "sort", "insert", "pop"):
            return change(owner[0], lambda twin: getattr(twin, name), arguments, options)
    if (changing := effects.changing_result(function, arguments, options)) is not None:
        return changing
    if not has_data and not (owner and trace.heap.owns(owner[0]) and holds_symbolic(owner)):
        return on_constants(function, arguments, options)
    if owner and isinstance(function, types.MethodType) and not isinstance(unbound, types.FunctionType):
        return call(unbound, *owner, *arguments, **options)
    return _by_option(
        function, arguments, options, lambda: _library_code(function, python, (*owner, *arguments), options)
    )


def _library_code(
    function: object, python: object, arguments: tuple[object, ...], options: dict[str, object]
) -> object:
    """Interprets a library's Python function on the data, or else refuses it by name."""
    title, given = effects.title_of(function), (*arguments, *options.values())
    if (found := next((x for x in given if isinstance(x, Unknown)), None)) is not None:
        return found
    if isinstance(python, types.FunctionType) and package_of(python) not in OWN_RULES_ONLY:
        try:
            return running().interpret(python, arguments, options)
        except UnsupportedError as error:
            if hint := missing_plugin(package_of(python)):
                refuse(f"{title} {hint}")
            if isinstance(error, Refusal):
                raise
            # Only the outermost function and the innermost cause say anything to the user.
            raise _InLibrary(title, getattr(error, "cause", str(error))) from error
    is_batch = any(isinstance(x, Symbolic) and not isinstance(x, Scalar) for x in given)
    if is_batch and getattr(function, "__name__", "") in ACROSS_ROWS and options.get("axis") in (None, 0):
        mixes_rows(title)
    refuse(f"{title} cannot be traced: compute it in another way, or have a plugin give it a rule")


def _by_option(
    function: object, arguments: tuple[Any, ...], options: dict[str, object], attempt: Callable[[], object]
) -> object:
    """What cannot be traced for any value can still be worked out for each of a few."""
    for place, x in enumerate(arguments):
        if isinstance(x, Choice):
            before, after = arguments[:place], arguments[place + 1 :]
            return for_each_case(x, lambda one: call(function, *before, one, *after, **options))  # noqa: B023
    trace = running()
    limited = [place for place, x in enumerate(arguments) if isinstance(x, Scalar) and x.options is not None]
    if not limited:
        return attempt()
    start, activation = trace.path(), trace.activation
    try:
        return attempt()
    except UnsupportedError:
        trace.heap.go_to(start.version)
        trace.activation = activation
    place = limited[0]
    before, after = arguments[:place], arguments[place + 1 :]
    return for_each_option(arguments[place], lambda one: call(function, *before, one, *after, **options))


def for_each_option(x: Scalar, function: Callable[[object], object]) -> object:
    """`function(x)`, once for each constant that it may be."""
    assert x.options is not None
    *others, last = x.options
    tests = ((truth(call(operator.eq, x, option)), option) for option in others)
    return split((holds, functools.partial(function, option)) for holds, option in (*tests, (ALWAYS, last)))


def _by_rule(rule: Native, function: object, arguments: tuple[object, ...], options: dict[str, object]) -> object:
    """Runs a native rule once for each alternative of its arguments, and for each set of keywords."""

    def attempt() -> object:
        given, named = arguments, options
        if not rule.raw:
            settler = Settler(call)
            given = tuple(map(settler.settled, arguments))
            named = {name: settler.settled(x) for name, x in options.items()}
        try:
            if not rule.raw and holds_one_row((given, named)):
                return adopted([on_batches(rule.function, given, named)])
            return adopted([rule.function(*given, **named)])
        except (OnnxHubError, RecursionError):
            raise
        except Exception as error:
            raise UnsupportedError(_explained(error, function)) from error

    for name, x in options.items():
        if (absent := where_absent(x)) is not NEVER:
            others = {key: value for key, value in options.items() if key != name}
            without = functools.partial(_by_rule, rule, function, arguments, others)
            return branch(absent, without, lambda: _by_rule(rule, function, arguments, options | {name: narrowed(x)}))  # noqa: B023
    if rule.raw:
        return attempt()
    if not any(isinstance(x, Choice) for x in (*arguments, *options.values())):
        return _by_option(rule, arguments, options, attempt)
    for name, x in options.items():
        if isinstance(x, Choice):
            return for_each_case(by_value(x), lambda one: _by_rule(rule, function, arguments, options | {name: one}))  # noqa: B023
    merged = tuple(map(by_value, arguments))
    # An alternative may be a constant, for which the library's own function is due.
    return _by_option(function, merged, options, lambda: _by_rule(rule, function, merged, options))


def _explained(error: Exception, function: object) -> str:
    """A rule's own exception is a limit of the rule, and never the user's."""
    text = " ".join(str(error).split())[:200] if not holds_symbolic(error) else ""
    if found := re.fullmatch(r"(.+)\(\) got an unexpected keyword argument '(\w+)'.*", text):
        name = found[1].rpartition(".")[2].lstrip("_")
        if not isinstance(function, Native):
            name = effects.title_of(function)
        return f"the argument {found[2]} of {name.replace('<lambda>', 'this function')} cannot be traced"
    if text.endswith("cannot be traced"):
        return text
    title = "this" if isinstance(function, Native) else effects.title_of(function)
    return f"{title} cannot be traced with these arguments ({type(error).__name__}: {text})"


def _is_built_here(kind: type, has_data: bool) -> bool:
    """Whether the interpreter makes the instance, so that it can hold data."""
    methods = (kind.__new__, kind.__init__)  # type: ignore[misc]
    if issubclass(kind, BaseException) or any(map(is_interpreted, methods)):
        return True
    is_python = any(isinstance(method, types.FunctionType) for method in methods)
    return has_data and is_python and package_of(kind) not in OWN_RULES_ONLY


def _construct(kind: Any, arguments: tuple[object, ...], options: dict[str, object]) -> object:
    """`kind(*arguments, **options)`, by way of `__new__` and `__init__`."""
    if isinstance(kind.__new__, types.FunctionType):
        made = call(kind.__new__, kind, *arguments, **options)
    else:
        given = arguments if issubclass(kind, BaseException) else ()
        made = running().heap.adopt(kind.__new__(kind, *given))
    is_complete = isinstance(made, BaseException) and not isinstance(kind.__init__, types.FunctionType)
    if isinstance(made, kind) and kind.__init__ is not object.__init__ and not is_complete:
        call(kind.__init__, made, *arguments, **options)
    return made


def on_constants(function: Any, arguments: tuple[object, ...], options: dict[str, Any]) -> Any:
    """Has CPython run it. What it raises, the code raises."""
    trace, settler = running(), Settler(call, is_for_library=True)
    given = tuple(map(settler.settled, arguments))
    named = {name: settler.settled(x) for name, x in options.items()}
    loaded = trace.shared.setdefault(effects.is_loader, {})
    key = None
    if isinstance(function, types.FunctionType) and effects.is_loader(function):
        key = id(function), repr(given), repr(named)
    if key in loaded:
        return loaded[key][1]
    try:
        with effects.effects_stopped(function):
            results = [effects.watched(function, lambda: function(*given, **named))]
    except effects.Effect as effect:
        _refuse_effect(effects.title_of(function), str(effect))
    except (UnsupportedError, RecursionError):
        raise
    except Exception as error:
        throw(error)
    if key is not None and "loads" not in function.__name__:
        loaded[key] = (function, given), results[0]
    return adopted(results)


def _refuse_effect(title: str, effect: str) -> None:
    """Refuses a call that reaches outside, and names a smaller function to convert if there is one."""
    refuse(
        f"{title} {effect}, which no file can do: move that to the caller, and convert a function that takes what it "
        f"fetches as an argument and returns what it would write{effects.smaller_function()}"
    )


def change(
    owner: object, method: Callable[[Any], object], arguments: tuple[object, ...], options: dict[str, object]
) -> Any:
    """Calls a method that changes a library's object, on a copy that then takes its place."""
    now = current(owner)
    lost = unknown(f"it changes a {type(owner).__name__} and then uses it, which cannot be traced")
    if holds_symbolic((now, arguments, options)):
        put_in_place_of(owner, lost)
        return lost
    try:
        twin = copy.deepcopy(now)
    except Exception:
        put_in_place_of(owner, lost)
        return lost
    result = on_constants(method(twin), arguments, options)
    put_in_place_of(owner, twin)
    return result


def put_in_place_of(owner: object, value: object) -> None:
    """For the running path."""
    heap = running().heap
    box = heap.current(owner)
    if not isinstance(box, Box):
        box = Box()
        box.value = owner
        heap.replace(owner, box)
    heap.touch(box).value = value
    if not isinstance(value, Unknown | Symbolic):
        heap.alias(value, box)
