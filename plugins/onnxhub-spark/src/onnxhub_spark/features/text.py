"""From text to tokens, and from tokens to vectors."""

from __future__ import annotations

import functools
import re
from dataclasses import replace

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Builder, Sparse, TensorType, Value
from onnxhub.ml.text import Tokens, count_terms, find_tokens, in_groups, lower, matches
from onnxhub_spark.columns import Field, vector
from onnxhub_spark.features.patterns import Pattern, translated
from onnxhub_spark.wiring import Step, converts, each


def _row_totals(op: Builder, tokens: Tokens, amounts: Value | None = None) -> Value:
    """For each row, the count of its tokens or the sum of their int64 amounts, as float64 `[N]`."""
    amounts = op.full(op.Shape(tokens.rows), 1, np.int64) if amounts is None else amounts
    totals = op.ScatterElements(op.full([tokens.count], 0, np.int64), tokens.rows, amounts, reduction="add")
    return totals.astype(np.float64)


def _split_keeping_empty(op: Builder, texts: Value, gap: Pattern, lowers: bool) -> Tokens:
    """Java's `split`: a gap at the start or after another gives an empty token, but not if only gaps follow it.

    The empty text gives one empty token.
    """
    is_empty = op.Equal(texts, "")
    # Any character gives the empty text one piece, which is blanked below.
    filled = op.Where(is_empty, " ", texts)
    pieces = find_tokens(lower(filled) if lowers else filled, f"{gap.others}+|{gap.text}")
    is_blank = op.Gather(is_empty, pieces.rows)
    is_word = ~matches(pieces.values, gap.text)
    words = is_word.astype(np.int64)
    follows_word = op.Equal(op.Concat([-1], op.Where(is_word, pieces.rows, -1), axis=0)[:-1], pieces.rows)
    words_to_row_end = op.CumSum(_row_totals(op, pieces, words), 0)
    words_follow = op.CumSum(words, 0).astype(np.float64) < op.Gather(words_to_row_end, pieces.rows)
    return pieces.overwritten(~is_word | is_blank, "").where(is_word | is_blank | (~follows_word & words_follow))


def _split(op: Builder, texts: Value, gap: Pattern) -> Tokens:
    """The pieces between the gaps, less the empty ones."""
    if gap.others:
        return find_tokens(texts, f"{gap.others}+")
    find_tokens(texts, gap.text)  # refuses a pattern whose first match need not be its longest
    (pieces,) = op.node(
        "Tokenizer",
        op.Concat(texts, np.array([""], STRING), axis=0),
        domain="com.microsoft",
        outputs=[TensorType(STRING, (None, None))],
        mark=0,
        mincharnum=1,
        pad_value="",
        separators=[gap.text],
    )
    return Tokens.of(pieces[:-1].refine((texts.dims[0], None)))


def _at_least(values: Value, length: int) -> Value:
    """Java counts a character beyond U+FFFF as two."""
    ways = (
        matches(values, f"(?s:.){{{length - wide},}}")
        & matches(values, f"(?s:.*[\U00010000-\U0010ffff]){{{wide}}}(?s:.*)")
        for wide in range(1, length // 2 + 1)
    )
    return functools.reduce(values.op.Or, ways, matches(values, f"(?s:.){{{length},}}"))


@converts("Tokenizer", wiring=each("text", gives=None))
def tokenizer(op: Builder, step: Step, column: Field) -> Field:
    tokens = _split_keeping_empty(op, column.text, translated(r"\s"), lowers=True)
    return Field(tokens, lowered=True, origin=column.scalar)


@converts("RegexTokenizer", wiring=each("text", gives=None))
def regex_tokenizer(op: Builder, step: Step, column: Field) -> Field:
    stage = step.stage
    texts, least = lower(column.text) if stage["toLowercase"] else column.text, stage["minTokenLength"]
    pattern = translated(stage["pattern"])
    if least > 100:
        raise UnsupportedError("its minTokenLength is over 100")
    if stage["gaps"] and not least and not pattern.others:
        raise UnsupportedError(
            r"with minTokenLength=0, its pattern must be one class of characters, such as \s or [ ,]+"
        )
    try:
        if stage["gaps"] and not least:
            tokens = _split_keeping_empty(op, column.text, pattern, lowers=stage["toLowercase"])
        elif stage["gaps"]:
            tokens = _split(op, texts, pattern)
        else:
            tokens = find_tokens(texts, pattern.text)
    except UnsupportedError as error:
        raise UnsupportedError(f"its pattern {stage['pattern']!r} cannot be converted: {error.__cause__}") from error
    return Field(
        tokens.where(_at_least(tokens.values, least)) if least > 1 else tokens,
        lowered=stage["toLowercase"],
        origin=column.scalar,
    )


def _hint_words(op: Builder, column: Field, words: list[str]) -> None:
    if column.origin is not None:
        op.hint(column.origin, words=words[:2000])


@converts("StopWordsRemover", wiring=each("tokens", gives=None))
def stop_words(op: Builder, step: Step, column: Field) -> Field:
    tokens, words = column.tokens, step.stage["stopWords"]
    keys = tokens.values
    if not step.stage["caseSensitive"]:
        if re.match(r"(tr|az|lt)(_|$)", locale := step.stage.get("locale", "")):
            raise UnsupportedError(f"its locale {locale} has its own lower case: set caseSensitive")
        words = [word.lower() for word in words]
        if not column.lowered:
            # In groups, since one token may be far longer than the rest.
            (keys,) = in_groups(keys, lambda part, _: [lower(part)], [keys.dtype])
    _hint_words(op, column, words[:20])
    return replace(column, data=tokens.where(tokens.changed(keys).places_in(words) < 0))


@converts("NGram", wiring=each("tokens", gives=None))
def ngrams(op: Builder, step: Step, column: Field) -> Field:
    if step.stage["n"] > 1000:
        raise UnsupportedError("its n is over 1,000")
    return replace(column, data=column.tokens.ngrams(step.stage["n"]))


@converts("CountVectorizerModel", wiring=each("tokens", gives=lambda stage: len(stage.value("vocabulary"))))
def count_vectorizer(op: Builder, step: Step, column: Field) -> Field:
    tokens, words, least = column.tokens, step.stage.value("vocabulary"), step.stage["minTF"]
    _hint_words(op, column, words)
    counts = count_terms(tokens.rows, tokens.places_in(words), tokens.count, len(words))
    assert counts.values is not None
    values = op.Min(counts.values, 1) if step.stage["binary"] else counts.values
    if least not in (0, 1):
        values = op.Where(
            counts.values >= (least if least > 1 else _row_totals(op, tokens)[:, None] * least), values, 0
        )
    return vector(Sparse(counts.indices, values, len(words)))


@converts("Word2VecModel", wiring=each("tokens", gives=lambda stage: stage["vectorSize"]))
def word2vec(op: Builder, step: Step, column: Field) -> Field:
    tokens, data = column.tokens, step.stage.table()
    words = data["word"].to_pylist()
    vectors = data["vector"].combine_chunks().flatten().to_numpy().reshape(len(words), -1)
    _hint_words(op, column, words)
    places = tokens.changed(tokens.places_in(words, default=len(words))).padded(len(words))
    picked = op.Gather(np.vstack([vectors, np.zeros_like(vectors[:1])]), places).astype(np.float64)
    # Unknown words count towards the mean.
    return vector(op.ReduceSum(picked, [1], keepdims=0) * (1 / op.Max(_row_totals(op, tokens), 1))[:, None])
