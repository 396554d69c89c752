"""Works out what a whole scikit-learn model takes as its input."""

import functools
from typing import Any

import numpy as np
from sklearn import feature_extraction, isotonic, preprocessing
from sklearn.base import BaseEstimator
from sklearn.feature_extraction import text

from onnxhub.ir import STRING, TensorType
from onnxhub.ml import Layout, parse_estimator
from onnxhub.plugins import NESTING, Reference, Scope
from onnxhub_sklearn.composition.pipelines import working_steps
from onnxhub_sklearn.estimators import check_model, library_class, whole
from onnxhub_sklearn.plugin import registry
from onnxhub_sklearn.preprocessing.records import dict_keys
from onnxhub_sklearn.refusals import REFUSED, refuse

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
    return parse_estimator(
        scope, model, framework="scikit-learn", package="scikit-learn", layout=_layout(scope, readers)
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
    return state.get("best_estimator_", state.get("regressor_"))


def _layout(scope: Scope, readers: list[Any]) -> Layout:
    first, sample = readers[-1], scope.sample
    if isinstance(first, _ONE_VALUE):
        return Layout(flat=True, width=1)
    if isinstance(first, feature_extraction.DictVectorizer):
        return Layout(list(dict_keys(first)), apart=True, native=_records)
    if isinstance(first, preprocessing.MultiLabelBinarizer):
        dtype = STRING if isinstance(first.classes_[0], str) else np.int64
        return Layout(tensor=TensorType(dtype, ("N", "labels")), native=lambda rows: rows.tolist())
    stated = [spec.name for spec in scope.options.inputs]
    recorded = any(hasattr(reader, "n_features_in_") for reader in readers)
    given = None if sample is None or recorded else [key for key in sample.arrays if isinstance(key, str)]
    if isinstance(first, feature_extraction.FeatureHasher):
        if first.input_type == "string":
            return Layout(
                tensor=TensorType(STRING, ("N", "tokens")),
                native=lambda rows: [list(filter(None, row)) for row in rows],
            )
        as_pairs = first.input_type == "pair"
        return Layout(
            stated or given,
            apart=True,
            native=lambda rows: [row.items() if as_pairs else row for row in _records(rows)],
        )
    names = next((reader.feature_names_in_ for reader in readers if hasattr(reader, "feature_names_in_")), None)
    width = next((reader.n_features_in_ for reader in readers if hasattr(reader, "n_features_in_")), None)
    # A class of the user's own may not record its columns.
    unrecorded = given or (stated if len(stated) > 1 else None)
    native = functools.partial(_with_objects, _object_columns(readers[0]))
    return Layout(unrecorded if names is None and width is None else names, width, native=native)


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


def _with_objects(columns: dict[str, Any], data: Any) -> Any:
    if hasattr(data, "iloc"):
        for name in columns.keys() & set(data.columns):
            data[name] = data[name].astype(object).where(data[name].notna(), columns[name])
    return data


def _records(frame: Any) -> list[dict[str, Any]]:
    """A missing string is an absent key."""
    columns = {name: frame[name].to_numpy() for name in frame.columns}
    rows = range(len(frame))
    return [{key: c[row] for key, c in columns.items() if c.dtype != object or isinstance(c[row], str)} for row in rows]
