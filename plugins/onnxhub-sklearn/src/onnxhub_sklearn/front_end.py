"""Works out what a whole scikit-learn model takes as its input."""

import functools
from typing import Any

import numpy as np
from sklearn import feature_extraction, isotonic, preprocessing
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_extraction import text

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Array, TensorType
from onnxhub.ml import Layout, is_rejection, parse_estimator
from onnxhub.plugins import NESTING, Reference, Scope
from onnxhub_sklearn.composition.pipelines import working_steps
from onnxhub_sklearn.estimators import check_model, library_class, whole
from onnxhub_sklearn.leaves import with_apply
from onnxhub_sklearn.plugin import registry
from onnxhub_sklearn.preprocessing.records import dict_keys, left_out_keys
from onnxhub_sklearn.refusals import REFUSED, refuse

Record = dict[object, object]

_SHOWN_NAMES = 8
_ONE_VALUE = (
    text.CountVectorizer,
    text.HashingVectorizer,
    preprocessing.LabelBinarizer,
    preprocessing.LabelEncoder,
    isotonic.IsotonicRegression,
)


@registry.front_end(BaseEstimator)
def front_end(scope: Scope, model: Any) -> Reference:
    with whole(model):
        return _parse(scope, model)


def _parse(scope: Scope, model: Any) -> Reference:
    readers = _first_readers(model)
    # These faults come first, as they also leave the input unknown.
    for reader in readers:
        if type(reader) in REFUSED:
            refuse(scope, reader)
        if type(reader) is library_class(reader):
            check_model(reader)
    layout = _layout(scope, readers)
    return parse_estimator(
        scope,
        model,
        framework="scikit-learn",
        package="scikit-learn",
        layout=layout,
        runnable=with_apply(scope, model),
        is_guard=is_rejection,
    )


def _first_readers(model: Any) -> list[Any]:
    """The model, the part that it hands its input to, that part's part, and so on."""
    readers = [model]
    while len(readers) < NESTING and (inner := _first_part(readers[-1])) is not None:
        readers.append(inner)
    return readers


def _first_part(model: Any) -> Any:
    state = vars(model)
    if "steps" in state:
        return next((step for _, step in working_steps(model)), None)
    if "transformer_list" in state:
        return next((step for _, step in model.transformer_list if not isinstance(step, str)), None)
    if "calibrated_classifiers_" in state:
        return model.calibrated_classifiers_[0].estimator
    if type(model).__name__.startswith(("Voting", "Stacking", "OneVsRest", "MultiOutput")):
        return next(iter(state.get("estimators_", ())), None)
    if type(model).__name__.startswith(("Frozen", "FixedThreshold", "TunedThreshold", "SelfTraining")):
        return state.get("estimator_", state.get("estimator"))
    if isinstance(model, TransformedTargetRegressor):
        return state.get("regressor_")
    return state.get("best_estimator_")


def _layout(scope: Scope, readers: list[Any]) -> Layout:
    first = readers[-1]
    if isinstance(first, preprocessing.LabelBinarizer) and len(first.classes_) == 2:
        return Layout(flat=True, width=1, native=functools.partial(_only_known_labels, first.classes_))
    if isinstance(first, _ONE_VALUE):
        return Layout(flat=True, width=1)
    if isinstance(first, feature_extraction.DictVectorizer):
        native = functools.partial(
            _with_own_keys,
            {str(key): key for key in first.feature_names_},
            left_out_keys(first, scope.sample and scope.sample.given),
        )
        return Layout(list(dict_keys(first)), apart=True, records=True, native=native)
    if isinstance(first, preprocessing.MultiLabelBinarizer):
        dtype = STRING if isinstance(first.classes_[0], str) else np.int64
        return Layout(tensor=TensorType(dtype, ("N", "labels")), native=np.ndarray.tolist)
    if isinstance(first, feature_extraction.FeatureHasher):
        return _hasher_layout(scope, first)
    names = next((reader.feature_names_in_ for reader in readers if hasattr(reader, "feature_names_in_")), None)
    width = next((reader.n_features_in_ for reader in readers if hasattr(reader, "n_features_in_")), None)
    if names is None and (own_names := getattr(first, "feature_names_", None)):
        # A booster may record its columns under this name, with their numbers for those of an array.
        width = len(own_names)
        if own_names != [str(position) for position in range(width)]:
            names = own_names
    if names is None and width is None:
        names = _unrecorded_names(scope)
    return Layout(names, width, objects=_object_columns(readers[0]))


def _names_in_sample(scope: Scope) -> list[str]:
    return [] if scope.sample is None else [key for key in scope.sample.arrays if isinstance(key, str)]


def _unrecorded_names(scope: Scope) -> list[str] | None:
    """A class of the user's own may not record its columns."""
    if names := _names_in_sample(scope):
        if len(names) > 1:
            shown = ", ".join(names[:_SHOWN_NAMES]) + ", ..." * (len(names) > _SHOWN_NAMES)
            scope.notices.append(f"the model does not record its columns, so their order is the sample's: {shown}")
        return names
    stated = [spec.name for spec in scope.options.inputs]
    return stated if len(stated) > 1 else None


def _hasher_layout(scope: Scope, hasher: Any) -> Layout:
    if hasher.input_type == "string":
        return Layout(tensor=TensorType(STRING, ("N", "tokens")), native=_without_padding)
    names = [spec.name for spec in scope.options.inputs] or _names_in_sample(scope)
    return Layout(names, apart=True, records=True, native=_as_pairs if hasher.input_type == "pair" else None)


def _without_padding(rows: Array) -> list[list[str]]:
    return [[token for token in row if token] for row in rows]


def _as_pairs(records: list[Record]) -> list[object]:
    return [record.items() for record in records]


def _with_own_keys(keys: dict[str, object], left_out: set[str], records: list[Record]) -> list[Record]:
    """An input's name is a string, where the key may be a number."""
    present = [[(name, x) for name, x in record.items() if x == x or str(name) not in left_out] for record in records]
    return [{keys.get(str(name), name): value for name, value in pairs} for pairs in present]


def _only_known_labels(classes: Array, labels: Array) -> Array:
    if not np.isin(labels, classes).all():
        raise UnsupportedError("beside an unknown label, a LabelBinarizer of two classes changes its number of columns")
    return labels


def _object_columns(model: Any) -> dict[str, Any]:
    """The columns that an encoder saw as Python objects other than strings and NaN, and what it saw as missing."""
    found: dict[str, Any] = {}
    pending, seen = [model], {id(model)}
    for part in pending:
        state = vars(part) if isinstance(part, BaseEstimator) else {}
        for name, known in zip(state.get("feature_names_in_", ()), state.get("categories_", ()), strict=False):
            if known.dtype == object and (None in set(known) or not isinstance(known[0], str)):
                found[name] = None if None in set(known) else np.nan
        for inner in part if isinstance(part, list | tuple) else state.values():
            if isinstance(inner, BaseEstimator | list | tuple) and id(inner) not in seen:
                seen.add(id(inner))
                pending.append(inner)
    return found
