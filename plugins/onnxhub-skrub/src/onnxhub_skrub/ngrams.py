"""The encoders that describe a text by its n-grams: its likeness to known texts, or its share of each topic."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
import skrub

from onnxhub.ir import STRING, Builder, Step, Table, Value
from onnxhub.ml import check_feature_count, entries, fill_missing, is_missing, lookup, sparse_product
from onnxhub.ml.text import lengths, regex_replace
from onnxhub_skrub.parts import as_texts, check_fitted, named_as_set, term_counts
from onnxhub_skrub.plugin import registry

_MOST_UPDATES = 100
_SMALLEST_CHANGE = 1e-3
"""GapEncoder updates a text's topics until they change by no more than this share."""


@registry.converter(skrub.SimilarityEncoder, takes="tables")
def similarity_encoder(op: Builder, model: Any, x: Table) -> Table:
    check_fitted(model, "vectorizers_")
    check_feature_count(len(model.categories_), x.width)
    blocks = []
    for position, categories in enumerate(model.categories_):
        title = f"column {x.names[position]!r}" if x.names else f"column {position}"
        column = as_texts(op, x, position)
        if model.handle_missing == "error":
            op.require(~is_missing(op, column), f"{title} holds a missing value")
        texts = fill_missing(op, column, "")
        known = [str(category) for category in categories]
        op.hint(column, known)
        if model.handle_unknown == "error":
            op.require(lookup(op, texts, known) >= 0, f"{title} holds a category that the model does not know")
        blocks.append(_similarities(op, model, position, texts[:, 0]).astype(model.dtype))
    return named_as_set(model, Table(blocks))


def _similarities(op: Builder, model: Any, position: int, texts: Value) -> Value:
    """For each category, the n-grams that it shares with the text, over those that either has."""
    spaced = regex_replace(" " + texts + " ", r"\s\s+", " ")
    counts = term_counts(op, model.vectorizers_[position], spaced, f"vectorizer{position}")
    shared = sparse_product(counts, model.vocabulary_count_matrices_[position], op.Min)
    sizes = range(model.ngram_range[0], model.ngram_range[1] + 1)
    own = (lengths(spaced) + 1) * len(sizes) - sum(sizes)
    either = (own[:, None] + np.array(model.vocabulary_ngram_counts_[position])).astype(np.float64) - shared
    return op.Where(op.Equal(either, 0), 0, shared / either)


@registry.converter(skrub.GapEncoder, takes="tables")
def gap_encoder(op: Builder, model: Any, x: Table) -> Table:
    check_fitted(model, "H_dict_")
    texts = fill_missing(op, x.column(0, STRING), "")[:, 0]
    # A text that was seen in training starts from where training left it.
    even = np.full(model.n_components, 1 / model.n_components)
    start = lookup(op, texts, [str(text) for text in model.H_dict_], np.array(list(model.H_dict_.values())), even)
    topics = _fitted_topics(op, model, start, *_terms(op, model, texts))
    # Finding the names writes to this dict.
    namer = copy.copy(model)
    namer.H_dict_ = dict(model.H_dict_)
    return Table([topics / float(model.scaling_factor_)], names=list(namer.get_feature_names_out()))


def _terms(op: Builder, model: Any, texts: Value) -> tuple[Value, Value]:
    """Each text's counts `[N, k]`, and the weight of each of those terms in each topic, `[N, k, topics]`."""
    names = ["ngrams_count_", "word_count_"] if model.add_words else ["ngrams_count_"]
    counts, weights, offset = [], [], 0
    for name in names:
        terms = term_counts(op, getattr(model, name), texts, name)
        with_empty_slot = np.pad(model.W_.T[offset : offset + terms.width], [(0, 1), (0, 0)])
        counts.append(entries(terms))
        weights.append(op.Gather(with_empty_slot, terms.indices))
        offset += terms.width
    return op.Concat(*counts, axis=1), op.Concat(*weights, axis=1)


def _fitted_topics(op: Builder, model: Any, start: Value, counts: Value, weights: Value) -> Value:
    """The multiplicative updates of a Gamma-Poisson factorisation. Each row stops by itself."""
    totals = np.ones(model.n_components) if model.rescale_W else model.W_.sum(axis=1)
    rates = totals + 1 / model.gamma_scale_prior

    def update(_: Value, topics: Value, is_moving: Value) -> Step:
        expected = (weights @ topics[:, :, None])[:, :, 0] + 1e-10
        gains = ((counts / expected)[:, None] @ weights)[:, 0]
        updated = (topics * gains + (model.gamma_shape_prior - 1)) / rates
        change = op.ReduceSumSquare(updated - topics, [1]) / op.ReduceSumSquare(topics, [1])
        goes_on = is_moving & ~(change <= _SMALLEST_CHANGE**2)
        any_goes_on = op.ReduceSum(goes_on.astype(np.int64), keepdims=0) > 0
        return Step([op.Where(is_moving, updated, topics), goes_on], condition=any_goes_on)

    count = op.size(start, 0)
    state = [start, op.full([count, 1], True, bool)]
    return op.loop(update, state, trips=_MOST_UPDATES, condition=count > 0, keeps_shape=True)[0]
