"""Columns that may have missing values, and what frame libraries and SQL compute on them. None of it needs pandas."""

from onnxhub.columns.calendar import time_field
from onnxhub.columns.column import Column, choose
from onnxhub.columns.date_formats import format_times, parse_times
from onnxhub.ir.columns import LogicalType

__all__ = ["Column", "LogicalType", "choose", "format_times", "parse_times", "time_field"]
