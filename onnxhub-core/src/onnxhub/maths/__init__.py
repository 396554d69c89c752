"""Functions that ONNX lacks, or that runtimes compute too coarsely, built from plain ops."""

from onnxhub.maths.elementary import arctan2, expm1, hypot, log1p, polynomial, remainder
from onnxhub.maths.normal import erf, erfc, normal_quantile
from onnxhub.maths.reducing import with_nan
from onnxhub.maths.searching import count_reached

__all__ = [
    "arctan2",
    "count_reached",
    "erf",
    "erfc",
    "expm1",
    "hypot",
    "log1p",
    "normal_quantile",
    "polynomial",
    "remainder",
    "with_nan",
]
