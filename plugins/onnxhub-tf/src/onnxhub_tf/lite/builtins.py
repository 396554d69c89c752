"""TFLite's builtin ops as TensorFlow ops. An option is read by its name and its `struct` code."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub_tf.formats.writing import Port
from onnxhub_tf.lite import schema
from onnxhub_tf.lite.site import Site

Translation = Callable[[Site], Port | list[Port]]
"""Gives the real values of an operator's outputs."""

BUILTINS: dict[str, Translation] = {}

# TensorFlow has these under the same name, in another case.
_SAME = """
    Abs AddN Atan2 BitwiseXor BroadcastArgs BroadcastTo Ceil Cos Elu Equal Exp ExpandDims Fill Floor FloorDiv FloorMod
    GatherNd Greater GreaterEqual Less LessEqual Log LogicalAnd LogicalNot LogicalOr LogSoftmax MatrixDiag MatrixSetDiag
    Maximum Minimum Neg NotEqual Pad PadV2 Pow Range Rank ReverseV2 RightShift Round Rsqrt ScatterNd SegmentSum Select
    SelectV2 Sign Sin Slice SparseToDense Sqrt Square SquaredDifference Tanh Tile TopKV2 Transpose UnsortedSegmentMax
    UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum Where ZerosLike BatchToSpaceND SpaceToBatchND RFFT2D
    NonMaxSuppressionV4 NonMaxSuppressionV5 ArgMax ArgMin Shape Unique Bitcast Real Imag ComplexAbs Multinomial
    RandomUniform RandomStandardNormal
"""
_BY_LETTERS = {name.upper(): name for name in _SAME.split()}
# The attribute that states the type of an op's last output.
_RESULT_TYPES = {
    **dict.fromkeys(["ArgMax", "ArgMin"], "output_type"),
    **dict.fromkeys(["Real", "Imag", "ComplexAbs"], "Tout"),
    **dict.fromkeys(["RandomUniform", "RandomStandardNormal"], "dtype"),
    "Shape": "out_type",
    "Unique": "out_idx",
    "Bitcast": "type",
    "TopKV2": "index_type",
    "Multinomial": "output_dtype",
}
_REDUCTIONS = {"MEAN": "Mean", "SUM": "Sum"}
_REDUCTIONS |= {f"REDUCE_{name.upper()}": name for name in ("Prod", "Max", "Min", "Any", "All")}
_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
# The TensorFlow op, and its attribute for each of the options, with the option's code.
_WITH_OPTIONS: dict[str, tuple[str, dict[str, str]]] = {
    **{name: (op, {"keep_dims": "?"}) for name, op in _REDUCTIONS.items()},
    "CUMSUM": ("Cumsum", {"exclusive": "?", "reverse": "?"}),
    "DEPTH_TO_SPACE": ("DepthToSpace", {"block_size": "i"}),
    "DYNAMIC_UPDATE_SLICE": ("XlaDynamicUpdateSlice", {}),
    "FAKE_QUANT": ("FakeQuantWithMinMaxArgs", {"min": "f", "max": "f", "num_bits": "i", "narrow_range": "?"}),
    "HARD_SWISH": ("_HardSwish", {}),
    "L2_NORMALIZATION": ("_L2Normalize", {}),
    "LEAKY_RELU": ("LeakyRelu", {"alpha": "f"}),
    "LOCAL_RESPONSE_NORMALIZATION": ("LRN", {"depth_radius": "i", "bias": "f", "alpha": "f", "beta": "f"}),
    "LOGISTIC": ("Sigmoid", {}),
    "ONE_HOT": ("OneHot", {"axis": "i"}),
    "PACK": ("Pack", {"N": "i", "axis": "i"}),
    "PRELU": ("_PRelu", {}),
    "RESIZE_NEAREST_NEIGHBOR": ("ResizeNearestNeighbor", {"align_corners": "?", "half_pixel_centers": "?"}),
    "REVERSE_SEQUENCE": ("ReverseSequence", {"seq_dim": "i", "batch_dim": "i"}),
    "SPACE_TO_DEPTH": ("SpaceToDepth", {"block_size": "i"}),
    "SPLIT": ("Split", {"num_split": "i"}),
    "SPLIT_V": ("SplitV", {"num_split": "i"}),
    "UNPACK": ("Unpack", {"num": "i", "axis": "i"}),
}
_ZEROS = {"?": False, "i": 0, "f": 0.0}


def translation_of(name: str) -> Translation | None:
    if name in BUILTINS:
        return BUILTINS[name]
    if name in _WITH_OPTIONS:
        return partial(_with_options, *_WITH_OPTIONS[name])
    if op := _BY_LETTERS.get(name.replace("_", "")):
        return partial(_same, op)
    return None


def translates(*names: str) -> Callable[[Translation], Translation]:
    def register(function: Translation) -> Translation:
        BUILTINS.update(dict.fromkeys(names, function))
        return function

    return register


def _same(op: str, site: Site) -> list[Port]:
    attributes: dict[str, Any] = {}
    if op in _RESULT_TYPES:
        attributes[_RESULT_TYPES[op]] = site.result(-1).dtype
    if op.startswith("NonMaxSuppression"):
        attributes["pad_to_max_output_size"] = True
    return site.outputs_of(site.add(op, *site.all_real(), **attributes))


def _with_options(op: str, codes: dict[str, str], site: Site) -> list[Port]:
    fields = zip(schema.OPTIONS.get(site.operator.name, "").split(), codes.items(), strict=True)
    attributes = {name: site.option(field, code, _ZEROS[code]) for field, (name, code) in fields}
    return site.outputs_of(site.add(op, *site.all_real(), **attributes))


@translates("ADD", "SUB", "MUL", "DIV")
def _arithmetic(site: Site) -> Port:
    return site.activated(site.add(site.operator.name.capitalize(), *site.all_real()))


@translates("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1")
def _activation(site: Site) -> Port:
    return site.activation(site.operator.name, site.real(0))


@translates("QUANTIZE", "DEQUANTIZE", "CAST")
def _cast(site: Site) -> Port:
    result = site.result()
    if site.operator.name != "CAST":
        return site.add("Cast", site.real(0), DstT=np.dtype(np.float32) if result.quantisation else result.dtype)
    # A cast acts on the stored integers, whatever they stand for.
    if site.operand(0).quantisation and site.tensors.dequantize:
        raise UnsupportedError("it casts the integers of a quantised tensor: convert without --dequantize")
    cast = site.add("Cast", site.held(0), DstT=result.dtype)
    if result.quantisation is None:
        return cast
    steps = site.add("Cast", cast, DstT=np.dtype(np.float32))
    centred = site.add("Sub", steps, site.constant(result.quantisation.zero_point, np.float32))
    return site.add("Mul", centred, site.constant(result.quantisation.scale, np.float32))


@translates("SOFTMAX")
def _softmax(site: Site) -> Port:
    x = site.real(0)
    beta = site.option("beta", "f")
    if beta != 1:
        x = site.add("Mul", x, site.constant(beta, x.dtype))
    return site.add("Softmax", x)


@translates("GELU")
def _gelu(site: Site) -> Port:
    return site.add("_Gelu", site.real(0), approximate="tanh" if site.option("approximate", "?") else "none")


@translates("CONCATENATION")
def _concatenation(site: Site) -> Port:
    return site.activated(site.add("ConcatV2", *site.all_real(), site.constant(site.option("axis", "i"))))


@translates("RESHAPE")
def _reshape(site: Site) -> Port:
    """Old files hold the shape in the options, with [0] for a scalar."""
    if site.has(1) and len(site.operand(1).shape) == 1:
        return site.add("Reshape", site.real(0), site.real(1))
    shape = site.operator.options.array("new_shape", "i").tolist()
    return site.add("Reshape", site.real(0), site.constant([] if shape == [0] else shape))


@translates("SQUEEZE")
def _squeeze(site: Site) -> Port:
    axes = site.operator.options.array("squeeze_dims", "i").tolist()
    return site.add("Squeeze", site.real(0), squeeze_dims=axes)


@translates("STRIDED_SLICE")
def _strided_slice(site: Site) -> Port:
    x, begin, end, strides = site.all_real()
    if site.option("offset", "?"):  # the end is an offset from the beginning
        end = site.add("Add", begin, end)
    masks = {name: site.option(name, "i") for name in _MASKS}
    return site.add("StridedSlice", x, begin, end, strides, **masks)


@translates("MIRROR_PAD")
def _mirror_pad(site: Site) -> Port:
    return site.add("MirrorPad", *site.all_real(), mode="SYMMETRIC" if site.option("mode", "b") else "REFLECT")


@translates("BUCKETIZE")
def _bucketize(site: Site) -> Port:
    return site.add("Bucketize", site.real(0), boundaries=site.operator.options.array("boundaries", "f").tolist())


@translates("RESIZE_BILINEAR")
def _resize_bilinear(site: Site) -> Port:
    corners, centres = site.option("align_corners", "?", False), site.option("half_pixel_centers", "?", False)
    return site.add("ResizeBilinear", *site.all_real(), align_corners=corners, half_pixel_centers=centres)


@translates("GATHER")
def _gather(site: Site) -> Port:
    return _gathered(site, 0, site.real(1), site.option("axis", "i"), site.option("batch_dims", "i"))


@translates("EMBEDDING_LOOKUP")
def _embedding_lookup(site: Site) -> Port:
    return _gathered(site, 1, site.real(0), 0, 0)


def _gathered(site: Site, place: int, indices: Port, axis: int, batch_dims: int) -> Port:
    """Where one scale serves the whole table, only the chosen rows are dequantised."""
    quantisation = site.operand(place).quantisation
    if quantisation is None or quantisation.scale.ndim:
        return site.add("GatherV2", site.real(place), indices, site.constant(axis), batch_dims=batch_dims)
    rows = site.add("GatherV2", site.held(place), indices, site.constant(axis), batch_dims=batch_dims)
    return site.dequantized(rows, quantisation)


def _bias(site: Site, place: int) -> list[Port]:
    return [site.real(place)] if site.has(place) else []


def _padding(site: Site) -> str:
    return "valid" if site.option("padding", "b") else "same"


def _sizes(site: Site, *fields: str, default: int = 0) -> list[int]:
    sizes = [site.option(field, "i", default) for field in fields]
    if min(sizes) < 1:
        raise UnsupportedError(f"it has the strides or sizes {sizes}: save the model again")
    return sizes


def _strides(site: Site, axes: str) -> list[int]:
    """`axes` has a letter for each, as in `hw`."""
    return _sizes(site, *(f"stride_{axis}" for axis in axes))


def _dilations(site: Site, axes: str) -> list[int]:
    return _sizes(site, *(f"dilation_{axis}_factor" for axis in axes), default=1)


@translates("FULLY_CONNECTED")
def _fully_connected(site: Site) -> Port:
    if site.option("weights_format", "b"):
        raise UnsupportedError("its shuffled weights_format has no converter")
    operands = [site.real(0), site.kernel(1, [1, 0]), *_bias(site, 2)]
    quantised = site.operand(0).quantisation is not None
    keep_dims = site.option("keep_num_dims", "?", False)
    rounding = rounding_of_rows(site, 1)
    return site.activated(site.add("_Dense", *operands, keep_dims=keep_dims, quantised=quantised, rounding=rounding))


def rounding_of_rows(site: Site, weights: int) -> str:
    """How the op rounds each row before it multiplies that with these weights."""
    if not site.is_hybrid(0, weights):
        return "none"
    return "asymmetric" if site.option("asymmetric_quantize_inputs", "?") else "symmetric"


@translates("BATCH_MATMUL")
def _batch_matmul(site: Site) -> Port:
    adj_x, adj_y = site.option("adj_x", "?", False), site.option("adj_y", "?", False)
    asymmetric = site.option("asymmetric_quantize_inputs", "?", False)
    x = site.multiplied(0, 1, axes=[-2 if adj_x else -1], asymmetric=asymmetric)
    weights = site.operand(1)
    y = site.real(1) if weights.data is None else site.kernel(1, list(range(weights.data.ndim)))
    return site.add("BatchMatMulV2", x, y, adj_x=adj_x, adj_y=adj_y)


def _convolution(order: list[int], axes: str, site: Site) -> Port:
    """`order` takes the kernel to ONNX's layout."""
    quantisation = site.operand(1).quantisation
    is_per_channel = quantisation is not None and quantisation.scale.ndim > 0
    # The kernel for one scale is the older one, and rounds symmetrically.
    asymmetric = is_per_channel or site.operator.name != "CONV_2D"
    y = site.add(
        "_Convolution",
        site.multiplied(0, 1, axes=list(range(1, len(order))), asymmetric=asymmetric),
        site.kernel(1, order),
        *_bias(site, 2),
        padding=_padding(site),
        strides=_strides(site, axes),
        dilations=_dilations(site, axes),
    )
    return site.activated(y)


BUILTINS["CONV_2D"] = partial(_convolution, [0, 3, 1, 2], "hw")
BUILTINS["DEPTHWISE_CONV_2D"] = partial(_convolution, [3, 0, 1, 2], "hw")
BUILTINS["CONV_3D"] = partial(_convolution, [4, 3, 0, 1, 2], "dhw")


@translates("TRANSPOSE_CONV")
def _transposed_convolution(site: Site) -> Port:
    x = site.multiplied(2, 1, axes=[1, 2, 3], asymmetric=True)
    operands = [x, site.real(0), site.kernel(1, [3, 0, 1, 2]), *_bias(site, 3)]
    window = {"padding": _padding(site), "strides": _strides(site, "hw"), "dilations": [1, 1]}
    return site.activated(site.add("_TransposedConvolution", *operands, **window))


@translates("CONV_3D_TRANSPOSE")
def _transposed_convolution_3d(site: Site) -> Port:
    operands = [site.real(2), site.real(0), site.kernel(1, [4, 3, 0, 1, 2]), *_bias(site, 3)]
    window = {"padding": _padding(site), "strides": _strides(site, "dhw")}
    y = site.add("_TransposedConvolution", *operands, **window, dilations=_dilations(site, "dhw"))
    return site.activated(y)


@translates("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
def _pool(site: Site) -> Port:
    window = {
        "padding": _padding(site).upper(),
        "strides": [1, *_strides(site, "hw"), 1],
        "ksize": [1, *_sizes(site, "filter_height", "filter_width"), 1],
    }
    if site.operator.name == "L2_POOL_2D":
        y = site.add("Sqrt", site.add("AvgPool", site.add("Square", site.real(0)), **window))
    else:
        y = site.add("MaxPool" if site.operator.name == "MAX_POOL_2D" else "AvgPool", site.real(0), **window)
    return site.activated(y)
