"""Users' own functions and classes, converted by tracing them."""

import functools
import types
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from sklearn import preprocessing

from onnxhub import UnsupportedError
from onnxhub.ir import ESTIMATOR_METHODS, Answers, Builder, Table, Value
from onnxhub.trace import as_symbolic, as_table, trace
from onnxhub_sklearn.checks import require_not_negative
from onnxhub_sklearn.estimators import completed, converts, library_class

# An inherited predict_log_proba calls the user's own predict_proba, so it is derived from that.
_METHODS = [name for name in ESTIMATOR_METHODS if name != "predict_log_proba"]


def _checked(array: Any, *_: Any, dtype: Any = "numeric", skip_check_array: bool = False, **options: Any) -> Any:
    """What `check_array` gives, and the values that it rejects."""
    if skip_check_array:
        return array
    x = _converted(array, dtype)
    finite = options.get("ensure_all_finite", options.get("force_all_finite", True))
    if finite and x.dtype.kind == "f":
        as_table(x).require_finite(allow_nan=finite == "allow-nan")
    if options.get("ensure_non_negative"):
        require_not_negative(as_table(x))
    return x


def _converted(array: Any, dtype: Any) -> Any:
    x = array.to_numpy() if hasattr(array, "to_numpy") else array
    if dtype is None or dtype == "numeric":
        return x.copy()
    allowed = list(dtype) if isinstance(dtype, list | tuple) else [dtype]
    return x.astype(x.dtype if x.dtype in allowed else allowed[0])


_CHECKS: dict[str, Callable[..., Any]] = {
    "check_array": _checked,
    "_validate_data": _checked,
    "validate_data": lambda _, X, **options: _checked(X, **options),
    "as_float_array": lambda X, **options: _checked(X, dtype=[np.float64, np.float32], **options),
    "column_or_1d": lambda y, **_: _converted(y, None).ravel(),
    **dict.fromkeys(("_check_feature_names", "_check_n_features", "check_is_fitted"), lambda *_, **__: None),
}


def _stand_in(op: Builder, function: Any) -> Callable[..., Any] | None:
    """scikit-learn's own checks pass, and the methods that a class inherits from it are converted, not traced."""
    name = getattr(function, "__name__", "")
    if str(getattr(function, "__module__", "")).startswith("sklearn.") and name in _CHECKS:
        return _CHECKS[name]
    if not isinstance(function, types.MethodType) or name not in _METHODS:
        return None
    model = function.__self__
    base = library_class(model)
    if base is None or base is type(model):
        return None
    # Called through super(), or inherited, it is the method of the class that the user's derives from.
    plain: Any = object.__new__(base)
    vars(plain).update(vars(model))
    return lambda x: as_symbolic(op.convert(plain, as_table(x), base.__name__).table(name))


def _traced(op: Builder, function: Callable[..., Any], x: Table) -> Table:
    op.must_verify = True
    return trace(function, x, substitute=functools.partial(_stand_in, op))


def trace_each(op: Builder, function: Callable[[str], object], texts: Value) -> Value:
    """The result of a function of one string, for each of `[N]`."""
    op.must_verify = True
    return trace(functools.partial(_for_each, function), texts).tensor()


def _for_each(function: Callable[[str], object], texts: Iterable[str]) -> list[object]:
    return [function(text) for text in texts]


@converts(preprocessing.FunctionTransformer, limit="see [your own code](own-code.md)")
def function_transformer(op: Builder, model: Any, x: Table) -> Answers:
    def apply(function: Callable[..., Any] | None, options: dict[str, Any] | None) -> Table:
        given = Table([x.tensor()], sparse=x.sparse) if model.validate else x
        if model.validate:
            given.require_finite()
        return given if function is None else _traced(op, functools.partial(function, **options or {}), given)

    def transform() -> Table:
        result = apply(model.func, model.kw_args)
        renames = model.feature_names_out is not None and result.names is not None and model.func is not None
        return result.replace(names=[str(name) for name in model.get_feature_names_out()]) if renames else result

    return Answers(transform=transform, inverse_transform=lambda: apply(model.inverse_func, model.inv_kw_args))


def trace_estimator(op: Builder, model: Any, x: Table) -> Answers:
    def method(name: str) -> Any:
        try:
            result = _traced(op, getattr(model, name), x)
        except UnsupportedError as error:
            kind = f"{type(model).__module__}.{type(model).__qualname__}"
            raise UnsupportedError(f"{kind} has no converter, and its {name} cannot be traced: {error}") from error
        return result if name.endswith("transform") else result.tensor()

    return completed(model, Answers(**{name: functools.partial(method, name) for name in _METHODS}))
