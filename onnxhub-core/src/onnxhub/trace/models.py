"""A fitted model that traced code calls is not traced: its own plugin's converter builds it."""

from __future__ import annotations

import types
from dataclasses import dataclass, field
from typing import Any

from onnxhub.frontends.embedded import Embedded, needs_embedding
from onnxhub.ir import Answers, Builder, Table, Value
from onnxhub.ir.tables import Unread
from onnxhub.ir.types import dtype_name
from onnxhub.options import InputSpec
from onnxhub.plugins.claims import converted_base
from onnxhub.trace.paths import current_reach, refuse
from onnxhub.trace.symbolic import mixes_rows
from onnxhub.trace.tables import as_symbolic, as_table

METHODS = (
    *("predict", "predict_proba", "predict_log_proba", "decision_function", "score_samples"),
    *("transform", "inverse_transform", "predict_on_batch", "inplace_predict", "__call__"),
)
DATA_HOLDERS = ("DMatrix", "Pool", "convert_to_tensor")
"""Frameworks' classes and functions that only wrap a model's input."""
TENSOR_MAKERS = ("tensorflow.constant", "tensorflow.cast", "tensorflow.convert_to_tensor_v2_with_dispatch")

_FITTING = ("fit", "fit_transform", "fit_predict", "partial_fit")
_AS_PREDICT = ("predict_on_batch", "inplace_predict", "__call__")
_HARMLESS = ("verbose", "batch_size", "training", "enable_categorical", "feature_names", "cat_features", "dtype")


def held_data(data: Any, **options: Any) -> Any:
    _check_options("the model's input", options)
    return data


def as_tensor(data: Any, dtype: Any = None) -> Any:
    array = data.to_numpy() if hasattr(data, "to_numpy") else data
    if dtype is None or array.dtype.kind == "O":
        return array
    return array.astype(getattr(dtype, "as_numpy_dtype", dtype))


def is_graph_function(thing: object) -> bool:
    """Whether it is called with tensors, and converted only as a whole, as TensorFlow's functions and modules are."""
    return callable(thing) and not hasattr(thing, "predict") and needs_embedding(thing, is_last=True)


def _check_options(what: str, options: dict[str, Any]) -> None:
    for name, value in options.items():
        if (name not in _HARMLESS and value is not None) or (name == "training" and value):
            refuse(f"the argument {name} of {what} cannot be traced")


def _package(thing: object) -> str:
    return str(getattr(thing, "__module__", "")).partition(".")[0]


def is_model_call(op: Builder, method: types.MethodType, name: str) -> bool:
    """Whether it is a framework's own method, of a model that a plugin converts."""
    model = method.__self__
    base = converted_base(type(model)) if name in (*METHODS, *_FITTING) else None
    if base is None:
        return False
    if op.operator is not None and op.operator.source is model and base is type(model):
        return False  # its converter is the one that traces it
    function: Any = method.__func__
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    return _package(function) in {_package(kind) for kind in base.__mro__}


@dataclass
class ModelCalls:
    """Each model is converted once for one input, whichever methods are called, and on however many paths."""

    op: Builder
    _answers: dict[tuple[object, ...], Answers] = field(default_factory=dict)

    def call(self, model: object, name: str, *arguments: Any, **options: Any) -> Any:
        title = f"{type(model).__name__}.{name}"
        if name in _FITTING:
            mixes_rows(title)
        if not arguments:
            arguments = tuple(options.pop(key) for key in ("X", "x", "data", "y") if key in options)
        if len(arguments) != 1:
            refuse(f"{title} can be traced with its data as the only argument")
        _check_options(title, options)
        method = "predict" if name in _AS_PREDICT else name
        with self.op.writer.reached_by(current_reach()):
            answers = self._converted(model, method, _tables(arguments[0]))
            result = answers[name if name in answers else method]
        if isinstance(result, dict):
            return {key: as_symbolic(part) for key, part in result.items()}
        if isinstance(result, list | tuple):
            return [as_symbolic(part) for part in result]
        return as_symbolic(result) if isinstance(result, Table) else _as_array(result)

    def call_graph(self, function: Any, *arguments: Any, **named: Any) -> Any:
        """See `is_graph_function`."""
        _check_options("the model", {"training": named.pop("training", None)})
        if arguments and named:
            refuse("a model's inputs can be traced all by position, or all by name")
        if is_graph_function(function.__call__):  # a loaded module's own function, and not its signature
            function = function.__call__
        given = named or {f"x{place}": argument for place, argument in enumerate(arguments)}
        tensors = {name: _tensor(argument) for name, argument in given.items()}
        specs = [InputSpec(name, dtype_name(x.dtype), (None, *x.dims[1:])) for name, x in tensors.items()]
        is_typed = hasattr(function, "structured_outputs") or getattr(function, "input_signature", None) is not None
        model = Embedded(function, type(function).__name__.strip("_"), specs=() if is_typed else specs)
        assert self.op.context.convert_part is not None
        made: Any = self.op.context.convert_part(
            model, tensors if named else list(tensors.values()), self.op.writer.path
        )
        outputs = {name: _as_array(x) for name, x in made.items()}
        are_numbered = list(outputs) == [f"output_{place}" for place in range(len(outputs))]
        if not are_numbered or isinstance(getattr(function, "structured_outputs", None), dict):
            return outputs
        return tuple(outputs.values()) if len(outputs) > 1 else outputs["output_0"]

    def _converted(self, model: object, method: str, x: Any) -> Answers:
        attributes = {"inverse": method == "inverse_transform", "transforms": method == "transform"}
        key = (id(model), *attributes.values(), _identity(x), getattr(self.op.writer.reach, "raw", None))
        if key not in self._answers:
            assert self.op.context.convert_part is not None
            path = f"{self.op.writer.path}/{type(model).__name__}".lstrip("/")
            chosen = {name: True for name, holds in attributes.items() if holds}
            made = self.op.context.convert_part(model, x, path, kind=converted_base(type(model)), **chosen)
            self._answers[key] = made if isinstance(made, Answers) else Answers(**{method: made})  # type: ignore[arg-type]
        return self._answers[key]


def _as_array(result: Value) -> Any:
    array = as_symbolic(result)
    return array.whole(result) if result.rank == 1 else array


def _tensor(data: Any) -> Value:
    value: Value = data.value if getattr(data, "ndim", 0) > 2 else as_table(data).tensor()
    return value


def _tables(data: Any) -> Any:
    """A network may take a list or a dict of arrays."""
    if isinstance(data, dict):
        return {key: as_table(part) for key, part in data.items()}
    if isinstance(data, list | tuple) and all(getattr(part, "ndim", 0) for part in data):
        return [as_table(part) for part in data]
    return data.value if getattr(data, "ndim", 0) > 2 else as_table(data)


def _identity(x: Any) -> object:
    if not isinstance(x, Table):
        return object()
    blocks = [
        tuple(block.positions) if isinstance(block, Unread) else getattr(block, "raw", block) for block in x.blocks
    ]
    return (*blocks, *(x.names or ()), x.flat)
