"""Custom code that calls TensorFlow itself. It becomes a `tf.function`, which core hands to the plugin for those."""

import sys
from typing import Any

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Value
from onnxhub.plugins import install_hint
from onnxhub_keras.caller import LayerCaller
from onnxhub_keras.eager import full_precision
from onnxhub_keras.masks import Masked, mask_of
from onnxhub_keras.network import Layer, find, map_leaves


def runs_on_tensorflow(layer: Layer) -> bool:
    return layer.legacy or sys.modules["keras"].backend.backend() == "tensorflow"


def call_tensorflow_code(
    caller: LayerCaller, layer: Layer, args: tuple[Any, ...], kwargs: dict[str, Any], cause: str
) -> Any:
    """`cause` says why it has come to this."""
    tf = sys.modules["tensorflow"]
    values = [x for value in find(Value, (args, kwargs)) for x in (value, mask_of(value)) if x is not None]
    made: list[Any] = []

    def function(*tensors: Any) -> list[Any]:
        rest = iter(tensors)

        def take(leaf: Any) -> Any:
            if not isinstance(leaf, Value):
                return leaf
            tensor = tf.identity(next(rest))
            if mask_of(leaf) is not None:
                tensor._keras_mask = next(rest)
            return tensor

        given, named = map_leaves(take, (args, kwargs))
        if hasattr(layer.source, "weights"):
            named["training"] = False
        made.append(layer.source(*given, **named))
        pairs = [(y, getattr(y, "_keras_mask", None)) for y in find(tf.Tensor, made[-1])]
        made.append([mask is not None for _, mask in pairs])
        return [tensor for pair in pairs for tensor in pair if tensor is not None]

    specs = [
        tf.TensorSpec(
            [dim if isinstance(dim, int) else None for dim in x.dims], "string" if x.dtype == STRING else x.dtype
        )
        for x in values
    ]
    try:
        with full_precision(layer.source):
            concrete = tf.function(function, autograph=True).get_concrete_function(*specs)
    except Exception as error:
        detail = f", and cannot be traced: {str(error).strip().splitlines()[0]}" if layer.legacy else ""
        raise UnsupportedError(cause + detail) from error
    if not caller.scope.supports(type(concrete)):
        raise UnsupportedError(f"{cause}. Code that calls TensorFlow needs onnxhub-tf: {install_hint('keras', 'tf')}")

    body = caller.scope.body(layer.name)
    inputs = [body.input() for _ in values]
    for number, variable in enumerate(body.parse(concrete, *inputs, outputs=len(concrete.structured_outputs))):
        body.output(str(number), variable)
    results, has_mask = iter(caller.op.inline(body.topology, *values)), iter(made[-1])

    def give(leaf: Any) -> Any:
        if not isinstance(leaf, tf.Tensor):
            return leaf
        y = next(results).refine(None if leaf.shape.rank is None else leaf.shape.as_list())
        return Masked(y, next(results) if next(has_mask) else None)

    return map_leaves(give, made[-2])
