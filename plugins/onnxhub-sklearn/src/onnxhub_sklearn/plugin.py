"""The registry, and the hooks that must work before any model is known."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from onnxhub.plugins import Registry
from onnxhub_sklearn.admitted import HELPERS, LIBRARIES

if TYPE_CHECKING:
    from onnxhub.plugins import Pickled, Record

_CONVERTERS = "onnxhub_sklearn.converters"
_LEGACY = "onnxhub_sklearn.upgrades.legacy"

registry = Registry(
    "sklearn",
    api=1,
    lazy={"sklearn": _CONVERTERS, "imblearn": _CONVERTERS, _LEGACY: _LEGACY},
    lazy_rules={"sklearn": "onnxhub_sklearn.rules"},
)
registry.admit({**HELPERS, _LEGACY: "_CalibratedClassifier"})


@registry.upgrade
def _upgrade(pickled: Pickled) -> None:
    """scikit-learn is slow to import, so a file that has no use for it is left alone."""
    if any(_is_ours(pickled, record) for record in pickled.records()):
        importlib.import_module("onnxhub_sklearn.upgrades.upgrade").upgrade(pickled)


def _is_ours(pickled: Pickled, record: Record) -> bool:
    if record.module.startswith(LIBRARIES):
        return True
    bases = getattr(pickled.find(record), "__mro__", ())
    return any(base.__module__.startswith("sklearn.") for base in bases)


def _is_estimator(kind: type) -> bool:
    return hasattr(kind, "fit") and (hasattr(kind, "transform") or hasattr(kind, "predict"))


@registry.fallback(_is_estimator, takes="tables")
def _users_class(op: Any, model: Any, x: Any) -> Any:
    from onnxhub_sklearn.user_code import trace_estimator

    return trace_estimator(op, model, x)
