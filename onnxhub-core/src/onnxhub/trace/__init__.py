"""Converts users' own NumPy and pandas code, by running it on arrays and frames that build a graph."""

from onnxhub.trace.binding import Substitute
from onnxhub.trace.tracing import as_symbolic, as_table, trace

__all__ = ["Substitute", "as_symbolic", "as_table", "trace"]
