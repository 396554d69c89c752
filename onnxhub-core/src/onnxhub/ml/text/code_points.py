"""Texts as one vector with an integer for each code point, so that string methods become arithmetic on positions.

An ASCII character is its own code. `END` follows each text, and one more closes the vector. No op turns a number into
a character, so each other character is an index into a vector of strings that travels beside the codes.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ParamSpec, TypeAlias, TypeVar, cast

import numpy as np
import onnx_ir as ir

from onnxhub.ir import Builder, Step, Value
from onnxhub.ir.annotations import CODE_POINTS, TEXT_RESULTS
from onnxhub.ml.lookups import lookup
from onnxhub.ml.text.patterns import write_class
from onnxhub.ml.text.pieces import pieces_and_an_empty_row

P = ParamSpec("P")
R = TypeVar("R")
Segment: TypeAlias = tuple[Value | int, Value | int]
"""A start and a length, each for all texts or one for each."""

END = 128
LETTERS = np.array([*map(chr, range(END)), ""], object)
"""What the codes up to `END` spell."""

_PADDING = -1
_RARE = -2
_BEYOND_ASCII = 0x110000 - END - 0x800
"""How many characters there are, less the surrogates."""
_CHUNK = np.arange(16)
"""The offsets of the characters that are joined without a loop."""

_POWERS = 2 ** np.arange(32)


def remembered(function: Callable[P, R]) -> Callable[P, R]:
    """Builds the result once for equal arguments, of which the first is a Value. The builder does so only for nodes
    that have no body."""

    @functools.wraps(function)
    def once(*arguments: P.args, **options: P.kwargs) -> R:
        texts = cast(Value, arguments[0])
        given = [x.raw if isinstance(x, Value) else x for x in (*arguments, *options.values())]
        key = (function, texts.op.writer.block.graph, *options, *given)
        results = TEXT_RESULTS.get(texts.raw) or {}
        TEXT_RESULTS.set(texts.raw, results)
        if key not in results:
            results[key] = function(*arguments, **options)
        return cast(R, results[key])

    return once


def take(vector: Value, places: Value) -> Value:
    """`vector[places]` for two vectors. The runtime's GatherElements is several times as fast as its Gather."""
    return vector.op.GatherElements(vector, places, axis=0)


def places_of(mask: Value) -> Value:
    """Where a vector is true."""
    return mask.op.Reshape(mask.op.NonZero(mask), [-1])


def count_before(mask: Value) -> Value:
    """For each place, how many before it are true."""
    return mask.op.CumSum(mask.astype(np.int64), 0, exclusive=1)


def following(mask: Value) -> Value:
    """For each place, the first from there on that is true. The last must be."""
    return take(places_of(mask), count_before(mask))


def preceding(mask: Value) -> Value:
    """For each place, the last up to there that is true, or else -1."""
    op = mask.op
    return take(op.Concat([-1], places_of(mask), axis=0), op.CumSum(mask.astype(np.int64), 0))


@dataclass(frozen=True, eq=False)
class CodePoints:
    codes: Value
    """int64 `[T]`."""
    rare: Value
    """string `[A]`: the characters beyond ASCII. The first has the code `END + 1`."""
    is_lower: bool = False
    """Whether it is known that `lower` would change nothing."""

    @property
    def op(self) -> Builder:
        return self.codes.op

    @property
    def is_end(self) -> Value:
        return self.op.Equal(self.codes, END)

    @property
    def ends(self) -> Value:
        """`[N]`: the place of each text's `END`."""
        return self.where(self.is_end)[:-1]

    @property
    def starts(self) -> Value:
        """`[N]`: the place of each text's first character."""
        return self.op.Concat([0], self.ends + 1, axis=0)[:-1]

    @property
    def lengths(self) -> Value:
        return self.ends - self.starts

    @property
    def count(self) -> Value:
        """The number of texts."""
        return self.op.size(self.ends, 0)

    @property
    def size(self) -> Value:
        return self.op.size(self.codes, 0)

    @property
    def last(self) -> Value:
        """The place of the `END` that closes the vector."""
        return self.size - 1

    @property
    def places(self) -> Value:
        return self.op.Range(0, self.size, 1)

    @property
    def alphabet(self) -> Value:
        """What each code spells."""
        return self.op.Concat(LETTERS, self.rare, axis=0)

    def where(self, mask: Value) -> Value:
        """Like `places_of`, and several times as fast."""
        return self.op.Compress(self.places, mask, axis=0)

    def rows_at(self, places: Value) -> Value:
        """The text that each of these places is in."""
        return take(count_before(self.is_end), places)

    def is_in(self, members: int) -> Value:
        """Where the character is one of a set, in which bit n stands for code point n."""
        op = self.op
        if members.bit_count() == 1 and members.bit_length() <= END:
            return op.Equal(self.codes, members.bit_length() - 1)
        table = np.array([bool(members >> code & 1) for code in range(END)] + [False])
        beyond = (members >> END).bit_count()
        if beyond in (0, _BEYOND_ASCII):
            return take(op.constant(np.append(table, beyond > 0)), op.Min(self.codes, END + 1))
        return self.has(op.Concat(table, op.RegexFullMatch(self.rare, pattern=write_class(members)), axis=0))

    def has(self, by_code: Value) -> Value:
        """For each place, the item of a vector that has one for each code."""
        return take(by_code, self.codes)

    def with_constant(self, text: str) -> tuple[CodePoints, Segment]:
        """The points with a constant after their last `END`, to be spliced in, and the segment that holds it."""
        op = self.op
        rare = [character for character in text if not character.isascii()]
        codes = op.constant([ord(character) for character in text], np.int64)
        letters = self.rare
        if rare:
            is_rare = np.array([not character.isascii() for character in text])
            codes = op.Where(is_rare, op.size(self.rare, 0) + (END + np.cumsum(is_rare)), codes)
            letters = op.Concat(self.rare, np.array(rare, object), axis=0)
        is_lower = self.is_lower and text == text.lower()
        return CodePoints(op.Concat(self.codes, codes, axis=0), letters, is_lower), (self.size, len(text))

    def spliced(self, segments: Sequence[Segment], count: Value, tail: Segment) -> CodePoints:
        """The segments, one after the other, for each of `count` items, and then the tail. That must not be empty."""
        op = self.op

        def in_order(parts: Sequence[Value | int], last: Value | int) -> Value:
            columns = [op.Expand(op.Reshape(op.constant(part), [-1, 1]), op.vector(count, 1)) for part in parts]
            return op.Concat(op.Reshape(op.Concat(*columns, axis=1), [-1]), op.vector(last), axis=0)

        starts = in_order([start for start, _ in segments], tail[0])
        lengths = in_order([length for _, length in segments], tail[1])
        stops = op.CumSum(lengths, 0)
        # The place to read moves on by one, and jumps where a segment starts.
        jumps = starts - op.Concat([1], starts + lengths, axis=0)[:-1]
        ones = op.full(stops[-1:].refine((1,)), 1, np.int64)
        places = op.CumSum(op.ScatterElements(ones, stops - lengths, jumps, reduction="add"), 0)
        return replace(self, codes=take(self.codes, places))

    def cut(self, starts: Value, stops: Value) -> CodePoints:
        """Each span as a text of its own."""
        end = (self.last, 1)
        return self.spliced([(starts, stops - starts), end], self.op.size(starts, 0), end)

    def texts(self, like: Value | None = None) -> Value:
        """string `[N]`. If the next method reads the code points again, the nodes that spell them out are dropped."""
        texts = self.spelled(self.alphabet, self.codes)
        CODE_POINTS.set(texts.raw, self)
        return texts if like is None else texts.refine(like.shape)

    def spelled(self, strings: Value, codes: Value) -> Value:
        """Joins `strings[codes]` for each text. What stands at an `END` must be empty."""
        op = self.op
        # First in chunks, so that one long text does not make all others as long.
        chunk_counts = self.lengths / len(_CHUNK) + 1
        stops = op.CumSum(chunk_counts, 0)
        first_chunks = stops - chunk_counts
        total = op.Concat([0], stops, axis=0)[-1]
        is_last = op.ScatterElements(op.full([total + 1], 0, np.int64), stops, op.full(op.Shape(stops), 1, np.int64))
        rows = op.CumSum(is_last, 0)
        origins = op.Concat(self.starts - first_chunks * len(_CHUNK), op.vector(self.last), axis=0)
        chunk_starts = take(origins, rows) + op.Range(0, total + 1, 1) * len(_CHUNK)
        places = op.Min(chunk_starts + _CHUNK[:, None], take(self.where(self.is_end), rows))
        # Integers are split far faster than strings.
        picked = op.node("Split", take(codes, op.Reshape(places, [-1])), num_outputs=len(_CHUNK))
        parts = [take(strings, part) for part in picked]
        while len(parts) > 1:
            parts = [left + right for left, right in zip(parts[::2], parts[1::2], strict=True)]
        (chunks,) = parts

        # One more chunk, which is empty, closes the vector.
        own_places = op.Range(0, total + 1, 1)
        before = own_places - take(op.Concat(first_chunks, op.vector(total), axis=0), rows)
        after = take(op.Concat(stops, op.vector(total + 1), axis=0), rows) - own_places - 1
        most = op.ReduceMax(after, keepdims=0)
        turns = op.ReduceSum((most >= _POWERS).astype(np.int64), keepdims=0)
        texts, _, _ = op.loop(_joined_in_pairs, [chunks, before, after], trips=turns)
        return texts[:-1]


def _joined_in_pairs(_: Value, chunks: Value, before: Value, after: Value) -> Step:
    """Joins each text's chunks two by two. `before` and `after` count the text's chunks on either side of each."""
    op = chunks.op
    firsts = places_of(op.Equal(op.BitwiseAnd(before, 1), 0))
    remaining = take(after, firsts)
    seconds = op.Where(remaining > 0, firsts + 1, -1)
    return Step([take(chunks, firsts) + take(chunks, seconds), take(before, firsts) / 2, remaining / 2])


def known_points(texts: Value) -> CodePoints | None:
    """The code points that these texts were spelled from, if they were. They may have been a table's column since."""
    raw: ir.Value | None = texts.raw
    while raw is not None and CODE_POINTS.get(raw) is None:
        raw = _before_reshaping(raw)
    return None if raw is None else cast(CodePoints, CODE_POINTS.get(raw))


def _before_reshaping(raw: ir.Value) -> ir.Value | None:
    node = raw.producer()
    if node is None or not node.inputs or (given := node.inputs[0]) is None or given.shape is None:
        return None
    is_column = len(given.shape) == 2 and given.shape[1] == 1
    if node.op_type == "Gather" and is_column and node.attributes.get_int("axis") == 1 and raw.shape is not None:
        return given if len(raw.shape) == 1 else None
    return given if node.op_type in ("Unsqueeze", "Squeeze") else None


def code_points(texts: Value) -> CodePoints:
    """The code points of string `[N]`."""
    if known := known_points(texts):
        return known
    op = texts.op
    letters = pieces_and_an_empty_row(texts, None)
    codes = lookup(op, letters, LETTERS, [*range(END), _PADDING], _RARE)
    rare = op.Compress(letters, op.Reshape(op.Equal(codes, _RARE), [-1]))
    # The empty row's END closes the vector.
    padded = op.Reshape(op.Concat(codes, op.full([op.size(letters, 0), 1], END, np.int64), axis=1), [-1])
    codes = op.Compress(padded, ~op.Equal(padded, _PADDING), axis=0)
    is_rare = op.Equal(codes, _RARE)
    return CodePoints(op.Where(is_rare, op.CumSum(is_rare.astype(np.int64), 0) + END, codes), rare)
