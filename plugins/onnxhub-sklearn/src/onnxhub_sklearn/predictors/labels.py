"""From scores to labels."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from onnxhub.ir import Answers, Value
from onnxhub.ml import best_label, label_at, lookup, pairwise_votes
from onnxhub_sklearn.maths.rows import as_column, as_vector, both_classes, largest, log_sum_exp, total


def label_by_score(scores: Value, classes: Any) -> Value:
    """The best of `[N, classes]`, or the second class where a vector is positive."""
    if scores.rank == 1:
        doubt_near(scores, 0)
        return label_at(scores.op, scores > 0, classes)
    doubt_ties(scores)
    return best_label(scores.op, scores, classes)


def _with_nan_highest(scores: Value) -> Value:
    """For scores that may be NaN: NumPy's argmax takes the first NaN, and the runtime's skips it."""
    op = scores.op
    return op.Where(op.IsNaN(scores), np.inf, op.Min(scores, np.finfo(scores.dtype).max))


def _rounding(x: Value) -> float:
    return 1e-5 if x.dtype == np.float32 else 1e-11


def doubt_near(scores: Value, threshold: float) -> None:
    """Rows whose side of a threshold hangs on rounding."""
    near = abs(as_column(scores) - threshold) <= _rounding(scores) * max(abs(threshold), 1)
    scores.op.doubt(total(near.astype(np.float32), keep=False) > 0)


def doubt_ties(scores: Value) -> None:
    """Rows whose best score leads by rounding alone. An exact tie leaves no doubt."""
    gap = largest(scores) - scores
    close = (gap > 0) & (gap <= abs(largest(scores)) * _rounding(scores))
    scores.op.doubt(total(close.astype(np.float32), keep=False) > 0)


def by_probability(classes: Any, probabilities: Callable[[], Value], **more: Any) -> Answers:
    return Answers(predict=lambda: label_by_score(probabilities(), classes), predict_proba=probabilities, **more)


def by_likelihood(classes: Any, joint: Value, *, may_be_nan: bool = True, **more: Any) -> Answers:
    """From each class's joint log-likelihood."""
    if joint.dtype == np.float64:
        # scikit-learn's probabilities are only as exact as the last place of these.
        joint.op.doubt(abs(largest(joint))[:, 0] > 2.0**26)
    return Answers(
        predict=lambda: label_by_score(_with_nan_highest(joint) if may_be_nan else joint, classes),
        predict_proba=lambda: joint.op.Softmax(joint, axis=1),
        predict_log_proba=lambda: joint - log_sum_exp(joint),
        **more,
    )


def for_each_target(classes: Sequence[Any], probabilities: Sequence[Value]) -> Answers:
    """A classifier of several targets."""
    return Answers(
        predict=lambda: labels_side_by_side(
            [label_by_score(*pair) for pair in zip(probabilities, classes, strict=True)]
        ),
        predict_proba=list(probabilities),
    )


def labels_side_by_side(labels: Sequence[Value]) -> Value:
    dtype = np.result_type(*(label.dtype for label in labels))
    return labels[0].op.Concat(*(as_column(label).astype(dtype) for label in labels), axis=1)


def outlier_answers(scores: Value, offset: Any) -> Answers:
    """1 for an inlier and -1 for an outlier."""
    margin = scores - np.ravel(offset)[0]

    def predict() -> Value:
        doubt_near(scores, np.ravel(offset)[0])
        return label_at(scores.op, margin >= 0, [-1, 1])

    return Answers(predict=predict, decision_function=margin, score_samples=scores)


def position_of(labels: Value, classes: Any) -> Value:
    """Each label's place among the classes."""
    known = np.asarray(classes)
    if known.dtype.kind in "biuf" and np.array_equal(known, np.arange(len(known))):
        return labels.astype(np.int64)
    return lookup(labels.op, labels, known)


def response(estimator: Any, answers: Answers, methods: Sequence[str]) -> tuple[str, Value]:
    """The first of the methods that a classifier has. For two classes it is a vector, that of the second."""
    method = next(name for name in methods if hasattr(estimator, name))
    result = answers.value(method)
    two = method.endswith("proba") and result.dims[1] == 2
    return method, result[:, 1] if two else as_vector(result)


def pairwise_scores(second_wins: Value, confidences: Value, count: int) -> Value:
    """One score for each class from those of each pair: its votes, with the confidences to break ties."""
    first, second = (np.eye(count)[side] for side in np.triu_indices(count, 1))
    summed = confidences.astype(np.float64) @ (second - first)
    return pairwise_votes(second_wins, count) + summed / (3 * (abs(summed) + 1))


def one_against_rest(positive: Value, share: Callable[[Value], Value]) -> Value:
    """Probabilities from each class's own, or from the second's where there are two."""
    return both_classes(positive) if positive.rank == 1 else share(positive)
