"""Reads a SentencePiece model, and normalizes texts as that library does within TensorFlow Text."""

from __future__ import annotations

import math
import struct
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from onnxhub.errors import OnnxHubError, UnsupportedError
from onnxhub.ir import Value, wire
from onnxhub.ml.text.code_points import take
from onnxhub.ml.text.subwords.added_tokens import AddedToken
from onnxhub.ml.text.subwords.bpe import BytePairs
from onnxhub.ml.text.subwords.character_maps import DELETED, KEPT
from onnxhub.ml.text.subwords.charsmaps import read_charsmap
from onnxhub.ml.text.subwords.normalizers import spaces_beside
from onnxhub.ml.text.subwords.piece_tables import WIDEST, PieceTable, taken_from_the_left
from onnxhub.ml.text.subwords.streams import SAME, Stream
from onnxhub.ml.text.subwords.unigram import UNKNOWN_PENALTY, Unigram

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
UNIGRAM, BPE = 1, 2

_LONGEST_KEY = 64
_SPACE, _ESCAPED_SPACE = ord(" "), ord("▁")


class Piece(NamedTuple):
    text: str
    score: float
    kind: int


@dataclass(frozen=True)
class ModelFile:
    """What matters in a `.model` file."""

    pieces: list[Piece]
    model_type: int
    unknown_id: int
    byte_fallback: bool
    space_as_suffix: bool
    charsmap: bytes
    add_dummy_prefix: bool
    remove_extra_whitespaces: bool
    escape_whitespaces: bool

    @classmethod
    def read(cls, content: bytes) -> ModelFile:
        try:
            parts = [
                (field.tag >> 3, content[field.payload : field.end]) for field in wire.fields(content, 0, len(content))
            ]
            pieces = [_piece(_message(part)) for number, part in parts if number == 1]
            trainer, normalizer = (_message(dict(parts).get(number, b"")) for number in (2, 3))
            (unknown_id,) = (number for number, piece in enumerate(pieces) if piece.kind == UNKNOWN)
        except (ValueError, struct.error):
            raise OnnxHubError("the SentencePiece model is damaged, or is none: save the tokenizer again") from None
        # The numbers are those of sentencepiece_model.proto.
        return cls(
            pieces,
            model_type=_small_number(trainer, 3, UNIGRAM),
            unknown_id=unknown_id,
            byte_fallback=bool(_small_number(trainer, 35, 0)),
            space_as_suffix=bool(_small_number(trainer, 24, 0)),
            charsmap=normalizer.get(2, b""),
            add_dummy_prefix=bool(_small_number(normalizer, 3, 1)),
            remove_extra_whitespaces=bool(_small_number(normalizer, 4, 1)),
            escape_whitespaces=bool(_small_number(normalizer, 5, 1)),
        )

    def ids(self, *kinds: int) -> dict[str, int]:
        return {piece.text: number for number, piece in enumerate(self.pieces) if piece.kind in kinds}


def _message(content: bytes) -> dict[int, bytes]:
    return {field.tag >> 3: content[field.payload : field.end] for field in wire.fields(content, 0, len(content))}


def _small_number(message: dict[int, bytes], number: int, default: int) -> int:
    """A flag or an enum, which takes one byte."""
    return int.from_bytes(message[number], "little") if number in message else default


def _piece(message: dict[int, bytes]) -> Piece:
    (score,) = struct.unpack("<f", message.get(2, bytes(4)))
    piece = Piece(message.get(1, b"").decode(), score, _small_number(message, 3, NORMAL))
    if not piece.text or not math.isfinite(score):
        raise ValueError("a piece has no text or no score")
    return piece


@dataclass(frozen=True, eq=False)
class SentencePieceNormalizer:
    """From left to right, the longest user-defined symbol is kept, or else the longest key is replaced."""

    changes: dict[str, str]
    symbols: list[str]
    add_dummy_prefix: bool
    remove_extra_whitespaces: bool
    escape_whitespaces: bool

    def apply(self, stream: Stream) -> Stream:
        space = _ESCAPED_SPACE if self.escape_whitespaces else _SPACE
        if not self.remove_extra_whitespaces:
            # Even a text that is replaced by nothing gets its prefix.
            stream = self._replaced(self._prefixed(stream), keeps_first=self.add_dummy_prefix)
            return stream.overwritten(stream.equals(_SPACE), space)
        stream = self._replaced(stream, keeps_first=False)
        is_space = stream.equals(_SPACE)
        stream = self._prefixed(stream.where(~(is_space & stream.before(is_space | ~stream.is_character))))
        stream = stream.overwritten(stream.equals(_SPACE), space)
        return stream.where(~spaces_beside(stream.equals(space), None, ~stream.is_character))

    def of_text(self, text: str) -> str:
        """The only added tokens are the user-defined symbols, which stay as they are."""
        return text

    def _prefixed(self, stream: Stream) -> Stream:
        return stream.inserted(stream.is_start, _SPACE) if self.add_dummy_prefix else stream

    def _replaced(self, stream: Stream, keeps_first: bool) -> Stream:
        if not self.changes:
            return stream
        op = stream.op
        numbers = {new: number for number, new in enumerate(dict.fromkeys(["", *self.changes.values()]), DELETED)}
        found, lengths = PieceTable.of(list(self.changes)).longest(stream, stream.places)
        choices = take(op.constant([numbers[new] for new in self.changes.values()], np.int32), found).astype(np.int64)
        is_kept: Value = stream.is_start & keeps_first
        lengths = op.Where(is_kept, 0, lengths)
        if self.symbols:
            _, symbol_lengths = PieceTable.of(self.symbols).longest(stream, stream.places)
            is_symbol = (symbol_lengths > 0) & ~is_kept
            is_kept, lengths = is_kept | is_symbol, op.Where(is_symbol, symbol_lengths, lengths)
        is_first = taken_from_the_left(stream, lengths) & ~is_kept
        starts = stream.select(is_first)
        rest = op.Where(stream.covered(starts, starts + take(lengths, starts)), DELETED, KEPT)
        return stream.replaced(op.Where(is_first, choices, rest), [[SAME], *(list(map(ord, new)) for new in numbers)])


def read_fields(content: bytes) -> dict[str, Any]:
    """The fields of a `Tokenizer`."""
    file = ModelFile.read(content)
    symbols = file.ids(USER_DEFINED)
    refused = {
        "a model_type other than unigram or bpe": file.model_type not in (UNIGRAM, BPE),
        "treat_whitespace_as_suffix": file.space_as_suffix,
        "a BPE model with unused pieces": file.model_type == BPE and file.ids(UNUSED),
        "a user-defined symbol with two spaces": file.remove_extra_whitespaces and any("  " in x for x in symbols),
    }
    for setting, is_used in refused.items():
        if is_used:
            raise UnsupportedError(f"the SentencePiece model has {setting}, which is not handled")
    changes = read_charsmap(file.charsmap, _LONGEST_KEY) if file.charsmap else {}
    spacing = (file.add_dummy_prefix, file.remove_extra_whitespaces, file.escape_whitespaces)
    fields: dict[str, Any] = {"normalizers": (SentencePieceNormalizer(changes, list(symbols), *spacing),)}
    if file.model_type == UNIGRAM:
        return fields | {"model": _unigram(file)}
    added = tuple(AddedToken(text, number, normalized=True) for text, number in symbols.items())
    return fields | {"model": _byte_pairs(file), "added_tokens": added}


def _byte_ids(file: ModelFile) -> list[int] | None:
    if not file.byte_fallback:
        return None
    ids = file.ids(BYTE)
    return [ids.get(f"<0x{byte:02X}>", file.unknown_id) for byte in range(256)]


def _unigram(file: ModelFile) -> Unigram:
    scores = np.array([piece.score for piece in file.pieces])
    normal = scores[list(file.ids(NORMAL).values())]
    for text, number in file.ids(USER_DEFINED).items():
        scores[number] = float(np.float32(len(text.encode()) * normal.max(initial=0))) - 0.1
    unknown_score = float(np.float32(normal.min(initial=0) - UNKNOWN_PENALTY))
    return Unigram(
        file.ids(NORMAL, USER_DEFINED), scores, file.unknown_id, unknown_score, _byte_ids(file), keeps_float32=True
    )


def _byte_pairs(file: ModelFile) -> BytePairs:
    """Any two pieces merge if the whole is a piece, and the whole's score is the merge's."""
    vocabulary = file.ids(NORMAL)
    merges = [
        (vocabulary[text[:cut]], vocabulary[text[cut:]], number)
        for text, number in vocabulary.items()
        for cut in range(1, min(len(text), WIDEST))
        if text[:cut] in vocabulary and text[cut:] in vocabulary
    ]
    if any(letter not in vocabulary for letter in set("".join(vocabulary))):
        raise UnsupportedError("the SentencePiece model has a piece with a character that is no piece: not handled")
    ranks = np.unique([-file.pieces[whole].score for _, _, whole in merges], return_inverse=True)[1]
    table = np.array(merges, np.int64).reshape(-1, 3)
    return BytePairs(vocabulary, table, file.unknown_id, fuse_unknown=True, byte_ids=_byte_ids(file), ranks=ranks)
