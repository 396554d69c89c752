"""KerasHub's BytePairTokenizer and SentencePieceTokenizer as core's `Tokenizer`.

Each has one implementation in Python and one in TensorFlow, and the two cut texts differently. This is TensorFlow's,
which `fit` and `predict` run in `tf.data`.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from onnxhub.ir import Builder, Value
from onnxhub.ml import text

_WIDE_SPACES = r"\x{a0}\x{2009}\x{202f}\x{3000}"
_SPACES = rf"\t\n\f\r {_WIDE_SPACES}"
_MARKER = "\u096c"
"""KerasHub puts this digit where GPT-2's pattern looks ahead, and later drops each word that is nothing else."""
_WORD = (
    rf"'s|'t|'re|'ve|'m|'ll|'d|[{_SPACES}]+[\n\r\t\f{_MARKER}{_WIDE_SPACES}]"
    rf"| ?\p{{L}}+| ?\p{{N}}+| ?[^{_SPACES}\p{{L}}\p{{N}}]+"
)
_STAND_IN = "(?s:.*Ĵ[A-J].*)"
"""KerasHub spells its special tokens so for a while, and takes such a text for one."""
_NEW_LETTERS = (
    "\u1c89-\u1c8a\ua7cb-\ua7cd\ua7da-\ua7dc\U000105c0-\U000105f3\U00010d40-\U00010d85\U00010ec2-\U00010ec4"
    "\U00011380-\U000113d3\U000116d0-\U000116e3\U00011bc0-\U00011bf9\U00013460-\U000143fa"
    "\U00016100-\U00016139\U00016d40-\U00016d79\U00018cff\U0001ccf0-\U0001ccf9\U0001e5d0-\U0001e5fa"
)
"""The letters and digits that Unicode 16 added. TensorFlow Text takes them for symbols, until its tables follow."""
_NO_TOKEN = "\0"


class HubTokenizer(Protocol):
    def encode(self, op: Builder, texts: Value, most: int) -> tuple[Value, Value]:
        """Each text's first tokens, int64 `[N, T]`, and the bool mask of those that are no padding."""


@dataclass(frozen=True)
class BytePairs:
    vocabulary: Mapping[str, int]
    merges: Sequence[str]
    special_tokens: Sequence[str]
    add_prefix_space: bool

    def encode(self, op: Builder, texts: Value, most: int) -> tuple[Value, Value]:
        if self.special_tokens:
            op.require(~text.matches(texts, _STAND_IN), "a text has Ĵ before a capital, as KerasHub marks its tokens")
        has_new_letter = text.matches(texts, f"(?s:.*[{_NEW_LETTERS}].*)")
        op.require(~has_new_letter, "a text has a letter of Unicode 16, on which KerasHub's releases may differ")
        tokenizer = text.Tokenizer.from_json(json.dumps(self._document()))
        op.hint(texts, words=tokenizer.probe_texts())
        ids, mask, _ = tokenizer.encode(op, " " + texts if self.add_prefix_space else texts, max_length=most)
        return op.Where(op.Equal(ids, self._unknown_id), -1, ids), mask > 0

    @property
    def _unknown_id(self) -> int:
        """Stands for KerasHub's -1, which a byte gets if the vocabulary lacks it."""
        return max(self.vocabulary.values()) + 1

    def _document(self) -> dict[str, Any]:
        def replace(pattern: str, content: str) -> dict[str, Any]:
            return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}

        def split(pattern: str, behavior: str) -> dict[str, Any]:
            return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": False}

        normalizers = [
            replace(f" (?=[^{_SPACES}])", f"{_MARKER} "),
            replace(r"(?<=[\t\n\f\r ]\x{a0}\x{2009}\x{202f})\x{3000}\z", f"\u3000{_MARKER}"),
            # TensorFlow Text splits a text only up to its first NUL.
            replace(r"\x{0}[\x{0}-\x{10FFFF}]*", ""),
        ]
        pre_tokenizers = [
            split(_WORD, "Isolated"),
            split(rf"[ \t\r\f\v{_MARKER}{_WIDE_SPACES}]\z", "Isolated"),
            split(rf"\A{_MARKER}\z", "Removed"),
            {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False},
        ]
        flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": True}
        return {
            "normalizer": {"type": "Sequence", "normalizers": normalizers},
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": pre_tokenizers},
            "added_tokens": [{"content": token, **flags} for token in sorted(self.special_tokens)],
            "model": {
                "type": "BPE",
                "vocab": {**self.vocabulary, _NO_TOKEN: self._unknown_id},
                "merges": [merge for merge in self.merges if "#version:" not in merge],
                "unk_token": _NO_TOKEN,
            },
        }


@dataclass(frozen=True)
class SentencePieces:
    proto: bytes
    as_in_fairseq: bool
    """Whether ids are one higher, and the unknown token's is 3, as in XLM-RoBERTa."""

    def encode(self, op: Builder, texts: Value, most: int) -> tuple[Value, Value]:
        ids, mask, _ = text.Tokenizer.from_sentencepiece(self.proto).encode(op, texts, max_length=most)
        if self.as_in_fairseq:
            ids = op.Where(op.Equal(ids, 0), 3, ids + 1)
        return ids, mask > 0
