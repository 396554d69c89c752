"""A model that is called with tensors and converted only as a whole, such as a function of TensorFlow."""

from __future__ import annotations

import functools
from typing import Any

from onnxhub.frontends.embedded import Embedded
from onnxhub.ir import Value
from onnxhub.ir.types import dtype_name
from onnxhub.options import InputSpec
from onnxhub.trace.flow.state import running
from onnxhub.trace.libraries.guards import take_over
from onnxhub.trace.libraries.models import for_any_rows, symbolic_result
from onnxhub.trace.libraries.tables import as_table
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


call_whole_model = Native(_call)
call_whole_model.__dict__["__doc__"] = _call.__doc__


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
    value: Value = data.value if getattr(data, "ndim", 0) > 2 else as_table(data).tensor()
    return value
