"""Text as graphs: case and accents, tokens, n-grams, hashing and term counts. Nothing here needs a locale.

Texts are string `[N]`. Tokenising and hashing use ops of `com.microsoft`, which stock onnxruntime has.
"""

from onnxhub.ml.text.counts import count_terms, murmur3
from onnxhub.ml.text.farmhash import fingerprint64
from onnxhub.ml.text.hashes import cross64, murmur64, siphash64
from onnxhub.ml.text.replacements import lower, replace_characters, strip_accents
from onnxhub.ml.text.tokens import Tokens, characters, find_tokens, join, matches
from onnxhub.ml.text.words import utf8_bytes

__all__ = [
    "Tokens",
    "characters",
    "count_terms",
    "cross64",
    "find_tokens",
    "fingerprint64",
    "join",
    "lower",
    "matches",
    "murmur3",
    "murmur64",
    "replace_characters",
    "siphash64",
    "strip_accents",
    "utf8_bytes",
]
