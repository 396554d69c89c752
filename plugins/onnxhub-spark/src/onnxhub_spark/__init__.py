"""The Spark ML plugin of onnxhub. `onnxhub.convert` converts; `score` and `verify` run a file on a cluster."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from onnxhub_spark.cluster import Comparison, score, verify

__all__ = ["Comparison", "score", "verify"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("onnxhub_spark.cluster"), name)
