"""Converts users' own Python, NumPy, pandas and Polars code, by interpreting it on values that build a graph."""

from onnxhub.trace.libraries.encoded import decoded, headers
from onnxhub.trace.libraries.graph_functions import call_whole_model, is_data, is_of_one_row, on_table
from onnxhub.trace.libraries.tables import as_symbolic, as_table
from onnxhub.trace.tracing import Substitute, trace

__all__ = [
    "Substitute",
    "as_symbolic",
    "as_table",
    "call_whole_model",
    "decoded",
    "headers",
    "is_data",
    "is_of_one_row",
    "on_table",
    "trace",
]
