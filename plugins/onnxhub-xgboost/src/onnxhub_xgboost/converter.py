"""Builds the graph of a model: its margin, then what `predict` and `predict_proba` make of that."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from onnxhub import UnsupportedError, UsageError
from onnxhub.ir import STRING, Answers, Array, Builder, Table, TableType, TensorType, Value
from onnxhub.ml import (
    absent_is_missing,
    both_classes,
    category_codes,
    check_feature_count,
    explained_by,
    label_at,
    linear,
    tree_contributions,
    tree_sum,
)
from onnxhub.plugins import Options
from onnxhub_xgboost import standalone
from onnxhub_xgboost.model import Model
from onnxhub_xgboost.objectives import link_of

DMATRIX_REJECTS_INFINITY = (1, 4)


def chosen_rounds(model: Model, options: Options, *, stops_early: bool) -> int:
    """The rounds to use. By default an estimator stops at the best one, and a Booster does not."""
    total, best = len(model.rounds) - 1, model.best_iteration
    given = options.plugin.get("iterations")
    if given is not None and model.weights is not None:
        raise UsageError("--iterations needs trees: a linear booster keeps its last round only")
    if given is None:
        given = "best" if stops_early and best is not None else "all"
    wish = str(given)
    if wish == "all":
        return total
    if wish == "best":
        if best is None:
            raise UsageError("--iterations best needs a model trained with early stopping: use all, or a count")
        return min(max(best, 0) + 1, total)
    if not wish.isdecimal() or not 0 < int(wish) <= total:
        raise UsageError(f"--iterations is {wish!r}: use all, best, or a count from 1 to {total}")
    return int(wish)


def answer_types(model: Model, x: TensorType | TableType | None, *, classifies: bool) -> dict[str, TensorType]:
    """Checks the input, and states the type of the main numeric answer."""
    check_feature_count(model.features, x)
    outputs = len(model.intercept)
    if classifies:
        return {"predict_proba": TensorType(np.float32, ("N", max(outputs, 2)))}
    if outputs == 1 or model.objective == "multi:softmax":
        return {"predict": TensorType(np.float32, ("N",))}
    return {"predict": TensorType(np.float32, ("N", outputs))}


def margin(op: Builder, model: Model, x: Table, rounds: int, missing: float = np.nan) -> Value:
    check_feature_count(model.features, x.width)
    intercept = _intercept(model)
    blanks = _blanks(x, missing)
    x = _features(op, model, x, missing)
    x.allow_gaps()
    trees = model.trees[: model.rounds[rounds]]
    if trees:
        return tree_sum(op, x, trees, strict=True, missing=blanks, outputs=len(intercept)) + intercept
    # A linear booster starts every output from the first one's intercept.
    intercept = intercept if model.weights is None else np.full_like(intercept, intercept[0])
    weights = np.zeros((model.features + 1, len(intercept)), np.float32) if model.weights is None else model.weights
    if not x.sparse or not np.isnan(missing) or _holds_dense(x):
        dense = x.matrix(np.float32)
        absent = op.IsNaN(dense) if np.isnan(missing) else op.IsNaN(dense) | op.Equal(dense, missing)
        x = Table.of(op.Where(absent, 0, dense))
    return linear(op, x, weights[:-1], weights[-1] + intercept, dtype=np.float32)


def _intercept(model: Model) -> Array:
    """For each output, the margin that the trees add to."""
    with np.errstate(all="ignore"):
        return np.asarray(link_of(model.objective, model.version).to_margin(model.intercept), np.float32)


def reject_infinities(x: Table, missing: float) -> None:
    """As a DMatrix does. An estimator of trees predicts in place, with none."""
    if not np.isinf(missing):
        x.require_finite(np.float32, allow_nan=True)


def _blanks(x: Table, missing: float) -> list[float]:
    """The values that count as missing beside NaN."""
    return [value for value in (missing, 0.0 if x.sparse else np.nan) if not np.isnan(value)]


def with_extras(answers: Answers, model: Model, x: Table, rounds: int, missing: float) -> Answers:
    """The answers, and for a model of trees the node that each row ends in, and the features' contributions."""
    trees = model.trees[: model.rounds[rounds]]
    if not trees:
        return answers

    def leaves() -> Value:
        op = x.op
        if model.version >= DMATRIX_REJECTS_INFINITY:
            reject_infinities(x, missing)
        numbered = [replace(tree, values=np.arange(len(tree.left)), target=place) for place, tree in enumerate(trees)]
        numbers = tree_sum(op, _features(op, model, x, missing), numbered, strict=True, missing=_blanks(x, missing))
        if len(trees) == 1:
            numbers = op.Squeeze(numbers, [1])
        return numbers.astype(np.int64)

    def contributions() -> Value:
        op, intercept = x.op, _intercept(model)
        if trees[0].values.shape[1] > 1:
            raise UnsupportedError("XGBoost has no contributions for multi_output_tree: fit one_output_per_tree")
        if model.version >= DMATRIX_REJECTS_INFINITY:
            reject_infinities(x, missing)
        explained_by(op, standalone.contributions)
        features = _features(op, model, x, missing)
        features.allow_gaps()
        blanks = _blanks(x, missing)
        found = tree_contributions(op, features, trees, strict=True, missing=blanks, outputs=len(intercept))
        found = found + np.pad(intercept[:, None], [(0, 0), (model.features, 0)])
        return found[:, 0] if len(intercept) == 1 else found

    usual = {method: answers[method] for method in answers.methods}
    return Answers(**usual, leaves=leaves, contributions=contributions)


def _features(op: Builder, model: Model, x: Table, missing: float) -> Table:
    if model.weights is not None or missing == 0:
        return _coded(op, model, x)
    if x.sparse:  # a category's code is made from a whole number, which has no place for a reserved one
        return absent_is_missing(op, _coded(op, model, x))
    return _coded(op, model, absent_is_missing(op, x))


def _holds_dense(x: Table) -> bool:
    return any(isinstance(part, Value) for part in x.parts(np.float32))


def _coded(op: Builder, model: Model, x: Table) -> Table:
    """Puts each categorical column's codes in the place of its values."""
    columns = {}
    for position, values in model.categories.items():
        if values is not None and x.names:
            codes = category_codes(op, x, position, values, unseen=None)
        elif (levels := x.categories(position)) is not None:
            op.notice("the model does not hold its categories' values, so they are taken from the sample")
            codes = category_codes(op, x, position, levels, unseen=len(levels))
            if position in model.garbled:
                op.notice("XGBoost may take an unseen category for a known one, by accident; the file does not")
                op.doubt(codes[:, 0] >= len(levels))
        else:
            if x.dtypes[position] == STRING or position in model.garbled:
                raise UnsupportedError(
                    f"the model does not hold the categories of {x.names[position] if x.names else position!r}: "
                    "give a sample whose column has the category type that it was trained with"
                )
            op.notice("the model does not hold its categories' values, so those columns take codes")
            codes = op.Floor(x.column(position).astype(np.float32))
            op.hint(codes, np.arange(-1, 9))
        columns[position] = codes
    return x.with_columns(columns)


def prediction(op: Builder, model: Model, margins: Value) -> Value:
    """What `Booster.predict` gives."""
    if model.objective in ("binary:hinge", "multi:softmax"):
        _doubt_ties(op, margins, between_classes=model.objective == "multi:softmax")
    result = link_of(model.objective, model.version).predict(op, margins)
    return op.Squeeze(result, [1]) if result.dims[1] == 1 else result


def _doubt_ties(op: Builder, margins: Value, *, between_classes: bool) -> None:
    if between_classes:
        best = op.TopK(margins, [2])
        margins = best[:, :1] - best[:, 1:]
    op.doubt(abs(margins) < 1e-5)


def regression(op: Builder, model: Model, margins: Value) -> Answers:
    return Answers(predict=lambda: prediction(op, model, margins))


def classification(op: Builder, model: Model, margins: Value, classes: Array | None = None) -> Answers:
    """What XGBClassifier makes of the booster's prediction."""
    several = model.objective.startswith("multi:")
    scores = op.Softmax(margins) if several else link_of(model.objective, model.version).predict(op, margins)
    if margins.dims[1] == 1:
        _doubt_ties(op, margins, between_classes=False)
        index, scores = op.Squeeze(scores > 0.5, [1]).astype(np.int64), both_classes(op, scores)
    elif model.objective == "multi:softmax":
        index = op.ArgMax(margins, axis=1, keepdims=0).astype(np.int32)
    elif model.is_multilabel:
        _doubt_ties(op, scores - 0.5, between_classes=False)
        return Answers(predict=(scores > 0.5).astype(np.float64), predict_proba=scores)
    else:
        index = op.ArgMax(scores, axis=1, keepdims=0)
    return Answers(predict=index if classes is None else label_at(op, index, classes), predict_proba=scores)
