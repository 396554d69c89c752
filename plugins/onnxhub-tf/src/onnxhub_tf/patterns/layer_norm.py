"""Layer normalisation as Keras 2, Keras 3 and tf.nn spell it, and as it is commonly written out."""

from collections import Counter

import numpy as np

from onnxhub_tf.graph.nodes import Node, Tensor, constant
from onnxhub_tf.patterns.matching import Found, kind, matches, number, replace

_MEAN = ("mean=Mean", "x", "axes")
_CENTRED = ("Sub", "x", _MEAN)
_SQUARES = [("SquaredDifference", "x", _MEAN), ("Square", _CENTRED), ("Mul", _CENTRED, _CENTRED)]
_SPREAD = ("Add", ("variance=Mean", _SQUARES, "same_axes"), "epsilon")
_SCALE = [("scale=Rsqrt", _SPREAD), ("scale=Mul", ("Rsqrt", _SPREAD), "gamma")]
_SHIFT = [
    ("Sub", "beta", ("Mul", "mean", "scale")),
    ("Add", ("Mul", ("Neg", "mean"), "scale"), "beta"),
    ("Mul", ("Neg", "mean"), "scale"),
]
_PATTERN = [("Add", ("Mul", "x", _SCALE), _SHIFT), ("Mul", _CENTRED, _SCALE), ("Div", _CENTRED, ("Sqrt", _SPREAD))]
# Keras 2 makes each row a channel of one image, and normalises that as a batch.
_FUSED = (
    "Reshape",
    (
        "norm=FusedBatchNormV3",
        ("Reshape", "x", ("Pack", "one", "rows", "width", "last")),
        ("Fill", "count", "gamma"),
        ("Fill", "same_count", "beta"),
        "unused",
        "also_unused",
    ),
    ("Shape", "x"),
)


def _neutral(node: Node, value: int) -> Tensor:
    return constant(node.name, np.array(value, node.attrs["T"]))


def _over_axes(node: Node, found: Found) -> bool:
    axes, again, epsilon = found["axes"].constant, found["same_axes"].constant, number(found["epsilon"])
    if (
        axes is None
        or again is None
        or epsilon is None
        or not axes.size
        or axes.ravel().tolist() != again.ravel().tolist()
    ):
        return False
    if not (found["mean"].node.attrs["keep_dims"] and found["variance"].node.attrs["keep_dims"]):
        return False
    inputs = [found["x"], found.get("gamma") or _neutral(node, 1), found.get("beta") or _neutral(node, 0)]
    replace(node, "_LayerNorm", inputs, axes=axes.ravel().tolist(), width=0, epsilon=epsilon)
    return True


def _as_batch_norm(node: Node, found: Found) -> None:
    attrs, width = found["norm"].node.attrs, _width(found["width"], found["x"])
    numbers = [number(found[name]) for name in ("one", "last", "gamma", "beta")]
    if width and numbers == [1, 1, 1, 0] and attrs["is_training"] and attrs["data_format"] == "NCHW":
        inputs = [found["x"], _neutral(node, 1), _neutral(node, 0)]
        replace(node, "_LayerNorm", inputs, axes=[], width=width, epsilon=attrs["epsilon"])


def _width(tensor: Tensor, x: Tensor) -> int | None:
    """The last dim of x, if that is what the tensor holds."""
    last = ("StridedSlice", ("Shape", "x"), "begin", "end", "step")
    for found in matches([last, ("Mul", "one", last)], tensor, {"x": x}):
        begin = found["begin"].constant
        if (
            begin is not None
            and x.shape
            and begin.tolist() == [len(x.shape) - 1]
            and ("one" not in found or number(found["one"]) == 1)
        ):
            return x.shape[-1]
    return None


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
