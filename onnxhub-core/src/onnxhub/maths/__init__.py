"""Functions that ONNX lacks, or that runtimes compute too coarsely, built from plain ops."""

from onnxhub.maths.elementary import (
    arctan2,
    cbrt,
    expm1,
    hypot,
    log1p,
    log2,
    log10,
    logaddexp,
    polynomial,
    remainder,
    sign,
    truncate,
)
from onnxhub.maths.normal import erf, erfc, normal_quantile
from onnxhub.maths.reducing import with_nan
from onnxhub.maths.searching import count_reached

__all__ = [
    "arctan2",
    "cbrt",
    "count_reached",
    "erf",
    "erfc",
    "expm1",
    "hypot",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "normal_quantile",
    "polynomial",
    "remainder",
    "sign",
    "truncate",
    "with_nan",
]
