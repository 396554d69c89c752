"""Layer normalisation as Keras 2, Keras 3 and tf.nn spell it, and as it is commonly written out."""

from collections import Counter

import numpy as np

from onnxhub_tf.graph.nodes import Node, Tensor, constant
from onnxhub_tf.patterns.matching import Found, kind, matches, number, replace

_MEAN = ("mean=Mean", "x", "axes")
_CENTRED = ("Sub", "x", _MEAN)
_SQUARES = [("SquaredDifference", "x", _MEAN), ("Square", _CENTRED), ("Mul", _CENTRED, _CENTRED)]
_MEAN_SQUARE = ("variance=Mean", _SQUARES, "variance_axes")
# tf.nn.moments takes off what rounding has left of the mean.
_CORRECTED = ("Maximum", ("Sub", _MEAN_SQUARE, ("Square", ("rest=Mean", _CENTRED, "rest_axes"))), "zero")
_SPREAD = ("Add", [_MEAN_SQUARE, _CORRECTED], "epsilon")
_SCALE = [("scale=Rsqrt", _SPREAD), ("scale=Mul", ("Rsqrt", _SPREAD), "gamma")]
_SHIFT = [
    ("Sub", "beta", ("Mul", "mean", "scale")),
    ("Add", ("Mul", ("Neg", "mean"), "scale"), "beta"),
    ("Mul", ("Neg", "mean"), "scale"),
]
_PATTERN = [("Add", ("Mul", "x", _SCALE), _SHIFT), ("Mul", _CENTRED, _SCALE), ("Div", _CENTRED, ("Sqrt", _SPREAD))]
_DIMS = ("dims=StridedSlice", ("Shape", "x"), "begin", "end", "step")
_WIDTH = [("Prod", _DIMS, "along"), ("Mul", "unit", _DIMS), _DIMS]
# Keras 2 makes each row a channel of one image, and normalises that as a batch.
_FUSED = (
    "Reshape",
    (
        "norm=FusedBatchNormV3",
        ("Reshape", "x", ("Pack", "one", "rows", _WIDTH, "last")),
        ("Fill", "count", "ones"),
        ("Fill", "same_count", "zeros"),
        "unused",
        "also_unused",
    ),
    ("Shape", "x"),
)


def _neutral(node: Node, value: int) -> Tensor:
    return constant(node.name, np.array(value, node.attrs["T"]))


def _normalise(node: Node, found: Found, axes: list[int], epsilon: float) -> None:
    inputs = [found["x"], found.get("gamma") or _neutral(node, 1), found.get("beta") or _neutral(node, 0)]
    replace(node, "_LayerNorm", inputs, axes=axes, epsilon=epsilon)


def _ints(tensor: Tensor) -> list[int]:
    return [] if tensor.constant is None else list(tensor.constant.ravel().tolist())


def _over_axes(node: Node, found: Found) -> bool:
    axes, epsilon = _ints(found["axes"]), number(found["epsilon"])
    means = [found[name].node for name in ("mean", "variance", "rest") if name in found]
    if not axes or epsilon is None or ("zero" in found and number(found["zero"]) != 0):
        return False
    if not all(mean.attrs["keep_dims"] and _ints(mean.inputs[1]) == axes for mean in means):
        return False
    _normalise(node, found, axes, epsilon)
    return True


def _as_batch_norm(node: Node, found: Found) -> None:
    attrs, dims, rank = found["norm"].node.attrs, found["dims"].node.attrs, len(Tensor(node).shape or ())
    numbers = [number(found[name]) for name in ("one", "last", "ones", "zeros")]
    begin = _ints(found["begin"])
    if numbers != [1, 1, 1, 0] or not attrs["is_training"] or attrs["data_format"] != "NCHW" or len(begin) != 1:
        return
    takes_last = dims["shrink_axis_mask"] and begin == [rank - 1]
    takes_rest = dims["end_mask"] and not dims["begin_mask"] and _ints(found["step"]) == [1] and 0 <= begin[0] < rank
    if (takes_last or takes_rest) and ("unit" not in found or number(found["unit"]) == 1):
        _normalise(node, found, list(range(begin[0], rank)), attrs["epsilon"])


def _absorb(node: Node, readers: Counter[Node]) -> None:
    """A scale, then a shift, that follow a plain normalisation."""
    for norm, other in (node.inputs, node.inputs[::-1]):
        if norm.op == "_LayerNorm" and readers[norm.node] == 1 and other.constant is not None:
            x, gamma, beta = norm.node.inputs
            if number(beta) == 0 and (kind(node) == "Add" or number(gamma) == 1):
                inputs = [x, gamma, other] if kind(node) == "Add" else [x, other, beta]
                replace(node, "_LayerNorm", inputs, **norm.node.attrs)
                return


def match_layer_norm(node: Node, readers: Counter[Node]) -> None:
    if node.op == "Reshape" and (found := next(matches(_FUSED, Tensor(node)), None)):
        _as_batch_norm(node, found)
    elif kind(node) in ("Add", "Mul", "Div") and node.attrs["T"] in (np.float16, np.float32):
        is_whole = any(_over_axes(node, found) for found in matches(_PATTERN, Tensor(node)))
        if not is_whole and kind(node) != "Div":
            _absorb(node, readers)
