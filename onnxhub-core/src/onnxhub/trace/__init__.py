"""Converts users' own NumPy, pandas and Polars code, by running it on arrays and frames that build a graph."""

from onnxhub.trace.binding import Substitute
from onnxhub.trace.pandas import joins, times  # noqa: F401 - these fill the tables of functions
from onnxhub.trace.scalar import regexes  # noqa: F401
from onnxhub.trace.tables import as_symbolic, as_table
from onnxhub.trace.tracing import trace

__all__ = ["Substitute", "as_symbolic", "as_table", "trace"]
