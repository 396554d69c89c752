"""Vectorisers of text."""

import copy
from typing import Any

import numpy as np
from sklearn.feature_extraction import text as sklearn_text

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Builder, Sparse, Table, Value
from onnxhub.ml import map_entries
from onnxhub.ml.text import (
    Tokens,
    characters,
    count_terms,
    find_tokens,
    join,
    lower,
    matches,
    murmur3,
    strip_accents,
    texts_of,
)
from onnxhub_sklearn.estimators import converts
from onnxhub_sklearn.maths.norms import normalize, scale_columns
from onnxhub_sklearn.user_code import trace_each

_LIMIT = "no `analyzer` function, and no `tokenizer` but `str.split`; see [Text](#text)"
_AWKWARD = ["İstanbul", "ΟΔΟΣ", "Éa", "ﬁn", "x\u00a0y", "_a", "北京"]


def _cleaned(model: Any, texts: Value) -> Value:
    if model.preprocessor is not None:
        if model.preprocessor is not str.lower:
            return trace_each(texts.op, model.preprocessor, texts)
        return lower(texts)
    texts = lower(texts) if model.lowercase else texts
    named: dict[Any, str] = {sklearn_text.strip_accents_ascii: "ascii", sklearn_text.strip_accents_unicode: "unicode"}
    accents = named.get(model.strip_accents, model.strip_accents)
    if callable(accents):
        raise UnsupportedError("a strip_accents function of your own has no converter: use 'ascii' or 'unicode'")
    return strip_accents(texts, ascii_only=accents == "ascii") if accents else texts


def _terms(op: Builder, model: Any, x: Table, words: list[str]) -> Tokens:
    """What the vectoriser's analyzer yields for each text."""
    if model.input != "content":
        raise UnsupportedError(f"input={model.input!r} reads files, which a graph cannot: set input='content'")
    if callable(model.analyzer):
        raise UnsupportedError("an analyzer function of your own has no converter: use 'word', 'char' or 'char_wb'")
    if x.width != 1:
        raise UnsupportedError(f"it takes one text for each row, and gets {x.width} columns")
    column = x.column(0, STRING)
    op.hint(column, words=[*words, *_AWKWARD])
    texts = _cleaned(model, texts_of(column))
    sizes = range(model.ngram_range[0], model.ngram_range[1] + 1)
    if not sizes or sizes[0] < 1:
        raise UnsupportedError(f"ngram_range={model.ngram_range} must start at 1 or more")
    if model.analyzer == "char":
        runs = find_tokens(texts, r"\s+|\S")
        letters = runs.overwritten(matches(runs.values, r"\s\s+"), " ")
        return Tokens.concat([letters.ngrams(n, "") for n in sizes])
    if model.analyzer == "char_wb":
        return _grams_within_words(op, texts, sizes)
    if model.tokenizer not in (None, str.split):
        raise UnsupportedError("a tokenizer function of your own has no converter: use token_pattern")
    pattern = r"\S+" if model.tokenizer else model.token_pattern
    only_looked_up = list(sizes) == [1] and hasattr(model, "vocabulary_")
    tokens = find_tokens(texts, pattern, only_looked_up=only_looked_up).without(model.get_stop_words() or ())
    return Tokens.concat([tokens.ngrams(n) for n in sizes])


def _grams_within_words(op: Builder, texts: Value, sizes: range) -> Tokens:
    words = find_tokens(texts, r"\S+")
    spaced = words.changed(" " + words.values + " ")
    letters = characters(join(spaced.padded()))
    # Each word now has two spaces of its own.
    word = (op.CumSum(op.Equal(letters.values, " ").astype(np.int64), 0) + 1) / 2
    grams = [letters.ngrams(n, "", within=word) for n in sizes]
    if sizes[0] > 3:
        # A word that is shorter than the shortest n-gram counts once, whole.
        grams.append(spaced.where(matches(words.values, rf"\S{{1,{sizes[0] - 3}}}")))
    return Tokens.concat(grams)


def _counts(op: Builder, model: Any, x: Table) -> Table:
    if not hasattr(model, "vocabulary_"):
        if model.vocabulary is None:
            raise UnsupportedError(f"this {type(model).__name__} is not fitted: call fit before you save it")
        model = copy.copy(model)
        model._validate_vocabulary()
    vocabulary = sorted(model.vocabulary_, key=model.vocabulary_.__getitem__)
    terms = _terms(
        op, model, x, [*vocabulary[:: len(vocabulary) // 500 + 1], *sorted(model.get_stop_words() or ())[:20]]
    )
    counts = count_terms(terms.rows, terms.places_in(vocabulary), terms.count, len(vocabulary), model.dtype)
    return Table.of(Sparse(counts.indices, None, counts.width, counts.dtype) if model.binary else counts)


@converts(sklearn_text.CountVectorizer, limit=_LIMIT)
def count_vectorizer(op: Builder, model: Any, x: Table) -> Table:
    return _counts(op, model, x)


@converts(sklearn_text.TfidfVectorizer, limit=_LIMIT)
def tfidf_vectorizer(op: Builder, model: Any, x: Table) -> Table:
    if not hasattr(model, "_tfidf"):
        raise UnsupportedError("this TfidfVectorizer is not fitted: call fit before you save it")
    return tfidf_transformer(op, model._tfidf, _counts(op, model, x))


@converts(sklearn_text.TfidfTransformer)
def tfidf_transformer(op: Builder, model: Any, counts: Table) -> Table:
    x = counts.replace(sparse=True)
    if model.sublinear_tf:
        x = map_entries(x, lambda values, _: op.Where(op.Equal(values, 0), 0, op.Log(values) + 1))
    x = scale_columns(x, model.idf_) if model.use_idf else map_entries(x, lambda values, _: values)
    return normalize(x, model.norm)


@converts(sklearn_text.HashingVectorizer, limit=_LIMIT)
def hashing_vectorizer(op: Builder, model: Any, x: Table) -> Table:
    counts = hashed(model, _terms(op, model, x, sorted(model.get_stop_words() or ())[:20]))
    # Terms whose signs cancel still leave an entry, which `binary` sets to 1.
    return normalize(
        Table.of(Sparse(counts.indices, None, counts.width, counts.dtype) if model.binary else counts), model.norm
    )


def hashed(model: Any, terms: Tokens, weights: Value | None = None) -> Sparse:
    op, hashes = terms.values.op, murmur3(terms.values)
    if model.alternate_sign:
        signs = (hashes >= 0).astype(np.int64) * 2 - 1
        weights = signs if weights is None else weights * signs.astype(weights.dtype)
    return count_terms(
        terms.rows, op.Mod(abs(hashes), model.n_features), terms.count, model.n_features, model.dtype, weights
    )
