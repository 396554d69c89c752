"""What traced code may call of TensorFlow: its functions, modules and signatures, and what makes their inputs."""

from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.trace import call_whole_model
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
