"""Byte-pair encoding: in each turn, each word merges the pair of neighbours that has the lowest rank."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from onnxhub.ir import Array, Step, Value
from onnxhub.ml.lookups import lookup
from onnxhub.ml.text.code_points import preceding, take
from onnxhub.ml.text.regex_engine import any_true
from onnxhub.ml.text.subwords.streams import END, FIRST_TOKEN, Stream, in_bytes
from onnxhub.ml.text.subwords.wordpiece import whole_words_as_tokens

_PAIR = 2**31
"""A pair's key is `left * _PAIR + right`."""
_FIRST_MARK = 2**28
"""While pairs are merged, a symbol is its id, and a mark lies this far above its code."""


@dataclass(frozen=True, eq=False)
class BytePairs:
    vocabulary: Mapping[str, int]
    merges: Array
    """int64 `[M, 3]`, by rank: the ids of the left and the right part, and of the whole. No pair comes twice."""
    unknown_id: int | None = None
    """Without one, an unknown character is dropped."""
    fuse_unknown: bool = False
    byte_ids: Sequence[int] | None = None
    """The token of each byte, if unknown characters fall back on these."""
    prefix: str = ""
    """What a word's later symbols start with."""
    suffix: str = ""
    """What a word's last symbol ends with."""
    ignore_merges: bool = False
    """Whether a word that is a token is taken as it is."""
    knows_all_characters: bool = False
    ranks: Array | None = None
    """Each merge's rank, if some are equal."""

    @property
    def keeps_every_word(self) -> bool:
        return self.knows_all_characters or self.unknown_id is not None or self.byte_ids is not None

    def apply(self, stream: Stream) -> Stream:
        if self.ignore_merges:
            stream = whole_words_as_tokens(stream, self.vocabulary, None)
        return stream.in_parts(lambda part: self._merged(self._symbols(part)))

    def _symbols(self, stream: Stream) -> Value:
        """Each character's id, with the marks moved above all ids."""
        op, is_character = stream.op, stream.is_character
        keys = op.Min(stream.codes, END) * 4
        if self.prefix:
            keys = keys + stream.before(is_character).astype(np.int64)
        if self.suffix:
            keys = keys + (~stream.after(is_character)).astype(np.int64) * 2
        letters = self._letters()
        ids = lookup(op, keys, list(letters), list(letters.values()))
        is_unknown = is_character & (ids < 0)
        symbols = Stream(op.Where(is_character, ids, stream.codes + _FIRST_MARK))
        if self.knows_all_characters:
            return symbols.codes
        if self.byte_ids is not None:
            # Known symbols must look like marks to `in_bytes`.
            mixed = stream.overwritten(~is_unknown, symbols.codes + END)
            return in_bytes(mixed, is_unknown, np.array(self.byte_ids) + END).codes - END
        if self.unknown_id is None:
            return symbols.where(~is_unknown).codes
        symbols = symbols.overwritten(is_unknown, self.unknown_id)
        return symbols.where(~(is_unknown & stream.before(is_unknown))).codes if self.fuse_unknown else symbols.codes

    def _letters(self) -> dict[int, int]:
        """The id for each code point times 4, plus 1 if it has the prefix, plus 2 if it has the suffix."""
        letters = {}
        for form, (prefix, suffix) in enumerate((p, s) for s in ("", self.suffix) for p in ("", self.prefix)):
            length = len(prefix) + 1 + len(suffix)
            for token, number in self.vocabulary.items():
                if len(token) == length and token.startswith(prefix) and token.endswith(suffix):
                    letters[ord(token[len(prefix)]) * 4 + form] = number
        return letters

    def _merged(self, symbols: Value) -> Stream:
        op, count = symbols.op, len(self.merges)
        left, right, whole = self.merges.T
        ranks = np.arange(count) if self.ranks is None else self.ranks
        in_turn = self._must_go_in_turn(ranks)
        priorities = np.append(ranks, count) * _PAIR

        def turn(_: Value, symbols: Value, words: Value) -> Step:
            now = Stream(symbols)
            found = lookup(op, symbols * _PAIR + now.after(symbols), left * _PAIR + right, default=count)
            order = found
            if in_turn.any():
                order = take(op.constant(priorities), found)
                order = op.Where(take(op.constant(np.append(in_turn, False)), found), order + now.places, order)
            lowest = op.ScatterElements(highest, words, order, reduction="min")
            is_best = op.Equal(order, take(lowest, words)) & (found < count)
            # Of a run such as "aaaa", every other pair merges.
            is_merged = is_best & op.Equal(op.BitwiseAnd(now.places - preceding(~is_best), 1), 1)
            wholes = take(op.constant(np.append(whole, 0)), found)
            is_kept = ~now.before(is_merged)
            state = [op.Compress(x, is_kept, axis=0) for x in (op.Where(is_merged, wholes, symbols), words)]
            return Step(state, condition=any_true(is_best))

        words = op.CumSum(self._are_apart(symbols).astype(np.int64), 0, exclusive=1)
        highest = op.full([words[-1] + 1], priorities[-1], np.int64)
        symbols, _ = op.loop(turn, [symbols, words])
        return Stream(op.Where(symbols < _FIRST_MARK, symbols + FIRST_TOKEN, symbols - _FIRST_MARK))

    def _must_go_in_turn(self, ranks: Array) -> Array:
        """The merges that a word cannot make everywhere at once: their whole may go on to a merge that ranks no later,
        or another merge has their rank."""
        ids, (left, right, whole) = _renumbered(self.merges)
        earliest_use = np.full(ids, len(ranks))
        for part in (left, right):
            np.minimum.at(earliest_use, part, ranks)
        in_turn: Array = (earliest_use[whole] <= ranks) | (np.bincount(ranks)[ranks] > 1)
        return in_turn

    def _are_apart(self, symbols: Value) -> Value:
        """Where no merge can ever join a symbol to the next. Each such stretch is merged like a word of its own, so a
        text without spaces takes few turns."""
        op = symbols.op
        if self.prefix or self.suffix:
            return symbols >= _FIRST_MARK
        tokens = {number: token for token, number in self.vocabulary.items() if token}
        seams = {ord(tokens[a][-1]) * _PAIR + ord(tokens[b][0]) for a, b, _ in self.merges.tolist()}
        given = {*self._letters().values(), *(self.byte_ids or ()), self.unknown_id}
        basic = [number for number in tokens if number in given]
        firsts, lasts = (lookup(op, symbols, basic, [ord(tokens[n][end]) for n in basic], END) for end in (0, -1))
        return lookup(op, lasts * _PAIR + Stream(symbols).after(firsts), sorted(seams)) < 0


def _renumbered(merges: Array) -> tuple[int, Array]:
    """How many ids the merges have, and their three columns with those ids counted from 0."""
    ids, places = np.unique(merges, return_inverse=True)
    return len(ids), places.reshape(-1, 3).T
