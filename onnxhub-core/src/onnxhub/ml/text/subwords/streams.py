"""A batch of texts as one int64 vector: true code points, and marks whose codes lie beyond Unicode's.

`END` follows each text, and one more closes the vector, which is thus never empty. `GAP` parts two words.
`FIRST_TOKEN + id` is a finished token. A run of characters between two marks is a word, and no step looks past a mark.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from onnxhub.ir import Array, Builder, Value
from onnxhub.ml.text import code_points as points
from onnxhub.ml.text.code_points import count_before, following, take
from onnxhub.ml.text.groups import joined_turns
from onnxhub.ml.text.subwords.unicode import CODE_POINTS, TABLE_SIZE, codes_of
from onnxhub.ml.text.words import ordinals

END, GAP, FIRST_TOKEN = range(CODE_POINTS, CODE_POINTS + 3)
SAME = -1
"""In a replacement, it stands for the code that is replaced."""
PART = 8_192
"""How many places a step takes at a time, if it needs much memory for each."""

_BLOCK = 256


@dataclass(frozen=True, eq=False)
class Stream:
    codes: Value

    @classmethod
    def of(cls, texts: Value) -> Stream:
        """From string `[N]`."""
        op, found = texts.op, points.code_points(texts)
        ascii_codes = np.array([*range(points.END), END])

        def all_codes() -> list[Value]:
            return [op.Concat(ascii_codes, ordinals(found.rare), axis=0)]

        (alphabet,) = op.if_(op.size(found.rare, 0) > 0, all_codes, lambda: [ascii_codes])
        return cls(found.has(alphabet))

    @property
    def op(self) -> Builder:
        return self.codes.op

    @property
    def size(self) -> Value:
        return self.op.size(self.codes, 0)

    @property
    def places(self) -> Value:
        return self.op.Range(0, self.size, 1)

    @property
    def is_character(self) -> Value:
        return self.codes < END

    @property
    def is_start(self) -> Value:
        """Where a word starts."""
        return self.is_character & ~self.before(self.is_character)

    def equals(self, code: int) -> Value:
        return self.op.Equal(self.codes, code)

    def before(self, vector: Value, distance: int = 1) -> Value:
        """For each place, an earlier item. Before the first comes the last, which is a mark's."""
        return take(vector, self.op.Max(self.places - distance, -1) if distance > 1 else self.places - 1)

    def after(self, vector: Value) -> Value:
        """For each place, the next item. The last is its own."""
        return self.op.Concat(vector[1:], vector[-1:], axis=0)

    def has(self, table: Array) -> Value:
        """For each place, its item of a table of `TABLE_SIZE`. The file holds equal blocks of the table once."""
        op = self.op
        numbers: dict[bytes, int] = {}
        blocks = [numbers.setdefault(block.tobytes(), len(numbers)) for block in table.reshape(-1, _BLOCK)]
        shifts = (np.array(blocks) - np.arange(TABLE_SIZE // _BLOCK)) * _BLOCK
        items = np.frombuffer(b"".join(numbers), table.dtype)
        codes = op.Min(self.codes, FIRST_TOKEN)
        found = take(op.constant(items), codes + take(op.constant(shifts), codes / _BLOCK))
        return found if table.dtype == bool else found.astype(np.int64)

    def select(self, mask: Value) -> Value:
        """The places where the mask is true."""
        return self.op.Compress(self.places, mask, axis=0)

    def where(self, keep: Value) -> Stream:
        return Stream(self.op.Compress(self.codes, keep, axis=0))

    def overwritten(self, mask: Value, codes: Value | int) -> Stream:
        return Stream(self.op.Where(mask, codes, self.codes))

    def covered(self, starts: Value, stops: Value) -> Value:
        """The places that lie in any of these spans."""
        op = self.op
        ones = op.full(op.Shape(starts), 1, np.int64)
        steps = op.ScatterElements(op.full([self.size], 0, np.int64), starts, ones, reduction="add")
        return op.CumSum(op.ScatterElements(steps, stops, -ones, reduction="add"), 0) > 0

    def marked(self, places: Value) -> Value:
        """The mask that is true at these places."""
        op = self.op
        return op.ScatterElements(op.full([self.size], False, bool), places, op.full(op.Shape(places), True, bool))

    def repeated(self, counts: Value) -> tuple[Value, Value]:
        """Each place as often as its count says, and which copy of its place each is. The last count must be 1."""
        op = self.op
        stops = op.CumSum(counts, 0)
        total = stops[-1]
        zeros, ones = op.full([total + 1], 0, np.int64), op.full([self.size], 1, np.int64)
        origins = op.CumSum(op.ScatterElements(zeros, stops, ones, reduction="add"), 0)[:-1]
        return origins, op.Range(0, total, 1) - take(stops - counts, origins)

    def replaced(self, choices: Value, replacements: list[list[int]]) -> Stream:
        """With the codes of `replacements[choice]` in each place."""
        op = self.op
        lengths = np.array([len(codes) for codes in replacements])
        pool = op.constant([code for codes in replacements for code in codes], np.int32)
        origins, copies = self.repeated(take(op.constant(lengths), choices))
        starts = take(op.constant(np.cumsum(lengths) - lengths), choices)
        codes = take(pool, take(starts, origins) + copies).astype(np.int64)
        return Stream(op.Where(codes < 0, take(self.codes, origins), codes))

    def inserted(self, mask: Value, code: int) -> Stream:
        """With this code before each marked place."""
        op = self.op
        moved = self.places + op.CumSum(mask.astype(np.int64), 0)
        return Stream(op.ScatterElements(op.full([moved[-1] + 1], code, np.int64), moved, self.codes))

    def prefixed(self, mask: Value, text: str) -> Stream:
        """With this text before each marked place."""
        if len(text) == 1:
            return self.inserted(mask, ord(text))
        return self.replaced(mask.astype(np.int64), [[SAME], [*codes_of(text), SAME]])

    def cut(self, mask: Value) -> Stream:
        """With a new word starting at each marked character."""
        return self.inserted(mask & self.is_character & self.before(self.is_character), GAP)

    def rank_in_text(self, mask: Value) -> Value:
        """For each place, how many marked places of its text there are up to it. No `END` may be marked."""
        op, is_end = self.op, self.equals(END)
        counts = op.CumSum(mask.astype(np.int64), 0)
        earlier = op.Concat([0], op.Compress(counts, is_end, axis=0), axis=0)
        return counts - take(earlier, count_before(is_end))

    def in_parts(self, function: Callable[[Stream], Stream]) -> Stream:
        """Applies a step to about `PART` places at a time. Each part ends with a mark."""
        op = self.op
        stops = take(following(~self.is_character), op.Range(PART, self.size, PART)) + 1
        bounds = op.Unique(op.Concat([0], stops, op.vector(self.size), axis=0))[:, None]

        def one_part(index: Value) -> list[Value]:
            codes = op.Slice(self.codes, op.Gather(bounds, index), op.Gather(bounds, index + 1), [0])
            return [function(Stream(codes)).codes]

        return Stream(joined_turns(op.size(bounds, 0) - 1, one_part, [np.int64])[0])


def table_of(characters: str) -> Array:
    """The bool table of these characters."""
    table = np.zeros(TABLE_SIZE, bool)
    table[codes_of(characters)] = True
    return table


def utf8_widths(stream: Stream) -> Value:
    """Each character's number of bytes, and 1 for a mark."""
    table = np.ones(TABLE_SIZE, np.uint8)
    for first in (0x80, 0x800, 0x10000):
        table[first:CODE_POINTS] += 1
    return stream.has(table)


def in_bytes(stream: Stream, is_chosen: Value, codes_by_byte: Array) -> Stream:
    """With `codes_by_byte[byte]` for each byte of UTF-8 in place of each chosen character."""
    op = stream.op
    widths = op.Where(is_chosen, utf8_widths(stream), 1)
    origins, copies = stream.repeated(widths)
    codes, widths = take(stream.codes, origins), take(widths, origins)
    bits = codes / take(op.constant([0, 1, 2**6, 2**12, 2**18]), widths - copies)
    first_byte = bits + take(op.constant([0, 0, 0xC0, 0xE0, 0xF0]), widths)
    byte = op.Where(copies > 0, op.Mod(bits, 64) + 0x80, op.Min(first_byte, 0xFF))
    return Stream(op.Where(take(is_chosen, origins), take(op.constant(codes_by_byte), byte), codes))
