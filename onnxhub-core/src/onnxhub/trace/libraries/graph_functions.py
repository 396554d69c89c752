"""What a plugin's rule can call to build nodes itself, or to have a whole model converted."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from onnxhub.frontends.embedded import Embedded
from onnxhub.ir import Value
from onnxhub.ir.types import dtype_name
from onnxhub.options import InputSpec
from onnxhub.trace.flow.lanes import is_shared
from onnxhub.trace.flow.state import refuse, running
from onnxhub.trace.interpreter.arguments import holds_symbolic
from onnxhub.trace.libraries.guards import take_over
from onnxhub.trace.libraries.models import for_any_rows, symbolic_result
from onnxhub.trace.libraries.tables import as_table, is_tensor
from onnxhub.trace.rules import Native
from onnxhub.trace.values.local import Local
from onnxhub.trace.values.scalars import Number, Scalar


def _call(model: object, inputs: object, *, states_types: bool) -> object:
    """`call_whole_model(model, inputs, states_types=...)` gives, in a rule, the outputs of a model by their names.

    The model is one that a front end converts. `inputs` is a list or a dict of arrays. With `states_types=False` the
    model is told their types, as by `--inputs`.
    """
    function = functools.partial(_on_batch, model, states_types)
    if isinstance(inputs, list | tuple) and any(isinstance(x, Local) for x in inputs):
        return for_any_rows(lambda named: function(list(named.values())), dict(enumerate(inputs)))
    return for_any_rows(function, inputs)


def _on_table(function: Callable[..., object], data: Any, *sizes: object) -> object:
    """`on_table(function, data)` has `function(table)` build nodes, in a rule, for a batch or for one request's rows.

    The function is run as a converter is, and gives a Value, a Table or a list of them. Bind constants with `partial`.
    An array of more than two axes, or with a free size, comes as a Value. So does each further argument, which is a
    constant or a number made from free sizes.
    """

    def on_batch(batch: Any) -> object:
        with running().guards_taken() as guards:
            data = batch.value if is_tensor(batch) else as_table(batch)
            made = function(data, *map(_shared_number, sizes))
        take_over(guards)
        return symbolic_result(made)

    return for_any_rows(on_batch, data)


def _shared_number(x: object) -> Value:
    """A constant, or a number that all rows share, as a vector of one entry."""
    if not isinstance(x, Number):
        return running().op.constant(np.array([x]))
    if not is_shared(x.value):
        refuse("a size would differ from row to row: compute it from constants, or from the sizes of the array")
    return x.value.op.Reshape(x.value, [1])


def _is_data(x: object) -> bool:
    """`is_data(x)` tells, in a rule, whether a value depends on the rows. Any other is a constant of the file."""
    return holds_symbolic(x)


def _is_of_one_row(x: object) -> bool:
    """`is_of_one_row(x)` tells, in a rule, an array of one row or request from one whose first axis is the rows."""
    return isinstance(x, Local | Scalar)


def public(function: Callable[..., object], *, raw: bool = False) -> Native:
    """A function as plugins' rules call it, with its docstring."""
    native = Native(function, raw=raw)
    vars(native)["__doc__"] = function.__doc__
    return native


call_whole_model = public(_call)
on_table = public(_on_table)
is_data = public(_is_data, raw=True)
is_of_one_row = public(_is_of_one_row, raw=True)


def _on_batch(model: object, states_types: bool, inputs: Any) -> object:
    """Converts a whole model for these inputs, and takes over its guards."""
    trace, op = running(), running().op
    given = inputs if isinstance(inputs, dict) else {f"x{place}": x for place, x in enumerate(inputs)}
    tensors = {name: _tensor(x) for name, x in given.items()}
    specs = [InputSpec(name, dtype_name(x.dtype), (None, *x.dims[1:])) for name, x in tensors.items()]
    embedded = Embedded(model, type(model).__name__.strip("_"), specs=() if states_types else specs)
    assert op.context.convert_part is not None
    with trace.guards_taken() as guards:
        arguments = tensors if isinstance(inputs, dict) else list(tensors.values())
        made = op.context.convert_part(embedded, arguments, op.writer.path)
    take_over(guards)
    return symbolic_result(made)


def _tensor(data: Any) -> Value:
    value: Value = data.value if is_tensor(data) else as_table(data).tensor()
    return value
