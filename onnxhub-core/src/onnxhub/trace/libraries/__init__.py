"""The rules of Python's own functions, and of the libraries that core knows. Importing this registers them."""

from onnxhub.trace.libraries import clock, encoded, numpy, onnxruntime, pandas, polars, pydantic, python  # noqa: F401
