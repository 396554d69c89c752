"""Factorisations that solve for each new row in a loop: NMF and topic models."""

from typing import Any

import numpy as np
from sklearn import decomposition

from onnxhub import UnsupportedError
from onnxhub.ir import Array, Builder, Step, Table, Value
from onnxhub_sklearn.checks import require_not_negative
from onnxhub_sklearn.estimators import converts
from onnxhub_sklearn.maths.products import product
from onnxhub_sklearn.maths.rows import each_row, one_hot, total

_TINY = float(np.finfo(np.float32).eps)


def _sum(x: Value) -> Value:
    return x.op.ReduceSum(x, keepdims=0)


@converts(
    decomposition.NMF,
    decomposition.MiniBatchNMF,
    limit="as in scikit-learn, a row's answer depends a little on its batch",
)
def non_negative_factors(op: Builder, model: Any, table: Table) -> Value:
    parts = model.components_.astype(np.float64)
    penalty = parts.shape[1] * model.alpha_W
    l1, l2 = penalty * model.l1_ratio, penalty * (1 - model.l1_ratio)
    op.notice("NMF stops when the whole batch has converged, so a row's answer depends a little on the other rows")
    op.hint(table.matrix(), bounds=(1e-3 if model._beta_loss <= 0 else 0, np.inf))
    if not isinstance(model, decomposition.MiniBatchNMF):
        require_not_negative(table)
    by_descent = not isinstance(model, decomposition.MiniBatchNMF) and model.solver == "cd"
    solve = _coordinate_descent if by_descent else _multiplicative_updates
    return solve(op, model, table, parts, l1, l2).astype(table.dtype)


def _coordinate_descent(op: Builder, model: Any, x: Table, parts: Array, l1: float, l2: float) -> Value:
    count = len(parts)
    gram = parts @ parts.T + l2 * np.eye(count)
    pull = product(x, parts.T) - l1
    steps = 1 / np.where(np.diag(gram), np.diag(gram), np.inf)
    orders = np.tile(np.arange(count), (model.max_iter, 1))
    if model.shuffle:
        if not isinstance(model.random_state, int):
            raise UnsupportedError("with shuffle=True and no integer random_state, it answers at random")
        generator = np.random.RandomState(model.random_state)
        orders = np.array([generator.permutation(count) for _ in orders])

    def sweep(turn: Value, weights: Value, first: Value) -> Step:
        def update(index: Value, weights: Value, violation: Value) -> Step:
            part = op.Gather(op.Gather(orders, turn), index) if model.shuffle else index
            slope, current = weights @ op.Gather(gram, part) - pull[:, part], weights[:, part]
            violation = violation + _sum(abs(op.Where(op.Equal(current, 0), op.Min(slope, 0), slope)))
            moved = op.Max(current - slope * op.Gather(steps, part), 0)
            return Step([op.Where(one_hot(part, count, bool), moved[:, None], weights), violation])

        weights, violation = op.loop(update, [weights, 0.0], trips=count, keeps_shape=True)
        first = op.Where(op.Equal(turn, 0), violation, first)
        return Step([weights, first], condition=violation / first > model.tol)

    return op.loop(sweep, [each_row(pull, np.zeros(count)), 0.0], trips=model.max_iter, keeps_shape=True)[0]


def _multiplicative_updates(op: Builder, model: Any, table: Table, parts: Array, l1: float, l2: float) -> Value:
    x, beta = table.matrix(np.float64), float(model._beta_loss)
    exponent = 1 / (2 - beta) if beta < 1 else 1 / (beta - 1) if beta > 2 else 1
    start = each_row(x, np.ones(len(parts))) * op.Sqrt(op.ReduceMean(x, keepdims=0) / len(parts))
    pull = x @ parts.T

    def updated(weights: Value) -> Value:
        if beta == 2:
            up, down = pull, weights @ (parts @ parts.T)
        else:
            fit = weights @ parts
            up = (x * (op.Max(fit, _TINY) if beta < 2 else fit) ** (beta - 2)) @ parts.T
            down = (op.Max(fit, _TINY) if beta < 1 else fit) ** (beta - 1) @ parts.T
        down = down + l1 + l2 * weights
        ratio = up / op.Where(op.Equal(down, 0), _TINY, down)
        return weights * (ratio if exponent == 1 else ratio**exponent)

    def until_still(_: Value, weights: Value) -> Step:
        new = updated(weights)
        change = op.Sqrt(_sum((new - weights) ** 2) / _sum(new * new))
        return Step([new], condition=~(change <= model.tol) if model.tol > 0 else None)

    if isinstance(model, decomposition.MiniBatchNMF):
        return op.loop(until_still, [start], trips=model._transform_max_iter, keeps_shape=True)[0]
    first = _divergence(x, start @ parts, beta)

    def until_no_better(turn: Value, weights: Value, before: Value) -> Step:
        new = updated(weights)
        if beta < 1:
            new = op.Where(new < np.finfo(np.float64).eps, 0, new)
        if model.tol <= 0:
            return Step([new, before])
        checks = op.Equal(op.Mod(turn, 10), 9)
        (error,) = op.if_(checks, lambda: [_divergence(x, new @ parts, beta)], lambda: [before])
        return Step([new, error], condition=~(checks & ((before - error) / first < model.tol)))

    return op.loop(until_no_better, [start, first], trips=model.max_iter, keeps_shape=True)[0]


def _divergence(x: Value, fit: Value, beta: float) -> Value:
    """The square root of twice the beta divergence. Its terms in x count only where x is not zero."""
    op = x.op
    if beta == 2:
        return op.Sqrt(_sum((x - fit) ** 2))
    floor = op.Max(fit, _TINY)
    if beta == 1:
        present, rest = x * op.Log(x / floor) - x, fit
    elif beta == 0:
        present, rest = x / floor - op.Log(x / floor), fit * 0 - 1
    else:
        present, rest = (x**beta - beta * x * floor ** (beta - 1)) / (beta * (beta - 1)), fit**beta / beta
    return op.Sqrt(2 * op.Max(_sum(op.Where(x > _TINY, present, 0) + rest), 0))


def _digamma(x: Value) -> Value:
    """As scikit-learn's topic model computes it, which is to about nine digits."""
    op = x.op
    shifted, passed = x, op.constant(0, x.dtype)
    for _ in range(6):
        small = (shifted < 6).astype(x.dtype)
        shifted, passed = shifted + small, passed - small / shifted
    r = 1 / (shifted * shifted)
    series = passed + op.Log(shifted) - 0.5 / shifted - r * (1 / 12 - r * (1 / 120 - r / 252))
    return op.Where(x <= 1e-6, -np.euler_gamma - 1 / x, series)


@converts(decomposition.LatentDirichletAllocation)
def topic_model(op: Builder, model: Any, table: Table) -> Value:
    op.hint(table.matrix(), bounds=(0, np.inf))
    require_not_negative(table)
    counts, words = table.matrix(np.float64), model.exp_dirichlet_component_.astype(np.float64)

    def update(_: Value, topics: Value, moving: Value) -> Step:
        expected = op.Exp(_digamma(topics) - _digamma(total(topics)))
        new = expected * ((counts / (expected @ words + np.finfo(table.dtype).eps)) @ words.T) + model.doc_topic_prior_
        # Each row stops by itself.
        still_moving = moving & (total(abs(new - topics)) / len(words) >= model.mean_change_tol)
        going = op.ReduceSum(still_moving.astype(np.float32), keepdims=0) > 0
        return Step([op.Where(moving, new, topics), still_moving], condition=going)

    start = [each_row(counts, np.ones(len(words))), each_row(counts, np.ones(1, bool))]
    topics = op.loop(update, start, trips=model.max_doc_update_iter, keeps_shape=True)[0]
    return (topics / total(topics)).astype(table.dtype)
