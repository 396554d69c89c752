"""Rules for the common expressions of Polars."""

from onnxhub.trace.libraries.polars import expressions  # noqa: F401 - it registers its rules
