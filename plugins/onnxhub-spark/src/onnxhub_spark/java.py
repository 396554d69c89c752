"""How Java writes values as text."""

import math

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Value


def double_text(number: float) -> str:
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
    if not number or 1e-3 <= abs(number) < 1e7:
        return repr(float(number))
    return np.format_float_scientific(number, trim="0", exp_digits=1).replace("e+", "E").replace("e", "E")


def as_text(x: Value) -> Value:
    if x.dtype.kind == "b":
        return x.op.Gather(np.array(["false", "true"], STRING), x.astype(np.int64))
    if x.dtype.kind == "f":
        raise UnsupportedError("ONNX cannot write a float as Java does: cast it to an integer first")
    return x.astype(STRING)
