"""Vocabularies: StringLookup, IntegerLookup and TextVectorization."""

import string
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Builder, Value
from onnxhub.ml import text
from onnxhub_keras.caller import LayerCaller
from onnxhub_keras.layers.categories import encode, hash_buckets
from onnxhub_keras.layers.table import converts
from onnxhub_keras.network import Layer

# TensorFlow knows only ASCII's cases and spaces here.
_LOWER = dict(zip(string.ascii_uppercase, string.ascii_lowercase, strict=True))
_NO_PUNCTUATION = dict.fromkeys(string.punctuation, "")
_STANDARDS = {
    "lower": _LOWER,
    "strip_punctuation": _NO_PUNCTUATION,
    "lower_and_strip_punctuation": _LOWER | _NO_PUNCTUATION,
}
_WORD = r"[^ \t\n\r\f\v]+"
_VOCABULARY_OPTIONS = "vocabulary vocabulary_size vocabulary_dtype has_input_vocabulary idf_weights"
_VOCABULARY_OPTIONS += " max_tokens pad_to_max_tokens output_mode encoding"


@dataclass(frozen=True)
class _Vocabulary:
    """The indices run: the mask's, those for unknown values, then the tokens'."""

    layer: Layer
    mask: Any
    unknown: Any
    buckets: int

    @property
    def mode(self) -> str:
        return str(self.layer.config["output_mode"]).replace("-", "_")

    @property
    def first_bucket(self) -> int:
        return int(self.mask is not None and self.mode == "int")

    @property
    def special(self) -> list[Any]:
        return [self.mask] * self.first_bucket + [self.unknown] * self.buckets

    @property
    def dtype(self) -> type:
        """Of the layer's result."""
        is_float = self.mode == "tf_idf" or (self.layer.legacy and self.mode != "int")
        return np.float32 if is_float else np.int64

    def tokens(self) -> list[Any]:
        given = self.layer.config.get("vocabulary")
        if given is None or isinstance(given, str):
            raise UnsupportedError(
                "its vocabulary is not in the file: save the model as .keras, or convert it in memory"
            )
        if self.layer.config.get("encoding") not in (None, "utf-8"):
            raise UnsupportedError(f"its option encoding={self.layer.config['encoding']!r} has no converter")
        tokens = np.asarray(given, object).tolist()
        return list(tokens[len(self.special) :] if tokens[: len(self.special)] == self.special else tokens)

    def indices(self, op: Builder, x: Value, method: str = "floormod", salt: Any = None) -> Value:
        """Where the mask has no index, it gets one that is out of range."""
        table = {token: len(self.special) + place for place, token in enumerate(self.tokens())}
        if self.mask is not None:
            table[self.mask] = 0 if self.first_bucket else -2
        keys = {"keys_strings" if x.dtype == STRING else "keys_int64s": list(table)}
        default = self.first_bucket if self.buckets == 1 else -1
        found = op.LabelEncoder(x, **keys, values_int64s=list(table.values()), default_int64=default)
        if self.buckets == 0:
            op.require(~op.Equal(found, -1), "a value is not in the vocabulary, and num_oov_indices is 0")
        elif self.buckets > 1:
            by_rest = x.dtype != STRING and method == "floormod"
            bucket = op.Mod(x, self.buckets) if by_rest else hash_buckets(op, x, self.buckets, salt)
            found = op.Where(op.Equal(found, -1), bucket + self.first_bucket, found)
        return found

    def values(self, op: Builder, indices: Value, dtype: Any) -> Value:
        table = np.array([*self.special, *self.tokens(), self.unknown], dtype)
        return op.Gather(table, op.Where((indices < 0) | (indices >= len(table)), len(table) - 1, indices))

    def encoded(self, op: Builder, indices: Value) -> Value:
        config, count = self.layer.config, len(self.tokens())
        depth = config["max_tokens"] if config.get("pad_to_max_tokens") else len(self.special) + count
        if self.mode != "tf_idf":
            return encode(op, indices, self.mode, depth, self.dtype)
        weights = np.asarray(config["idf_weights"], np.float32)
        if len(weights) == count:
            weights = np.pad(weights, (len(self.special), 0), constant_values=weights.mean())
        return encode(op, indices, "count", depth, np.float32) * np.pad(weights, (0, depth - len(weights)))


@converts("StringLookup", "IntegerLookup", ignores=_VOCABULARY_OPTIONS)
def lookup(
    op: Builder,
    x: Value,
    *,
    layer: Layer,
    mask_token: Any,
    oov_token: Any,
    num_oov_indices: int,
    invert: bool = False,
    oov_method: str = "floormod",
    salt: Any = None,
) -> Value:
    vocabulary = _Vocabulary(layer, mask_token, oov_token, num_oov_indices)
    dtype = STRING if layer.kind == "StringLookup" else np.dtype(np.int64)
    if invert:
        return vocabulary.values(op, x.astype(np.int64), dtype)
    if (x.dtype == STRING) != (dtype == STRING):
        raise UnsupportedError(f"it cannot look up values of type {x.type}: give the input's type with --inputs")
    op.hint(x, np.array(vocabulary.tokens()[:256], dtype))
    return vocabulary.encoded(op, vocabulary.indices(op, x.astype(dtype), oov_method, salt))


def is_built_in_standard(standardize: Any) -> bool:
    return standardize is None or (isinstance(standardize, str) and standardize in _STANDARDS)


@converts("TextVectorization", ignores=_VOCABULARY_OPTIONS)
def text_vectorization(
    op: Builder,
    x: Value,
    *,
    layer: Layer,
    caller: LayerCaller,
    standardize: Any,
    split: Any,
    ngrams: Any,
    output_sequence_length: int | None,
) -> Value:
    if split not in (None, "whitespace", "character"):
        raise UnsupportedError("its split is a function, which has no converter: use one of the built-in choices")
    if x.dtype != STRING:
        raise UnsupportedError(f"it needs strings, and is given {x.type}: give the input's type with --inputs")
    vocabulary = _Vocabulary(layer, "", "[UNK]", 1)
    op.hint(x, words=[*vocabulary.tokens()[:256], "The,", "ÉTÉ!"])
    if not is_built_in_standard(standardize):
        x = caller.call(layer.parts["standardize"], x).refine(x.shape)
        standardize = None
    replacements = _STANDARDS[standardize] if standardize else {}
    is_of_fixed_size = vocabulary.mode != "int" or output_sequence_length is not None
    if split is None or not is_of_fixed_size or x.rank > 2:
        return _vectorised(op, x, vocabulary, replacements, split, ngrams, output_sequence_length)

    def one_group(part: Value, _: Value) -> list[Value]:
        return [_vectorised(op, part, vocabulary, replacements, split, ngrams, output_sequence_length)]

    (result,) = text.in_groups(op.Reshape(x, [-1]), one_group, [vocabulary.dtype])
    return result.refine((x.dims[0], None))


def _vectorised(
    op: Builder,
    x: Value,
    vocabulary: _Vocabulary,
    replacements: dict[str, str],
    split: str | None,
    ngrams: Any,
    output_sequence_length: int | None,
) -> Value:
    texts = text.replace_characters(op.Reshape(x, [-1]), replacements)
    if split is None:
        if ngrams:
            raise UnsupportedError("ngrams with split=None has no converter")
        indices = vocabulary.indices(op, op.Reshape(texts, op.Shape(x)))
    else:
        if vocabulary.mode == "one_hot":
            raise UnsupportedError("output_mode='one_hot' gives a ragged tensor, which ONNX lacks: use split=None")
        tokens = _tokens(op, texts, split, ngrams)
        indices = tokens.changed(vocabulary.indices(op, tokens.values)).padded(0 if vocabulary.mode == "int" else -1)
        if vocabulary.mode == "int" and output_sequence_length is None:
            indices = indices[:, : op.Min(op.size(indices, 1), op.size(tokens.values, 0))]
        if x.rank > 2:
            indices = op.Reshape(indices, op.vector(op.Shape(x)[:-1], op.size(indices, 1)))
        indices.refine((x.dims[0], *[None] * (indices.rank - 1)))
    if vocabulary.mode != "int":
        return vocabulary.encoded(op, indices)
    if output_sequence_length is None:
        return indices
    zeros = op.full([op.Shape(indices)[:-1], output_sequence_length], 0, np.int64)
    padded = op.Concat(indices, zeros, axis=indices.rank - 1)[..., :output_sequence_length]
    return padded.refine((*indices.dims[:-1], output_sequence_length))


def _tokens(op: Builder, texts: Value, split: str, ngrams: Any) -> text.Tokens:
    tokens = text.find_tokens(texts, _WORD) if split == "whitespace" else text.characters(texts)
    if not ngrams:
        return tokens
    widths = range(1, ngrams + 1) if isinstance(ngrams, int) else ngrams
    return text.Tokens.of(op.Concat(*(tokens.ngrams(width).padded() for width in widths), axis=1))
