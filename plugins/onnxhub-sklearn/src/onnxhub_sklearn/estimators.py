"""Registers converters, and does for each what is the same for every estimator."""

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import sklearn
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils._set_output import _get_output_config

from onnxhub import UnsupportedError
from onnxhub.ir import Answers, Array, Builder, Table, Variable
from onnxhub.plugins import Scope
from onnxhub_sklearn.checks import with_input_checks
from onnxhub_sklearn.maths.norms import dense
from onnxhub_sklearn.parameters import check_parameters
from onnxhub_sklearn.plugin import registry
from onnxhub_sklearn.releases import release
from onnxhub_sklearn.shapes import calculate_shapes, check_width, stated_types

F = TypeVar("F", bound=Callable[..., Any])

RELEASE = release(sklearn.__version__)
LIMITS: dict[type | str, str] = {}
"""What the support table says beside a class."""

_EXTRAS = ("std", "leaves", "contributions")
"""Answers that are no methods: what `predict` adds with `return_std`, and what `apply` gives."""
_STATELESS = {
    *("AdditiveChi2Sampler", "Binarizer", "FeatureHasher", "FunctionTransformer", "HashingVectorizer", "Normalizer"),
    *("SparseCoder", "_ConstantPredictor"),
    # These answer for themselves, or through their parts.
    *("CountVectorizer", "FeatureUnion", "FixedThresholdClassifier", "FrozenEstimator", "Pipeline", "TfidfVectorizer"),
}


def converts(*kinds: type | str | None, limit: str = "") -> Callable[[F], F]:
    """`function(op, model, x: Table)` returns Answers, or the result of the model's `transform` or `predict`.

    A kind is None where this release lacks the class. The model's check for gaps and infinities is added, unless the
    parser has passed `finite=True`.
    """

    def register(function: F) -> F:
        def convert(op: Builder, model: Any, x: Table) -> Answers:
            check_model(model)
            if not (op.operator and op.operator.attributes.get("inverse")):
                check_width(model, x.width)
            with _lacks_named():
                answers = completed(model, function(op, model, x))
            if (op.operator and op.operator.attributes.get("finite")) or passes_frames_unchecked(model, x):
                return answers
            return with_input_checks(library_class(model) or type(model), model, x, answers)

        present = _noted(kinds, limit)
        registry.shape_calculator(*present)(_for_sound_models(calculate_shapes))
        registry.converter(*present, takes="tables")(convert)
        return function

    return register


def parses(*kinds: type | str | None, limit: str = "") -> Callable[[F], F]:
    """`function(scope, model, x)`, for an estimator that is made of others."""

    def register(function: F) -> F:
        def parse(scope: Scope, model: Any, x: Variable) -> Any:
            with whole(model):
                check_model(model)
                return function(scope, model, x)

        registry.parser(*_noted(kinds, limit))(parse)
        return function

    return register


def joins(*kinds: type | str | None) -> Callable[[F], F]:
    """`function(op, model, *parts)` combines what the parser passed to `scope.add`."""

    def register(function: F) -> F:
        def convert(op: Builder, model: Any, *parts: Any) -> Answers:
            with _lacks_named():
                return completed(model, function(op, model, *parts))

        registry.shape_calculator(*filter(None, kinds))(_for_sound_models(stated_types))
        registry.converter(*filter(None, kinds), takes="anything")(convert)
        return function

    return register


@contextlib.contextmanager
def whole(model: Any) -> Iterator[None]:
    """A damaged file, or one of another release, may load and yet lack what its classes expect."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UnsupportedError(f"this {type(model).__name__} is not as scikit-learn fits one ({error})") from error


@contextlib.contextmanager
def _lacks_named() -> Iterator[None]:
    """An estimator without one of its attributes is the model's fault, where any other error is the converter's."""
    try:
        yield
    except AttributeError as error:
        if not isinstance(error.obj, BaseEstimator):
            raise
        raise UnsupportedError(f"this {type(error.obj).__name__} lacks its {error.name}: save it again") from error


def _for_sound_models(calculator: Callable[..., object]) -> Callable[..., object]:
    def calculate(model: Any, *types: object) -> object:
        with whole(model):
            return calculator(model, *types)

    return calculate


def _noted(kinds: tuple[type | str | None, ...], limit: str) -> list[type | str]:
    present = [kind for kind in kinds if kind is not None]
    LIMITS.update(dict.fromkeys(present, limit))
    return present


def library_class(model: Any) -> type | None:
    """The model's class, or the one of scikit-learn's that it derives from."""
    return next((kind for kind in type(model).__mro__ if kind in LIMITS), None)


def check_model(model: Any) -> None:
    kind = library_class(model) or type(model)
    fitted = any(name.endswith("_") and not name.startswith("__") for name in vars(model))
    if not fitted and kind.__name__ not in _STATELESS:
        raise UnsupportedError(f"this {kind.__name__} is not fitted: call fit before you save it")
    check_parameters(kind, model)


def completed(model: Any, made: Any) -> Answers:
    """Keeps the methods that this model has, adds logarithms, and names the columns as `set_output` would."""
    answers = (
        made
        if isinstance(made, Answers)
        else Answers(**{"predict" if hasattr(model, "predict") else "transform": made})
    )
    methods: dict[str, Any] = {
        name: _lacks_named()(functools.partial(answers.__getitem__, name)) for name in answers.methods
    }
    if "predict_proba" in answers and "predict_log_proba" not in answers:
        methods["predict_log_proba"] = lambda: _logarithms(answers["predict_proba"])
    if "transform" in answers and gives_frames(model):
        methods["transform"] = lambda: _named(model, answers.table())
    return Answers(**{name: build for name, build in methods.items() if hasattr(model, name) or name in _EXTRAS})


def gives_frames(model: Any) -> bool:
    wraps = getattr(model, "_sklearn_auto_wrap_output_keys", None) and hasattr(model, "set_output")
    return bool(wraps) and _get_output_config("transform", model)["dense"] != "default"


def passes_frames_unchecked(model: Any, x: Table) -> bool:
    """A selector that gets a frame and gives one does not look at its values."""
    return isinstance(model, SelectorMixin) and x.names is not None and gives_frames(model)


def _named(model: Any, result: Table) -> Table:
    try:
        return result.replace(names=[str(name) for name in model.get_feature_names_out()], flat=False)
    except (AttributeError, ValueError):
        # scikit-learn then keeps the names that the frame has.
        return result


def _logarithms(probabilities: Any) -> Any:
    return (
        [p.op.Log(p) for p in probabilities] if isinstance(probabilities, list) else probabilities.op.Log(probabilities)
    )


def table_of(x: Any) -> Table:
    """What the step before gives to the next."""
    return x.table() if isinstance(x, Answers) else Table.of(x)


def passed_on(inner: Answers, **own: Any) -> Answers:
    """The methods of an inner estimator, but for those that its wrapper has of its own."""
    methods = [name for name in inner.methods if name not in _EXTRAS]
    return Answers(**{name: functools.partial(inner.__getitem__, name) for name in methods} | own)


def ask(model: Any, method: str, rows: Array) -> Array:
    """The model's own answer for a few rows, which tells what differs between releases."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return dense(getattr(model, method)(rows))
