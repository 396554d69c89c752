"""A fitted model that traced code calls is not traced: its own plugin's converter builds it."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onnxhub.ir import Answers, Table, Value
from onnxhub.ir.answers import ESTIMATOR_METHODS
from onnxhub.ir.tables import Unread
from onnxhub.ir.writer import Guard
from onnxhub.plugins.claims import converted_base
from onnxhub.trace.flow.state import refuse, running
from onnxhub.trace.interpreter.arguments import is_users, of_all_rows, package_of
from onnxhub.trace.interpreter.calls import call
from onnxhub.trace.libraries.guards import take_over
from onnxhub.trace.libraries.numpy.in_python import of_length
from onnxhub.trace.libraries.tables import as_symbolic, as_table, is_tensor
from onnxhub.trace.rules import Native
from onnxhub.trace.values.arrays import Array
from onnxhub.trace.values.containers import members_of
from onnxhub.trace.values.entries import are_plain
from onnxhub.trace.values.local import Local, as_local, as_one_row
from onnxhub.trace.values.one_row import wrapped
from onnxhub.trace.values.records import Row
from onnxhub.trace.values.scalars import Scalar
from onnxhub.trace.values.symbolic import Symbolic, mixes_rows

_AS_PREDICT = ("predict_on_batch", "inplace_predict", "__call__")
METHODS = (*ESTIMATOR_METHODS, *_AS_PREDICT)

_FITTING = ("fit", "fit_transform", "fit_predict", "partial_fit")
_HARMLESS = ("verbose", "batch_size", "training")
_MOST_ROWS = 16
"""Of what the code makes for one row or request. The model is built once for each."""


def stand_in(function: Any, has_data: bool) -> object:
    """What is called in place of a model's method."""
    is_method = isinstance(function, types.MethodType)
    model, name = function, "__call__"
    if is_method:
        model, name = function.__self__, getattr(function, "__name__", "")
    if isinstance(model, type | types.FunctionType | types.BuiltinFunctionType) or name not in (*METHODS, *_FITTING):
        return None
    written: Any = function.__func__ if is_method else getattr(type(model), name, None)
    outermost = written
    while hasattr(written, "__wrapped__") and not is_users(written):
        written = written.__wrapped__
    if has_data and _is_frameworks(model, written):
        return Native(functools.partial(call_model, model, name))
    # A framework may have wrapped the user's method, as scikit-learn does for `set_output`.
    is_wrapped = written is not outermost and is_users(written) and hasattr(model, "fit")
    return types.MethodType(written, model) if is_wrapped else None


def _is_frameworks(model: object, function: object) -> bool:
    """Whether it is a framework's own method, of a model that a plugin converts."""
    base, operator = converted_base(type(model)), running().op.operator
    if base is None or (operator is not None and operator.source is model and base is type(model)):
        return False  # its converter is the one that traces it
    return package_of(function) in {package_of(kind) for kind in base.__mro__}


def call_model(model: object, name: str, /, *arguments: object, **options: object) -> object:
    """`model.name(data)`, built by the model's converter. An option that would change the answer is refused."""
    title = f"{type(model).__name__}.{name}"
    if name in _FITTING:
        mixes_rows(title)
    if not arguments:
        arguments = tuple(options.pop(key) for key in ("X", "x", "data", "y", "raw_documents") if key in options)
    if len(arguments) != 1:
        refuse(f"{title} can be traced with its data as the only argument")
    for option, value in options.items():
        if (option not in _HARMLESS and value is not None) or (option == "training" and value):
            refuse(f"the argument {option} of {title} cannot be traced")
    return for_any_rows(
        functools.partial(_answer, model, name), _of_its_sizes(model, _of_its_width(model, arguments[0]))
    )


def _of_its_sizes(model: object, data: object) -> object:
    """An image of any size must have the one that the network takes."""
    wanted = getattr(model, "input_shape", None)
    if not isinstance(data, Local) or None not in data.array.sizes or not isinstance(wanted, tuple):
        return data
    if len(wanted) != data.ndim or None in wanted[1:]:
        return data
    trace, x = running(), data.one_row().value
    op, sizes = trace.op, np.array(wanted[1:])
    differs = ~op.Equal(op.Shape(x)[1:], sizes)[None]
    trace.fail_where(
        trace.test(differs, trace.rows), f"an array does not have the shape {wanted[1:]}, which the model takes"
    )
    # Another size is padded or cut, so that the guard is what fails.
    pads = op.vector([0] * (x.rank + 1), sizes - op.Shape(x)[1:])
    return as_one_row(Array(op.Pad(x, pads).refine((x.dims[0], *wanted[1:]))))


def _of_its_width(model: object, data: object) -> object:
    """One row, as a list whose length depends on the data, must have as many values as the model takes."""
    if not isinstance(data, list) or len(data) != 1 or not isinstance(data[0], list) or are_plain(data[0]):
        return data
    width = getattr(model, "n_features_in_", None) or getattr(model, "input_shape", [None])[-1]
    if isinstance(width, int | np.integer):
        return [call(of_length, data[0], int(width))]
    return data


def for_any_rows(function: Callable[[Any], object], data: object) -> Any:
    """Calls a function of a batch. If the code has made the data for one row or request, it gets that back too."""
    if _is_batch(data):
        return function(data)
    if running().lanes is not running().rows:
        refuse("it calls a model for each item of a list: call it on the whole text or row")
    if isinstance(data, dict) and any(isinstance(part, Local) for part in data.values()):
        return wrapped(function({key: as_local(part).one_row() for key, part in data.items()}))
    if isinstance(data, Local) and data.ndim and data.shape[0] == 1:
        return wrapped(function(data.one_row()))
    if isinstance(data, list | tuple) and len(data) > 1 and all(isinstance(x, Local) and x.ndim > 1 for x in data):
        return wrapped(function([part.one_row() for part in data]))
    rows = data
    if isinstance(data, dict):
        rows = [data]
    elif isinstance(data, Local):
        rows = data.entries()
    if not isinstance(rows, list | tuple) or not are_plain(rows) or not 0 < len(rows) <= _MOST_ROWS:
        refuse(f"for one row or request, a model can be given a list of 1 to {_MOST_ROWS} rows")
    results = [wrapped(function(_as_batch(row))) for row in rows]
    return results[0] if len(results) == 1 else np.concatenate(results)


def _is_batch(data: object) -> bool:
    """Whether it is or holds data of all rows, and not of one."""
    if isinstance(data, list | tuple | dict):
        return any(map(_is_batch, members_of(data)))
    return isinstance(data, Symbolic) and not isinstance(data, Scalar | Local | Row)


def _as_batch(row: object) -> Any:
    return of_all_rows(as_local(row) if isinstance(row, np.ndarray | Row) else row)


@dataclass
class _Converted:
    """A model is converted once for one input, whichever methods are called, and on however many paths."""

    answers: Answers
    guards: list[Guard]
    results: dict[str, tuple[object, list[Guard]]] = field(default_factory=dict)


def _answer(model: object, name: str, data: object) -> object:
    """One method's result for a batch. The model's guards hold for the rows that come this way."""
    trace = running()
    method = "predict" if name in _AS_PREDICT else name
    converted = _converted(model, method, _tables(data))
    if name in converted.answers:
        method = name
    if method not in converted.results:
        with trace.guards_taken() as guards:
            converted.results[method] = converted.answers[method], guards
    result, guards = converted.results[method]
    take_over([*converted.guards, *guards])
    return symbolic_result(result)


def symbolic_result(result: Any) -> object:
    """What the code gets for a converter's tables and tensors."""
    running().has_model = True
    if isinstance(result, dict):
        return {key: symbolic_result(part) for key, part in result.items()}
    if isinstance(result, list | tuple):
        return list(map(symbolic_result, result))
    if isinstance(result, Value) and result.rank == 1:
        return Array.whole(result)
    return as_symbolic(result)


def _converted(model: object, method: str, x: object) -> _Converted:
    """The model's conversion for this input, which is made when it is first needed."""
    trace, op = running(), running().op
    attributes = {"inverse": method == "inverse_transform", "transforms": method == "transform"}
    key = (id(model), *attributes.values(), _identity(x), op.writer.block.graph)
    known: dict[object, _Converted] = trace.shared.setdefault(_converted, {})
    if key not in known:
        assert op.context.convert_part is not None
        path = f"{op.writer.path}/{type(model).__name__}".lstrip("/")
        chosen = {name: True for name, holds in attributes.items() if holds}
        with trace.guards_taken() as guards:
            made = op.context.convert_part(model, x, path, kind=converted_base(type(model)), **chosen)
        if not isinstance(made, Answers):
            made = Answers(**{method: made})  # type: ignore[arg-type]
        known[key] = _Converted(made, guards)
    return known[key]


def _tables(data: Any) -> object:
    """A network may take a list or a dict of arrays."""
    if isinstance(data, dict):
        return {key: _tables(part) for key, part in data.items()}
    if isinstance(data, list | tuple):
        return list(map(_tables, data))
    if is_tensor(data) and data.dtype.kind == "f":
        # Only a network takes these, and what it makes of NaN depends on its framework's kernels.
        data.op.doubt(~(abs(data.value) < np.inf))
    return data.value if is_tensor(data) else as_table(data)


def _block_identity(block: object) -> object:
    """Equal for two blocks of a table that hold the same columns."""
    if isinstance(block, Unread):
        return tuple(block.positions)
    return getattr(block, "raw", block)


def _identity(x: object) -> object:
    """Equal for two inputs that hold the same columns."""
    if not isinstance(x, Table):
        return x.raw if isinstance(x, Value) else object()
    blocks = map(_block_identity, x.blocks)
    return (*blocks, *(x.names or ()), x.flat)
