"""Converts custom code: by tracing it as Keras 3 code, or else as TensorFlow code."""

import sys
import traceback
from pathlib import Path
from typing import Any

import numpy as np

from onnxhub import OnnxHubError, UnsupportedError
from onnxhub.ir import Value
from onnxhub_keras.caller import LayerCaller
from onnxhub_keras.custom.tensorflow_code import call_tensorflow_code, runs_on_tensorflow
from onnxhub_keras.custom.tracer import Tracer, only_values
from onnxhub_keras.eager import first_message
from onnxhub_keras.network import FinalError, Layer, leaves

# These hand their work to another framework, whose tensors cannot be traced.
_FOREIGN = ("FlaxLayer", "JaxLayer", "TorchModuleWrapper", "TFSMLayer")


def call_custom(caller: LayerCaller, layer: Layer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if layer.kind in _FOREIGN:
        raise UnsupportedError(f"{layer.kind} has no converter: build that part from Keras's layers and keras.ops")
    if layer.legacy and not getattr(layer.source, "built", True):
        raise FinalError("it has no weights yet: build the model, by calling it once")
    if layer.legacy:
        return call_tensorflow_code(caller, layer, args, kwargs, "it is TensorFlow code")
    function, tracer = layer.source, Tracer(caller)
    if layer.kind.startswith("ops."):
        function = function.call
    elif layer.kind != "Function" and layer.source._call_has_training_arg:
        kwargs = {**kwargs, "training": False}
    try:
        return only_values(caller, tracer.trace(function, *args, **kwargs))
    except Exception as error:
        cause = _explain(tracer.refusal or error, error)
        if runs_on_tensorflow(layer) and not isinstance(tracer.refusal, FinalError):
            return call_tensorflow_code(caller, layer, args, kwargs, cause)
        raise UnsupportedError(cause) from error


def _explain(cause: BaseException, error: BaseException) -> str:
    """The first line of what went wrong, and the place in the user's code."""
    libraries = [
        Path(str(sys.modules[name].__file__)).parent for name in ("keras", "onnxhub", "onnxhub_keras", "numpy")
    ]
    libraries += [
        Path(str(sys.modules[name].__file__)).parent for name in ("tensorflow", "jax", "torch") if name in sys.modules
    ]
    frames = [frame for raised in (error, cause) for frame in traceback.extract_tb(raised.__traceback__)]
    own = [frame for frame in frames if not any(Path(frame.filename).is_relative_to(folder) for folder in libraries)]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    text = first_message(cause)
    if isinstance(cause, OnnxHubError):
        return text + place
    return f"its code cannot be traced, and must keep to keras.ops: {type(cause).__name__}: {text}{place}"


def custom_initial_state(caller: LayerCaller, cell: Layer, batch: Value) -> list[Any]:
    """Of a recurrent cell of the user's own."""
    source = cell.source
    if not cell.legacy and hasattr(source, "get_initial_state"):
        tracer = Tracer(caller)
        return leaves(tracer.trace(tracer.traceable_copy(source).get_initial_state, batch_size=batch.astype(np.int32)))
    if "get_initial_state" in vars(type(source)):
        raise UnsupportedError("a Keras 2 cell with its own get_initial_state has no converter: pass initial_state")
    sizes = source.state_size if isinstance(source.state_size, list | tuple) else [source.state_size]
    return [caller.op.full([batch, np.ravel(size).tolist()], 0, cell.dtype) for size in sizes]
