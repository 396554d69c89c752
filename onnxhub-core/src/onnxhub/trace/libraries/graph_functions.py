"""What a plugin's rule can call to build nodes itself, or to have a whole model converted."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from onnxhub.frontends.embedded import Embedded
from onnxhub.ir import Table, Value
from onnxhub.ir.types import dtype_name
from onnxhub.options import InputSpec
from onnxhub.trace.flow.state import running
from onnxhub.trace.interpreter.arguments import holds_symbolic
from onnxhub.trace.libraries.guards import take_over
from onnxhub.trace.libraries.models import for_any_rows, symbolic_result
from onnxhub.trace.libraries.tables import as_table, is_tensor
from onnxhub.trace.rules import Native
from onnxhub.trace.values.local import Local


def _call(model: object, inputs: Any, *, states_types: bool) -> Any:
    """`call_whole_model(model, inputs, states_types=...)` gives, in a rule, the outputs of a model by their names.

    The model is one that a front end converts. `inputs` is a list or a dict of arrays. With `states_types=False` the
    model is told their types, as by `--inputs`.
    """
    function = functools.partial(_on_batch, model, states_types)
    if isinstance(inputs, list | tuple) and any(isinstance(x, Local) for x in inputs):
        return for_any_rows(lambda named: function(list(named.values())), dict(enumerate(inputs)))
    return for_any_rows(function, inputs)


def _on_table(function: Callable[[Table], Any], data: Any) -> Any:
    """`on_table(function, data)` has `function(table)` build nodes, in a rule, for a batch or for one request's rows.

    The function is run as a converter is, and gives a Value, a Table or a list of them. Bind constants with `partial`.
    """

    def on_batch(batch: Any) -> Any:
        with running().guards_taken() as guards:
            made = function(as_table(batch))
        take_over(guards)
        return symbolic_result(made)

    return for_any_rows(on_batch, data)


def _is_data(x: Any) -> bool:
    """`is_data(x)` tells, in a rule, whether a value depends on the rows. Any other is a constant of the file."""
    return holds_symbolic(x)


def _public(function: Callable[..., Any], *, raw: bool = False) -> Native:
    native = Native(function, raw=raw)
    vars(native)["__doc__"] = function.__doc__
    return native


call_whole_model = _public(_call)
on_table = _public(_on_table)
is_data = _public(_is_data, raw=True)


def _on_batch(model: object, states_types: bool, inputs: Any) -> Any:
    trace, op = running(), running().op
    given = inputs if isinstance(inputs, dict) else {f"x{place}": x for place, x in enumerate(inputs)}
    tensors = {name: _tensor(x) for name, x in given.items()}
    specs = [InputSpec(name, dtype_name(x.dtype), (None, *x.dims[1:])) for name, x in tensors.items()]
    embedded = Embedded(model, type(model).__name__.strip("_"), specs=() if states_types else specs)
    assert op.context.convert_part is not None
    with trace.guards_taken() as guards:
        made = op.context.convert_part(embedded, tensors if given is inputs else list(tensors.values()), op.writer.path)
    take_over(guards)
    return symbolic_result(made)


def _tensor(data: Any) -> Value:
    value: Value = data.value if is_tensor(data) else as_table(data).tensor()
    return value
