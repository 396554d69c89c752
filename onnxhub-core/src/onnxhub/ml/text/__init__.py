"""Text as graphs: string methods, regular expressions, tokens, n-grams, hashing and term counts. None needs a locale.

Texts are string `[N]`. Tokenising and hashing use ops of `com.microsoft`, which stock onnxruntime has.
"""

from onnxhub.ml.text.cases import lower, upper
from onnxhub.ml.text.cityhash import cityhash64
from onnxhub.ml.text.counts import count_terms
from onnxhub.ml.text.farmhash import fingerprint64
from onnxhub.ml.text.groups import in_groups
from onnxhub.ml.text.hashes import cross64, murmur64, siphash64
from onnxhub.ml.text.murmur import murmur3
from onnxhub.ml.text.patterns import re2_agrees
from onnxhub.ml.text.regex import regex_extract, regex_findall, regex_replace, regex_search, regex_split
from onnxhub.ml.text.regex_syntax import Regex
from onnxhub.ml.text.replacements import replace_characters, strip_accents
from onnxhub.ml.text.strings import join_tokens, lengths, strip, substring, texts_of
from onnxhub.ml.text.subwords.packing import Encoding
from onnxhub.ml.text.subwords.tokenizer import Tokenizer
from onnxhub.ml.text.tokenising import find_tokens, matches
from onnxhub.ml.text.tokens import Tokens, characters, join
from onnxhub.ml.text.wordpiece import word_pieces
from onnxhub.ml.text.words import utf8_bytes

__all__ = [
    "Encoding",
    "Regex",
    "Tokenizer",
    "Tokens",
    "characters",
    "cityhash64",
    "count_terms",
    "cross64",
    "find_tokens",
    "fingerprint64",
    "in_groups",
    "join",
    "join_tokens",
    "lengths",
    "lower",
    "matches",
    "murmur3",
    "murmur64",
    "re2_agrees",
    "regex_extract",
    "regex_findall",
    "regex_replace",
    "regex_search",
    "regex_split",
    "replace_characters",
    "siphash64",
    "strip",
    "strip_accents",
    "substring",
    "texts_of",
    "upper",
    "utf8_bytes",
    "word_pieces",
]
