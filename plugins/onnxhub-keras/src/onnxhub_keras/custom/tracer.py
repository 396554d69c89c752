"""Runs custom Keras 3 code on tensors that write ONNX nodes. Built-in layers inside it still go to their converters."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from onnxhub import OnnxHubError, UnsupportedError
from onnxhub.ir import Value
from onnxhub_keras.caller import LayerCaller
from onnxhub_keras.custom.backend import handled_by, intercepted
from onnxhub_keras.custom.tensor import Tensor
from onnxhub_keras.layers.table import LAYERS
from onnxhub_keras.masks import Masked
from onnxhub_keras.network import FinalError, find, leaves, map_leaves
from onnxhub_keras.ops.table import OPERATIONS, call_converter, tensor
from onnxhub_keras.sources.memory import to_numpy

# With constants, any other operation is left to the real backend, which has them all.
_ALWAYS_TRACED = (
    *("cond", "fori_loop", "map", "scan", "switch", "vectorized_map", "while_loop"),
    *("broadcast_to", "full", "full_like", "ones", "ones_like", "repeat", "tile", "zeros", "zeros_like"),
    *("cast", "convert_to_tensor", "get_item", "ndim", "reshape", "shape", "transpose"),
)
_RETURN_THEIR_INPUT = ("cast", "convert_to_tensor")


class Tracer:
    def __init__(self, caller: LayerCaller) -> None:
        self.caller = caller
        self.refusal: OnnxHubError | None = None
        """The first one raised. Keras rewrites the message of an error that passes through a layer."""
        self._keras, backend = sys.modules["keras"], sys.modules["keras.src.backend"]
        self._is_tensor = getattr(backend, "ops", backend).is_tensor

    def trace(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Calls a function or a layer with values, and gives its results as values."""
        with intercepted(self):
            return self.to_values(function(*self.to_tensors(args), **self.to_tensors(kwargs)))

    def to_tensors(self, tree: Any) -> Any:
        return map_leaves(lambda leaf: Tensor(self, leaf) if isinstance(leaf, Value) else leaf, tree)

    def to_values(self, tree: Any) -> Any:
        def unwrap(leaf: Any) -> Any:
            if isinstance(leaf, Tensor):
                return leaf.traced
            if isinstance(leaf, self._keras.Variable) or self._is_real(leaf):
                with handled_by(None):
                    return self.caller.op.constant(self.caller.describe.array(leaf))
            return leaf

        return map_leaves(unwrap, tree)

    def _is_real(self, leaf: Any) -> bool:
        with handled_by(None):
            return not isinstance(leaf, Tensor | np.ndarray | np.generic) and bool(self._is_tensor(leaf))

    def variable(self, variable: Any) -> Tensor:
        value = self.to_values(variable)
        return Tensor(
            self, value.astype(np.float32) if value.dtype.itemsize == 2 and value.dtype.kind != "i" else value
        )

    def apply(self, name: str, *args: Any) -> Any:
        return self.operation(name, None, args, {})

    def operation(
        self, name: str, real: Callable[..., Any] | None, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        try:
            return self._operation(name, real, args, kwargs)
        except OnnxHubError as error:
            self.refusal = self.refusal or error
            raise

    def _operation(
        self, name: str, real: Callable[..., Any] | None, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        if name == "is_tensor":
            return isinstance(args[0], Tensor) or self._is_real(args[0])
        if name.startswith("random."):
            if name not in OPERATIONS:
                raise FinalError(f"it calls keras.{name}, which has no converter")
            self.caller.op.notice(f"keras.{name} draws other numbers than Keras does")
            real = None  # a draw is no constant, whatever its arguments
        args, kwargs = self.to_values((args, kwargs))
        if name == "convert_to_numpy":
            return Tensor(self, tensor(self.caller.op, args[0])).numpy()
        if real and name not in _ALWAYS_TRACED and all(x.const is not None for x in find(Value, (args, kwargs))):
            return self._compute(real, args, kwargs)
        if name not in OPERATIONS:
            raise UnsupportedError(f"it calls keras.ops.{name}, which has no converter")
        result = call_converter(OPERATIONS[name], self.caller.op, *map_leaves(self._callback, (args, kwargs)))
        if name in _RETURN_THEIR_INPUT and args and result is args[0]:
            return Tensor(self, result)
        return map_leaves(lambda y: Tensor(self, Masked(y)) if isinstance(y, Value) else y, result)

    def _callback(self, leaf: Any) -> Any:
        """The body of a loop or a branch gets tensors too."""
        if not callable(leaf) or isinstance(leaf, type):
            return leaf
        return lambda *values: self.to_values(leaf(*self.to_tensors(values)))

    def _compute(self, real: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with handled_by(None):
            convert = self._keras.ops.convert_to_tensor
            args, kwargs = map_leaves(
                lambda x: convert(x.const, x.dtype.name) if isinstance(x, Value) else x, (args, kwargs)
            )
            result = real(*args, **kwargs)
            return map_leaves(
                lambda y: Tensor(self, self.caller.op.constant(to_numpy(y))) if hasattr(y, "dtype") else y, result
            )

    def layer(self, source: Any, real: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        try:
            with handled_by(None):
                layer = self.caller.describe(source)
            if layer.network or layer.kind in LAYERS or self.caller.has_plugin_converter(layer):
                args, kwargs = self.to_values((args, kwargs))
                with handled_by(None):
                    return self.to_tensors(self.caller.call(layer, *args, **kwargs))
            if not source.built and type(source).build is not self._keras.Layer.build and not source.weights:
                raise FinalError(f"its layer {source.name} has no weights yet: build the model, by calling it once")
        except OnnxHubError as error:
            self.refusal = self.refusal or error
            raise
        return real(self.traceable_copy(source), *args, **kwargs)

    def traceable_copy(self, source: Any) -> Any:
        """A shallow copy of a layer, which takes any changes that its code makes, and whose tensors are ours."""
        copy = object.__new__(type(source))
        own = vars(copy)
        own.update(vars(source))
        for name, value in vars(source).items():
            if self._is_real(value) and not isinstance(value, self._keras.Variable):
                own[name] = self.to_tensors(self.to_values(value))
        own.update(built=True, activity_regularizer=None, _losses=[], add_loss=lambda *_: None, _remat_mode=None)
        if "float16" in source.compute_dtype:
            own["_dtype_policy"] = self._keras.DTypePolicy("float32")
        return copy


def only_values(caller: LayerCaller, tree: Any) -> Any:
    """A layer may return constants, but nothing else."""
    for leaf in leaves(tree):
        if not (leaf is None or isinstance(leaf, Value | np.ndarray | int | float)):
            raise UnsupportedError(f"it returns a {type(leaf).__name__}, and not a tensor")
    return map_leaves(lambda y: y if y is None or isinstance(y, Masked) else Masked(tensor(caller.op, y)), tree)
