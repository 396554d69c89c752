"""TensorRT 10.15's operator table, from docs/operators.md of github.com/onnx/onnx-tensorrt.

opsets/workarounds/tensorrt.py has the restrictions that the table puts on single ops.
"""

LOWEST_OPSET, HIGHEST_OPSET = 9, 24

_FULL_AND_HALF = ("float32", "float16")
_FLOATS = (*_FULL_AND_HALF, "bfloat16")
_NUMBERS = (*_FLOATS, "int32", "int64")
DTYPES = (*_NUMBERS, "bool")
"""Of the tensors inside a network. It takes uint8 at the edges too, and int8 between the two quantising ops."""

_OPS_BY_DTYPES = {
    ("bool",): "And Not Or Xor",
    ("int8",): "DequantizeLinear",
    ("float32",): "STFT",
    _FULL_AND_HALF: "DeformConv GridSample Mish NonMaxSuppression NonZero RoiAlign",
    _FLOATS: """
        Acos Acosh Asin Asinh Atan Atanh AveragePool BatchNormalization Ceil Celu Clip Conv ConvTranspose Cos Cosh
        CumSum Dropout Einsum Elu Erf Exp Floor Gelu Gemm GlobalAveragePool GlobalLpPool GlobalMaxPool
        GroupNormalization GRU HardSigmoid HardSwish Hardmax InstanceNormalization IsInf IsNaN LayerNormalization
        LeakyRelu Log LogSoftmax LpNormalization LpPool LRN LSTM MatMul MaxPool MeanVarianceNormalization PRelu
        QuantizeLinear RandomNormal RandomNormalLike RandomUniform RandomUniformLike Reciprocal Resize RNN Round Scan
        Selu Sigmoid Sin Sinh Softmax Softplus Softsign Sqrt Tan Tanh ThresholdedRelu Upsample
    """,
    _NUMBERS: """
        Abs Add ArgMax ArgMin BlackmanWindow DepthToSpace Div Equal Greater GreaterOrEqual HammingWindow HannWindow
        Less LessOrEqual Max Mean Min Mod Mul Neg Pad Pow Range ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp
        ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Scatter ScatterElements ScatterND
        Shrink Sign SpaceToDepth Sub Sum TopK
    """,
    DTYPES: """
        Cast CastLike Concat Constant ConstantOfShape Expand EyeLike Flatten Gather GatherElements GatherND Identity
        If Loop OneHot Reshape ReverseSequence Shape Size Slice Split Squeeze Tile Transpose Trilu Unsqueeze Where
    """,
}
OPS = {name: dtypes for dtypes, names in _OPS_BY_DTYPES.items() for name in names.split()}
"""Each op of opset 21 that it has, with the dtypes of the op's main input."""
