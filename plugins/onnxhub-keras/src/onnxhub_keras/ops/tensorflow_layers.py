"""The TensorFlow functions that Keras 2 saves as layers of their own, such as `x * 2` or `tf.concat`.

Each is said in terms of `keras.ops`, under TensorFlow's names for the arguments.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from onnxhub import UnsupportedError, nn
from onnxhub.ir import Builder, Value
from onnxhub_keras.ops import activations, arithmetic, creation, indexing, neural, products, reductions, shaping
from onnxhub_keras.ops.table import OPERATIONS, axes_of, axis_of, dtype_of, operation, static, tensor

_SAME = """
    abs add ceil cos cosh divide divide_no_nan equal erf exp expm1 floor greater greater_equal less less_equal log
    log1p log_sigmoid logical_and logical_not logical_or logical_xor maximum minimum multiply negative not_equal
    reciprocal round rsqrt sigmoid sign sin sinh softplus sqrt square stop_gradient subtract tan tanh
"""
_RENAMED = {
    **{name: name for name in _SAME.split()},
    **{f"a{name}": f"arc{name}" for name in ("cos", "cosh", "sin", "sinh", "tan", "tan2", "tanh")},
    **{f"nn.{name}": name for name in ("elu", "relu", "relu6", "selu", "softplus", "softsign")},
    "__operators__.add": "add",
    "__operators__.eq": "equal",
    "__operators__.ne": "not_equal",
    "floordiv": "floor_divide",
    "floormod": "mod",
    "identity": "copy",
    "is_finite": "isfinite",
    "is_inf": "isinf",
    "is_nan": "isnan",
    "pow": "power",
    "truediv": "divide",
}
_REDUCTIONS = {name: name for name in ("all", "any", "logsumexp", "max", "min", "prod", "std", "sum")}


def _elementwise(name: str) -> Callable[..., Any]:
    def apply(op: Builder, x: Any, y: Any = None) -> Any:
        return OPERATIONS[name](op, x) if y is None else OPERATIONS[name](op, x, y)

    return apply


def _reduction(name: str) -> Callable[..., Any]:
    return lambda op, x, axis=None, keepdims=False: OPERATIONS[name](op, x, axis, bool(keepdims))


def _place(name: str) -> Callable[..., Any]:
    return lambda op, x, axis=None, output_type="int64": OPERATIONS[name](op, x, axis or 0).astype(
        dtype_of(output_type)
    )


def _matmul(op: Builder, a: Any, b: Any, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    pair = ((tensor(op, a), transpose_a), (tensor(op, b), transpose_b))
    return products.matmul(op, *(shaping.swapaxes(op, x, -1, -2) if turned else x for x, turned in pair))


def _split(op: Builder, x: Value, num_or_size_splits: Any, axis: int = 0) -> list[Value]:
    if isinstance(num_or_size_splits, int):
        return shaping.split(op, x, num_or_size_splits, axis)
    sizes = static(num_or_size_splits, "sizes")
    rest = op.size(x, axis) - sum(size for size in sizes if size >= 0)
    lengths = op.vector(*(rest if size < 0 else size for size in sizes))
    return op.node("Split", x, lengths, axis=axis_of(axis, x.rank), outputs=len(sizes))


def _gather(op: Builder, x: Any, indices: Any, axis: int | None = None, batch_dims: int = 0) -> Value:
    if batch_dims and axis not in (None, batch_dims):
        raise UnsupportedError(f"batch_dims={batch_dims} with axis={axis} has no converter")
    if batch_dims:
        return op.GatherND(tensor(op, x), tensor(op, indices, np.int64)[..., None], batch_dims=batch_dims)
    return indexing.take(op, x, indices, axis or 0)


def _resize(op: Builder, x: Value, size: Any, method: str = "bilinear", antialias: bool = False) -> Value:
    return nn.resize(op, x, size, method, antialias=antialias)


def _where_v1(op: Builder, condition: Any, x: Any, y: Any) -> Value:
    """A vector picks whole rows, where `tf.where` would broadcast it along the last axis."""
    picks, rank = tensor(op, condition), tensor(op, x).rank
    if picks.rank == 1 and rank > 1:
        picks = op.Unsqueeze(picks, list(range(1, rank)))
    return arithmetic.where(op, picks, x, y)


def _mean(op: Builder, x: Value, axis: Any = None, keepdims: bool = False) -> Value:
    """The mean of integers is an integer, rounded toward zero."""
    if x.dtype.kind not in "iu":
        return reductions.mean(op, x, axis, bool(keepdims))
    count = op.constant(1, np.int64)
    for reduced in axes_of(axis, x.rank):
        count = count * op.size(x, reduced)
    total = reductions.sum_(op, x.astype(np.int64), axis, bool(keepdims))
    return op.Div(total, op.Max(count, 1)).astype(x.dtype)


def _blocks(function: Callable[..., Value]) -> Callable[..., Value]:
    return lambda op, x, block_size: function(op, x, block_size)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _elementwise(ours) for name, ours in _RENAMED.items()},
    **{f"reduce_{name}": _reduction(ours) for name, ours in (_REDUCTIONS | {"variance": "var"}).items()},
    "__operators__.getitem": lambda op, x, slice_spec: indexing.get_item(op, x, slice_spec),
    "argmax": _place("argmax"),
    "argmin": _place("argmin"),
    "broadcast_to": shaping.broadcast_to,
    "cast": arithmetic.cast,
    "clip_by_value": lambda op, x, clip_value_min, clip_value_max: arithmetic.clip(
        op, x, clip_value_min, clip_value_max
    ),
    "compat.v1.where": _where_v1,
    "concat": lambda op, x, axis: shaping.concatenate(op, x, axis),
    "convert_to_tensor": arithmetic.convert_to_tensor,
    "cumsum": lambda op, x, axis=0, exclusive=False, reverse=False: op.CumSum(
        x, axis, exclusive=exclusive, reverse=reverse
    ),
    "expand_dims": shaping.expand_dims,
    "gather": _gather,
    "image.resize": _resize,
    "l2_normalize": lambda op, x, axis=None, epsilon=1e-12: neural.normalize(op, x, axis, epsilon=epsilon**0.5),
    "linalg.matmul": _matmul,
    "nn.bias_add": lambda op, x, bias: x + tensor(op, bias, x.dtype),
    "nn.depth_to_space": _blocks(shaping.depth_to_space),
    "nn.gelu": lambda op, x, approximate=False: OPERATIONS["gelu"](op, x, approximate),
    "nn.leaky_relu": lambda op, x, alpha=0.2: activations.relu(op, x, alpha),
    "nn.log_softmax": lambda op, x, axis=-1: OPERATIONS["log_softmax"](op, x, axis),
    "nn.silu": lambda op, x, beta=1.0: x * op.Sigmoid(x * beta),
    "nn.softmax": lambda op, x, axis=-1: OPERATIONS["softmax"](op, x, axis),
    "nn.space_to_depth": _blocks(shaping.space_to_depth),
    "norm": reductions.norm,
    "one_hot": lambda op, x, depth, axis=-1, dtype=None: creation.one_hot(op, x, depth, axis, dtype),
    "ones_like": OPERATIONS["ones_like"],
    "pad": lambda op, x, paddings, mode="CONSTANT", constant_values=0: shaping.pad(
        op, x, paddings, mode, constant_values
    ),
    "range": lambda op, x, limit=None, delta=1, dtype=None: creation.arange(op, x, limit, delta, dtype),
    "reduce_mean": _mean,
    "repeat": shaping.repeat,
    "reshape": lambda op, x, shape: shaping.reshape(op, x, shape),
    "reverse": shaping.flip,
    "roll": shaping.roll,
    "shape": lambda op, x, out_type="int32": op.Shape(x).astype(dtype_of(out_type)),
    "slice": lambda op, x, begin, size: indexing.slice_(op, x, begin, size),
    "split": _split,
    "squared_difference": lambda op, x, y: OPERATIONS["square"](op, OPERATIONS["subtract"](op, x, y)),
    "squeeze": shaping.squeeze,
    "stack": shaping.stack,
    "tensordot": lambda op, x, b, axes: products.tensordot(op, x, b, axes),
    "tile": lambda op, x, multiples: shaping.tile(op, x, multiples),
    "transpose": lambda op, x, perm=None: shaping.transpose(op, x, perm),
    "unstack": shaping.unstack,
    "where": lambda op, condition, x, y: arithmetic.where(op, condition, x, y),
    "zeros_like": OPERATIONS["zeros_like"],
}
for _name, _function in _FUNCTIONS.items():
    operation(f"tf.{_name}")(_function)

DEFAULTS: dict[str, Any] = {"conjugate": False, "data_format": "NHWC", "preserve_aspect_ratio": False, "optimize": True}
DEFAULTS |= dict.fromkeys(("adjoint_a", "adjoint_b", "a_is_sparse", "b_is_sparse", "grad_a", "grad_b"), False)
"""Arguments that mean nothing at these values. At any other, the call is refused."""
