"""Converts users' own NumPy and pandas code, by running it on arrays and frames that build a graph."""

from onnxhub.trace.tracing import Substitute, as_symbolic, as_table, trace
from onnxhub.trace.ufuncs import elementwise

__all__ = ["Substitute", "as_symbolic", "as_table", "elementwise", "trace"]
