"""A subword tokenizer as data, and the graph that it makes."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub.ml.text.code_points import count_before, take
from onnxhub.ml.text.groups import in_groups
from onnxhub.ml.text.subwords import folders, json_files, packing, sentencepiece
from onnxhub.ml.text.subwords.added_tokens import AddedToken, with_added_tokens
from onnxhub.ml.text.subwords.json_models import Model
from onnxhub.ml.text.subwords.normalizers import Normalizer
from onnxhub.ml.text.subwords.packing import Encoding, Slot, Span, Template
from onnxhub.ml.text.subwords.pre_tokenizers import PreTokenizer
from onnxhub.ml.text.subwords.settings import Settings
from onnxhub.ml.text.subwords.streams import END, FIRST_TOKEN, Stream

_AWKWARD_TEXTS = (
    "Müller's café — “great”!!!",
    "I'LL say we've seen 1234567 worse  ones,\tnot\r\nmany ",
    "Cafe\u0301 ΟΔΟΣ İstanbul Việt a\u0323\u0302",
    "两个黄鹂 こんにちは 한국어 Привет, мир",
    "مرحبا بالعالم שלום नमस्ते สวัสดี",
    "½ ｆｕｌｌ ﬁlm™ 😀👩\u200d👧 soft\u00adhyphen no\u00a0break\u200b\x07",
    "a" * 120,
    "hmmmmm ....... 0000000 ??? zzzzz",
)


@dataclass(frozen=True, eq=False)
class Tokenizer:
    """WordPiece, BPE or Unigram, with the steps round it. `dataclasses.replace` changes how it cuts and pads.

    `max_length` counts the special tokens, and None cuts nothing. `truncation` is `longest_first`, `only_first` or
    `only_second`. A side is `left` or `right`. If the source has no `pad_id`, rows are padded with 0.
    """

    model: Model = field(repr=False)
    normalizers: tuple[Normalizer, ...] = field(default=(), repr=False)
    pre_tokenizers: tuple[PreTokenizer, ...] = field(default=(), repr=False)
    added_tokens: tuple[AddedToken, ...] = field(default=(), repr=False)
    templates: tuple[Template, Template] = field(default=((Slot(text=0),), (Slot(text=0), Slot(1, 1))), repr=False)
    max_length: int | None = None
    truncation: str = "longest_first"
    truncation_side: str = "right"
    pad_id: int | None = None
    pad_type_id: int = 0
    padding_side: str = "right"

    def __post_init__(self) -> None:
        sides = ("left", "right")
        choices = {"truncation": json_files.STRATEGIES.values(), "truncation_side": sides, "padding_side": sides}
        for name, known in choices.items():
            if getattr(self, name) not in known:
                raise UnsupportedError(f"the tokenizer's {name} is {getattr(self, name)!r}: use {' or '.join(known)}")

    @classmethod
    def from_json(cls, content: str | bytes) -> Tokenizer:
        """Reads the content of a `tokenizer.json`. It agrees with the tokenizer whose `to_str()` that is."""
        return cls(**json_files.read_fields(Settings.parse(content, "tokenizer.json"), exact_scores=True))

    @classmethod
    def from_folder(cls, path: str | os.PathLike[str]) -> Tokenizer:
        """Reads a model's folder, as transformers' `AutoTokenizer` does. `max_length` is its `model_max_length`."""
        folder = folders.Folder.read(Path(path))
        # transformers parses the file in Python for a class of its own, and else leaves that to `tokenizers`.
        tokenizer = cls(**json_files.read_fields(folder.document(), exact_scores=folder.kind is not None))
        return replace(tokenizer, **folder.overrides(tokenizer.token_id))

    @classmethod
    def from_sentencepiece(cls, content: bytes) -> Tokenizer:
        """Reads the content of a `.model` file, as TensorFlow Text's SentencePiece does. It adds no special tokens."""
        return cls(**sentencepiece.read_fields(content))

    def token_id(self, token: str) -> int | None:
        """The id of a token, if there is such a token."""
        added = (known.id for known in self.added_tokens if known.content == token)
        return next(added, self.model.vocabulary.get(token))

    def probe_texts(self) -> list[str]:
        """Texts on which tokenizers go wrong: other scripts, accents, added tokens, and one that is too long."""
        added = [token.content for token in (*self.added_tokens[:4], *self.added_tokens[4:][-2:])]
        within_texts = [f"one {token} two{token}three" for token in added]
        overlong = "it is so far too long, " * (min(self.max_length or 0, 1_024) // 6 + 1)
        return ["", " ", *_AWKWARD_TEXTS, *within_texts, overlong]

    def encode(self, op: Builder, texts: Value, pairs: Value | None = None, max_length: int | None = None) -> Encoding:
        """Tokenizes string `[N]`, or pairs of them. Rows are cut to `max_length`, or else to the tokenizer's own, and
        padded to the batch's longest. Verification makes texts of `probe_texts` and of the vocabulary."""
        limit = self.max_length if max_length is None else max_length
        columns = [texts] if pairs is None else [texts, pairs]
        template = self.templates[len(columns) - 1]
        room = None if limit is None else limit - sum(len(slot.ids) for slot in template)
        if room is not None and room < 0:
            raise UnsupportedError(f"a max_length of {limit} leaves no room for the tokenizer's special tokens")
        for column in columns:
            op.hint(column, words=replace(self, max_length=limit)._probe_words())

        # Of a pair, the longer text keeps more, so both must be counted to their ends.
        spans, tokens = self._spans(columns, room if pairs is None else None)
        if room is not None:
            spans = packing.truncated(spans, room, self.truncation, self.truncation_side)
        encoding = packing.packed(tokens, spans, template, self.pad_id or 0, self.pad_type_id, self.padding_side)
        return Encoding(*(x.refine((texts.dims[0], None)) for x in encoding))

    def _probe_words(self) -> list[str]:
        tokens = list(self.model.vocabulary)
        words = (token.strip("#▁Ġ") for token in tokens[:: len(tokens) // 100 + 1])
        return [word for word in (*self.probe_texts(), *words) if word.strip()]

    def _spans(self, columns: Sequence[Value], room: int | None) -> tuple[list[Span], Value]:
        """Where each column's texts lie in one vector of tokens, and that vector."""
        op = columns[0].op

        def one_group(texts: Value, _: Value) -> list[Value]:
            stream = self._tokenized(Stream.of(texts), room)
            is_token = stream.codes >= FIRST_TOKEN
            stops = take(count_before(is_token), stream.select(stream.equals(END)))
            lengths = stops - op.Concat([0], stops[:-1], axis=0)
            return [stream.where(is_token).codes - FIRST_TOKEN, lengths[:-1]]

        tokens, lengths = in_groups(op.Concat(*columns, axis=0), one_group, [np.int64, np.int64])
        starts = op.CumSum(lengths, 0, exclusive=1)
        if len(columns) == 1:
            return [Span(starts, lengths)], tokens
        count = op.size(columns[0], 0)
        return [Span(starts[:count], lengths[:count]), Span(starts[count:], lengths[count:])], tokens

    def _tokenized(self, stream: Stream, room: int | None) -> Stream:
        stream = with_added_tokens(
            stream, {token.content: token for token in self.added_tokens if not token.normalized}
        )
        for normalizer in self.normalizers:
            stream = normalizer.apply(stream)
        stream = with_added_tokens(stream, self._normalized_tokens())
        for pre_tokenizer in self.pre_tokenizers:
            stream = pre_tokenizer.apply(stream)
        if room is not None and self.truncation_side == "right" and self.model.keeps_every_word:
            # One word more than fits still shows that the text is too long.
            stream = stream.where((stream.rank_in_text(stream.is_start) <= room + 1) | stream.equals(END))
        return self.model.apply(stream)

    def _normalized_tokens(self) -> dict[str, AddedToken]:
        tokens: dict[str, AddedToken] = {}
        for token in filter(lambda token: token.normalized, self.added_tokens):
            text = token.content
            for normalizer in self.normalizers:
                text = normalizer.of_text(text)
            if not text or text in tokens:
                raise UnsupportedError(f"the added token {token.content!r} is normalized to nothing, or to another one")
            tokens[text] = token
        return tokens
