"""What traced code may call of Keras's helpers for texts and sequences. Keras 3 and Keras 2 have the same ones."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub_keras.plugin import registry

IS_INTERPRETED = True

_TEXT_MODULES = ("keras.src.legacy.preprocessing.text", "tf_keras.preprocessing.text", "keras.preprocessing.text")
_SIDES = ("pre", "post")


def _in_text_modules(name: str) -> list[str]:
    return [f"{module}.{name}" for module in _TEXT_MODULES]


@registry.rule(*_in_text_modules("Tokenizer.texts_to_sequences"))
def texts_to_sequences(tokenizer: Any, texts: Iterable[Any]) -> list[list[int]]:
    return [next(tokenizer.texts_to_sequences_generator([text])) for text in texts]


@registry.rule(*_in_text_modules("Tokenizer.sequences_to_matrix"))
def sequences_to_matrix(tokenizer: Any, sequences: Iterable[list[int]], mode: str = "binary") -> Any:
    if mode not in ("binary", "count", "freq", "tfidf"):
        raise UnsupportedError(f"the tokenizer has no mode {mode!r}")
    # On no sequences, Keras checks that the tokenizer is fitted.
    width = tokenizer.sequences_to_matrix([], mode).shape[1]
    return np.array([_weighted_counts(tokenizer, sequence, mode, width) for sequence in sequences])


def _weighted_counts(tokenizer: Any, sequence: list[int], mode: str, width: int) -> Any:
    counts = np.bincount([index for index in sequence if index < width], minlength=width).astype(np.float64)
    if mode == "count":
        return counts
    if mode == "freq":
        return counts / max(len(sequence), 1)
    if mode == "binary":
        return np.minimum(counts, 1.0)
    documents = np.fromiter(map(tokenizer.index_docs.get, range(width), [0] * width), np.float64)
    inverse_frequencies = np.log(1 + tokenizer.document_count / (1 + documents))
    return np.where(counts > 0, (1 + np.log(np.maximum(counts, 1.0))) * inverse_frequencies, 0.0)


@registry.rule("keras.utils.pad_sequences", "tf_keras.utils.pad_sequences")
def pad_sequences(
    sequences: Iterable[Any],
    maxlen: int | None = None,
    dtype: Any = "int32",
    padding: str = "pre",
    truncating: str = "pre",
    value: Any = 0.0,
) -> Any:
    if padding not in _SIDES or truncating not in _SIDES:
        raise UnsupportedError("padding and truncating of pad_sequences must be 'pre' or 'post'")
    if np.dtype(dtype).kind not in "biuf":
        raise UnsupportedError("pad_sequences can be traced on numbers: look the words up first")
    if not maxlen:
        raise UnsupportedError("without maxlen, pad_sequences makes a row's width depend on the others: give maxlen")
    return np.array([_padded(sequence, maxlen, dtype, padding, truncating, value) for sequence in sequences])


def _padded(sequence: Any, maxlen: int, dtype: Any, padding: str, truncating: str, value: Any) -> Any:
    kept = sequence[-maxlen:] if truncating == "pre" else sequence[:maxlen]
    start = maxlen - len(kept) if padding == "pre" else 0
    items = [np.dtype(dtype).type(item) for item in kept]
    if np.dtype(dtype).kind in "iu" and np.dtype(dtype).itemsize > 4 and any(abs(item) > 2**53 for item in items):
        raise OverflowError("pad_sequences gets an integer that a float cannot hold")
    places = [start + place for place, _ in enumerate(items)]
    is_filled = np.bincount(places, minlength=maxlen) > 0
    return np.where(is_filled, np.bincount(places, items, minlength=maxlen), value).astype(dtype)


@registry.rule("keras.utils.to_categorical")
def to_categorical(x: Any, num_classes: int | None = None) -> Any:
    return _one_hot(x, num_classes, np.float64)


@registry.rule("tf_keras.utils.to_categorical")
def to_categorical_of_keras_2(y: Any, num_classes: int | None = None, dtype: Any = "float32") -> Any:
    return _one_hot(y, num_classes, dtype)


def _one_hot(labels: Any, count: int | None, dtype: Any) -> Any:
    if not count:
        raise UnsupportedError("without num_classes, to_categorical makes a row's width depend on the others: give it")
    classes = np.arange(count)
    # As an index, a label counts from the end if it is negative, and raises if it is out of range.
    places = np.asarray(classes[np.asarray(labels).astype(np.int64)])
    if places.ndim < 2 or places.shape[-1] != 1:
        places = np.expand_dims(places, -1)
    return (places == classes).astype(dtype)
