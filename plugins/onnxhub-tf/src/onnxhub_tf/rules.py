"""What traced code may call of TensorFlow: its functions, modules and signatures, and what makes their inputs."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.trace import call_whole_model, is_data
from onnxhub_tf.plugin import registry

_POLYMORPHIC = "tensorflow.python.eager.polymorphic_function"


@registry.rule("tensorflow.constant", "tensorflow.convert_to_tensor", "tensorflow.cast")
def as_tensor(value: Any, dtype: Any = None) -> Any:
    array = np.asarray(value)
    if dtype is None and isinstance(value, list | float) and array.dtype == np.float64:
        return array.astype(np.float32)
    return array if dtype is None or array.dtype.kind == "O" else array.astype(getattr(dtype, "as_numpy_dtype", dtype))


@registry.rule("tensorflow.expand_dims")
def expand_dims(input: Any, axis: int) -> Any:
    return np.expand_dims(as_tensor(input), axis)


@registry.rule("tensorflow.squeeze")
def squeeze(input: Any, axis: int | None = None) -> Any:
    return np.squeeze(as_tensor(input), axis)


@registry.rule("tensorflow.argmax")
def argmax(input: Any, axis: int | None = None) -> Any:
    return np.argmax(as_tensor(input), axis or 0)


@registry.rule("tensorflow.nn.softmax")
def softmax(logits: Any, axis: int = -1) -> Any:
    powers = np.exp(as_tensor(logits) - np.max(logits, axis=axis, keepdims=True))
    return powers / powers.sum(axis=axis, keepdims=True)


@registry.rule("tensorflow.sigmoid")
def sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(-as_tensor(x)))


@registry.rule(
    f"{_POLYMORPHIC}.polymorphic_function.Function.__call__",
    f"{_POLYMORPHIC}.concrete_function.ConcreteFunction.__call__",
    "tensorflow.Module.__call__",
)
def call_function(function: Any, /, *arguments: Any, training: bool = False, **named: Any) -> Any:
    if training:
        raise UnsupportedError("the argument training of the model cannot be traced")
    if arguments and named:
        raise UnsupportedError("a model's inputs can be traced all by position, or all by name")
    if hasattr(function.__call__, "get_concrete_function"):  # a module's own function, and not its signature
        function = function.__call__
    structure = getattr(function, "structured_outputs", None)
    states_types = structure is not None or getattr(function, "input_signature", None) is not None
    outputs = call_whole_model(function, named or list(arguments), states_types=states_types)
    if isinstance(structure, dict) or list(outputs) != [f"output_{place}" for place in range(len(outputs))]:
        return outputs
    return tuple(outputs.values()) if len(outputs) > 1 else outputs["output_0"]


_ON_IMAGES = """adjust_brightness adjust_contrast central_crop convert_image_dtype crop_to_bounding_box flip_left_right
flip_up_down grayscale_to_rgb per_image_standardization resize resize_with_crop_or_pad resize_with_pad rgb_to_grayscale
rgb_to_hsv"""


def _on_images(name: str) -> Callable[..., Any]:
    """The rule for a function of `tf.image`, whose own graph is converted."""

    def rule(images: Any, *arguments: Any, **options: Any) -> Any:
        if is_data((arguments, options)):
            raise UnsupportedError(f"tf.image.{name} can be traced with constants beside its image")
        array = np.asarray(images)
        batch = array[None] if array.ndim == 3 else array
        (result,) = call_whole_model(_as_graph(name, arguments, options), [batch], states_types=False).values()
        return result[0] if array.ndim == 3 else result

    return rule


def _as_graph(name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    tf = sys.modules["tensorflow"]
    return tf.function(lambda images: getattr(tf.image, name)(images, *arguments, **options), autograph=False)


for _name in _ON_IMAGES.split():
    registry.rule(f"tensorflow.image.{_name}")(_on_images(_name))
