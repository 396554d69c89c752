"""The faults and limits of runtimes that core knows. opsets/workarounds/ has the rules for each."""

from enum import StrEnum


class Quirk(StrEnum):
    """An item of `Target.quirks`. The comments say what the runtime does."""

    # Windows ML
    NO_SCALAR_OPERANDS = "no scalar operands"
    """It cannot broadcast a constant of rank 0."""
    HIGHER_RANK_FIRST = "higher rank first"
    """Add and Mul broadcast only their second operand."""
    SIMPLE_BODIES = "simple bodies"
    """It fails on an If or Loop inside a body, and may crash on a Loop that computes vectors of indices."""
    WHOLE_CHANNEL_VECTORS = "whole vectors of channels"
    """Convolutions and pools overrun their buffers unless the channels fill whole vector registers."""
    INPUTS_READ_OUTSIDE_BODIES = "inputs read outside bodies"
    """It drops a graph input that only a body reads."""
    INTEGER_ONE_HOT = "integer OneHot"
    """OneHot has a kernel for int64 alone."""

    # OpenVINO
    NO_REDUCTIONS_AT_RANK_3 = "no reductions at rank 3"
    """It fuses a constant per channel into the reduction before it, and at rank 3 takes the wrong channels."""
    PLAIN_RECURRENCE = "plain recurrence"
    """It ignores sequence lengths, and confuses a reverse layer with a forward one of the same shape."""
    FLOATS_COMPARE_BY_LESS = "floats compare by Less"
    """It finds NaN greater than any number."""
    PLAIN_DFT = "plain DFT"
    """It transforms along axis 1, whatever the axis input says, and a one-sided result has an axis too many."""
    NAN_BECOMES_A_NUMBER = "NaN becomes a number"
    """Max, Min, Clip, Relu and Exp lose a NaN."""
    PLAIN_CONTROL_FLOW = "plain control flow"
    """It loads no Scan that reads outer values, nor an If of unknown rank. A negative count of turns never ends."""
    INT64_AS_INT32 = "32-bit integers"
    """It holds int64 in 32 bits, and often computes with it in float32."""

    # TensorRT
    TENSORRT_RESTRICTIONS = "TensorRT's restrictions"
    """It takes some ops only in the forms that its operator table states."""
    NO_STRINGS = "no strings"
    """It has no string type, so a label must be its class's index."""

    # onnxruntime. targets/releases.py says which releases have each.
    UNROLLED_SETS = "unrolled sets"
    """It misreads some sets of a TreeEnsemble, and may take gigabytes to copy a subtree for each member."""
    NO_EMPTY_REDUCTIONS = "no empty reductions"
    """A reduction along an axis with no items fails, or gives no items."""
    ROUGH_FLOAT64_DFT = "rough float64 DFT"
    """Its Fourier transform in float64 is only as exact as one in float32."""
    ROUNDING_CASTS_DROPPED = "rounding casts dropped"
    """Of two casts in a row it drops the first, even if that one rounds."""
    WRONG_MAXIMUM_OF_NOTHING = "wrong maximum of nothing"
    """ReduceMax of no items is not minus infinity."""
    MIN_MAX_DROP_NAN = "Min and Max drop NaN"
    """They lose a NaN of their second operand."""
    FLOAT16_MIN_MAX_DROP_NAN = "Min and Max drop NaN in float16"
    NO_CONSTANT_STRING_OUTPUTS = "no constant string outputs"
    """It crashes on an output that is a constant of strings."""
    ALLOWZERO_INFERS_NO_SIZE = "allowzero infers no size"
    """Its Reshape with `allowzero` fails on a size of -1."""
    LOOP_STACKS_NO_STRINGS = "Loop stacks no strings"
    """It crashes on a Loop that stacks strings from each turn."""
    FUSED_FLOAT64_GEMM = "fused float64 Gemm"
    """It fuses a float64 Gemm with the activation after it, and has no kernel for the result."""
