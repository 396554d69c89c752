"""Looks up texts that exist only as code points. A hash picks the one word that a text may be, and a comparison of all
their characters decides."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from onnxhub.ir import Array, Value
from onnxhub.ml.lookups import lookup
from onnxhub.ml.text.code_points import CodePoints, count_before, take

_FACTORS_BELOW = 2**24


def find_words(points: CodePoints, words: Sequence[str], default: int) -> Value:
    """int64 `[N]`: the place of the first word that equals each text, or else `default`."""
    op = points.op
    places: dict[str, int] = {}
    for place, word in enumerate(words):
        places.setdefault(word, place)
    if not places:
        return op.full([points.count], default, np.int64)

    # "" is what an END spells. It closes each word too, so that equal characters mean equal lengths.
    letters = ["", *sorted(set("".join(places)))]
    numbers = {letter: number for number, letter in enumerate(letters)}
    spelling = np.array([numbers[letter] for word in places for letter in (*word, "")], np.int32)
    lengths = np.array([len(word) + 1 for word in places])
    starts = np.cumsum(lengths) - lengths
    by_letter, by_offset, keys = _perfect_hash(spelling, starts, lengths)

    # The END that closes the vector counts as one more text, so that no kernel gets an empty input.
    ends = points.where(points.is_end)
    texts = count_before(points.is_end)
    offsets = points.places - take(op.Concat([0], ends + 1, axis=0), texts)
    given = points.has(lookup(op, points.alphabet, letters, default=len(letters)))

    def sums(amounts: Value) -> Value:
        running = take(op.CumSum(amounts, 0), ends)
        return running - op.Concat([0], running, axis=0)[:-1]

    weights = take(op.constant(by_offset), op.Min(offsets, len(by_offset) - 1))
    candidates = lookup(op, sums(take(op.constant(by_letter), given) * weights), keys, default=0)
    compared = take(take(op.constant(starts), candidates), texts) + offsets
    expected = take(op.constant(spelling), op.Min(compared, len(spelling) - 1)).astype(np.int64)
    differences = sums((~op.Equal(given, expected)).astype(np.int64))
    return op.Where(differences > 0, default, take(op.constant(list(places.values())), candidates))[:-1]


def _perfect_hash(spelling: Array, starts: Array, lengths: Array) -> tuple[Array, Array, Array]:
    """A factor for each letter and for an unknown one, a factor for each offset, and each word's sum of products."""
    offsets = np.arange(len(spelling)) - np.repeat(starts, lengths)
    seeds = itertools.count()
    while True:
        random = np.random.RandomState(next(seeds))
        by_letter = random.randint(1, _FACTORS_BELOW, spelling.max() + 2, np.int64)
        by_offset = random.randint(1, _FACTORS_BELOW, lengths.max(), np.int64)
        keys = np.add.reduceat(by_letter[spelling] * by_offset[offsets], starts)
        if len(np.unique(keys)) == len(keys):
            return by_letter, by_offset, keys
