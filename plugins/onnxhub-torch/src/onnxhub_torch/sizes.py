"""What `torch.export` has assumed of the free sizes. Its ONNX graph says nothing of that, and may be wrong elsewhere.

Most assumptions are harmless, as that a tensor is not empty. So each is tried at the nearest sizes that break it:

- If PyTorch and the graph agree there, it is dropped.
- If PyTorch raises, or those sizes are too large to try, it becomes a guard.
- Otherwise the code branches on a size, and the graph is of no use.
"""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnxruntime
import sympy

from onnxhub import UnsupportedError
from onnxhub.ir import Array, Builder, Value
from onnxhub.verify import differing_rows
from onnxhub_torch.calls import Call
from onnxhub_torch.exporters import Axes, Exported

Sizes = Mapping[str, int]
_MOST_ITEMS = 1 << 22
"""Of the inputs that are tried."""
_LARGEST = 4_200
_NEAR = 17


def assumptions(exported: Exported, axes: Axes) -> list[Any]:
    """As SymPy conditions on the names of the free axes."""
    if exported.program is None or not any(axes):
        return []
    program = exported.program
    nodes = {node.name: node for node in program.graph.find_nodes(op="placeholder")}
    names: dict[Any, Any] = {}
    stated = []
    for name, free in zip(program.graph_signature.user_inputs, axes, strict=True):
        for axis, title in free.items():
            size = nodes[name].meta["val"].shape[axis].node
            names.setdefault(size.expr, sympy.Symbol(title, integer=True))
            stated.append(sympy.Eq(size.expr, sympy.Symbol(title, integer=True)))
            environment = size.shape_env
    stated += [guard.expr for guard in environment.guards]
    stated += [check.expr for checks in environment.deferred_runtime_asserts.values() for check in checks]
    for symbol, bounds in program.range_constraints.items():
        stated += [symbol >= int(bounds.lower)] if bounds.lower.is_Integer else []
        stated += [symbol <= int(bounds.upper)] if bounds.upper.is_Integer else []
    conditions = {condition.xreplace(environment.replacements).xreplace(names) for condition in stated}
    known = {sympy.Symbol(title, integer=True) for free in axes for title in free.values()}
    return sorted((item for item in conditions if item.free_symbols and item.free_symbols <= known), key=str)


def needing_guards(
    call: Call, exported: Exported, conditions: Sequence[Any], sizes: Sizes, examples: Callable[[Sizes], list[Array]]
) -> list[Any]:
    """The conditions that the file must check. `sizes` are those of the export, and `examples` makes inputs of any."""
    open_graph = functools.cache(functools.partial(_session, exported))

    @functools.cache
    def is_harmless(*changed: tuple[str, int]) -> bool:
        arrays = examples(dict(changed))
        try:
            expected = call.answers(arrays)
        except Exception:
            return False
        if not _agrees(open_graph(), arrays, expected):
            where = " and ".join(f"{name} is {size}" for name, size in changed if size != sizes[name])
            raise UnsupportedError(f"its code takes another way where {where}")
        return True

    items = sum(array.size for array in examples(sizes))
    guarded = []
    for condition in conditions:
        breaches = list(_breaches(condition, sizes, _MOST_ITEMS // max(items, 1)))
        if not breaches or not all([is_harmless(*breach.items()) for breach in breaches]):  # noqa: C419 - each may raise
            guarded.append(condition)
    return guarded


def _breaches(condition: Any, sizes: Sizes, most_growth: int) -> Iterator[Sizes]:
    """For each axis: the nearest size below and above at which the condition is false, while the others stay."""
    numbers = [abs(int(number)) for number in condition.atoms(sympy.Integer)]
    for name in sorted(symbol.name for symbol in condition.free_symbols):
        own = sizes[name]
        landmarks = {*range(own - _NEAR, own + _NEAR), *(2**power for power in range(13))}
        landmarks |= {number + step for number in (1, *numbers, *sizes.values()) for step in (-1, 0, 1)}
        below = sorted((size for size in landmarks if 0 < size < own), reverse=True)
        above = sorted(size for size in landmarks if own < size <= min(_LARGEST, own * most_growth))
        for side in (below, above):
            tries = ({**sizes, name: size} for size in side)
            if breach := next((other for other in tries if not _holds(condition, other)), None):
                yield breach


def _holds(condition: Any, sizes: Sizes) -> bool:
    try:
        return bool(
            condition.xreplace({symbol: sympy.Integer(sizes[symbol.name]) for symbol in condition.free_symbols})
        )
    except (ZeroDivisionError, AssertionError, TypeError):  # PyTorch's functions check their arguments
        return False


def _session(exported: Exported) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(exported.proto.SerializeToString(), options, ["CPUExecutionProvider"])


def _agrees(session: onnxruntime.InferenceSession, arrays: Sequence[Array], expected: Mapping[str, Array]) -> bool:
    try:
        actual = session.run(None, {port.name: x for port, x in zip(session.get_inputs(), arrays, strict=True)})
    except Exception:
        return False
    if [x.shape for x in actual] != [x.shape for x in expected.values()]:
        return False
    pairs = zip(actual, expected.values(), strict=True)
    return not any(differing_rows(np.atleast_1d(ours), np.atleast_1d(theirs))[0].any() for ours, theirs in pairs)


_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "Add": lambda op, a, b: a + b,
    "Mul": lambda op, a, b: a * b,
    "Pow": lambda op, base, power: base**power,
    "Mod": lambda op, a, b: op.Mod(a, b),
    "PythonMod": lambda op, a, b: op.Mod(a, b),
    "FloorDiv": lambda op, a, b: (a - op.Mod(a, b)) / b,
    "Max": lambda op, a, b: op.Max(a, b),
    "Min": lambda op, a, b: op.Min(a, b),
    "Equality": lambda op, a, b: op.Equal(a, b),
    "Unequality": lambda op, a, b: ~op.Equal(a, b),
    "LessThan": lambda op, a, b: a <= b,
    "GreaterThan": lambda op, a, b: a >= b,
    "StrictLessThan": lambda op, a, b: a < b,
    "StrictGreaterThan": lambda op, a, b: a > b,
    "And": lambda op, a, b: a & b,
    "Or": lambda op, a, b: a | b,
}


def guard(op: Builder, conditions: Sequence[Any], sizes: Mapping[str, Value]) -> None:
    """Makes the file fail where a condition is false. An empty input has no answers that could be wrong."""

    def built(term: Any) -> Value:
        if term.is_Symbol:
            return sizes[term.name]
        if term.is_Integer:
            return op.constant(int(term))
        if isinstance(term, sympy.Not):
            return ~built(term.args[0])
        if type(term).__name__ not in _FUNCTIONS:
            raise UnsupportedError(f"its code needs a condition on its sizes that cannot be converted: {term}")
        return functools.reduce(functools.partial(_FUNCTIONS[type(term).__name__], op), map(built, term.args))

    for condition in conditions:
        is_empty = op.Equal(math.prod(sizes[symbol.name] for symbol in sorted(condition.free_symbols, key=str)), 0)
        op.require(built(condition) | is_empty, f"the network takes only sizes for which {condition}")
