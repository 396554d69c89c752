"""The registry, and the hooks that must work before any model is known."""

from typing import Any

from onnxhub.plugins import Registry
from onnxhub_sklearn.admitted import is_admitted
from onnxhub_sklearn.releases import watch_release

_CONVERTERS = "onnxhub_sklearn.converters"

registry = Registry("sklearn", api=1, lazy={"sklearn": _CONVERTERS, "imblearn": _CONVERTERS})
registry.vouches(is_admitted)
registry.unpickling(watch_release)


def _is_estimator(kind: type) -> bool:
    return hasattr(kind, "fit") and (hasattr(kind, "transform") or hasattr(kind, "predict"))


@registry.fallback(_is_estimator, takes="tables")
def _users_class(op: Any, model: Any, x: Any) -> Any:
    from onnxhub_sklearn.user_code import trace_estimator

    return trace_estimator(op, model, x)
