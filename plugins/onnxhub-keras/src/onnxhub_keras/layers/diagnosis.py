"""Tells a malformed layer from a fault of ours, once a layer's converter has failed."""

import inspect
import numbers
from typing import Any

from onnxhub.ir import ShapeMismatchError, Value
from onnxhub_keras.layers.table import LayerConverter
from onnxhub_keras.network import Layer

_SIZES = ("dilation_rate", "groups", "pool_size", "size", "strides")
_AXES = ("axes", "axis")
_KINDS: dict[object, type] = {int: numbers.Integral, float: numbers.Real, str: str}


def fault_of_the_layer(layer: Layer, converter: LayerConverter, first_argument: Any, error: Exception) -> str:
    """What Keras would have rejected too, or nothing if the layer seems sound."""
    parameters = inspect.signature(converter.function).parameters
    if parameters[converter.parameters[0]].annotation is Value and not isinstance(first_argument, Value):
        return f"it takes one tensor, and is given a {type(first_argument).__name__}: save the model again"
    for name in sorted(converter.options & layer.config.keys()):
        if not _is_well_formed(name, layer.config[name], parameters[name].annotation):
            return f"its option {name}={layer.config[name]!r} is malformed: save the model again"
    if isinstance(error, ShapeMismatchError):
        return f"its input, options and weights do not fit together: check --inputs and the weights ({error})"
    return ""


def _is_well_formed(name: str, value: Any, annotation: object) -> bool:
    if annotation in _KINDS:
        return isinstance(value, _KINDS[annotation])
    if value is None or name not in (*_SIZES, *_AXES):
        return True
    items = value if isinstance(value, list | tuple) else [value]
    if not items or not all(isinstance(item, numbers.Integral) for item in items):
        return False
    return name in _AXES or min(items) > 0
