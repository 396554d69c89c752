"""Rules for NumPy and SciPy: on arrays of all rows, on one row's arrays, and on constants that the data indexes."""

from onnxhub.trace.libraries.numpy import constants, counts, one_row  # noqa: F401 - these register their rules
