"""Cuts the tokens of each text or pair to length, puts the special tokens round them, and pads the rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from onnxhub.ir import Value


class Encoding(NamedTuple):
    """What a network takes. Each is int64 `[N, T]`. `mask` is 1 for a token and 0 for padding."""

    ids: Value
    mask: Value
    type_ids: Value


@dataclass(frozen=True)
class Slot:
    """One part of a row: a text's tokens, or else special ones."""

    type_id: int = 0
    text: int | None = None
    """0 for the first text, and 1 for the second of a pair."""
    ids: tuple[int, ...] = ()


Template = tuple[Slot, ...]


class Span(NamedTuple):
    """For each row, where one text's tokens lie among all."""

    starts: Value
    lengths: Value


def truncated(spans: Sequence[Span], room: int, strategy: str, side: str) -> list[Span]:
    """The spans of one text or of two, with at most `room` tokens in all."""
    lengths = _kept_lengths([span.lengths for span in spans], room, strategy)
    if side == "right":
        return [Span(span.starts, kept) for span, kept in zip(spans, lengths, strict=True)]
    return [Span(span.starts + span.lengths - kept, kept) for span, kept in zip(spans, lengths, strict=True)]


def _kept_lengths(lengths: list[Value], room: int, strategy: str) -> list[Value]:
    op = lengths[0].op
    if not room:
        return [length * 0 for length in lengths]
    if len(lengths) == 1:
        if strategy == "only_second":
            op.require(lengths[0] <= room, "a text is too long, and the tokenizer cuts only the second of a pair")
        return [op.Min(lengths[0], room)]
    first, second = lengths
    if strategy == "longest_first":
        # The longer gets the odd token, and the second counts as longer in a tie.
        share = op.Where(first > second, room - room // 2, room // 2)
        kept = op.Min(first, op.Max(share, room - second))
        return [kept, op.Min(second, room - kept)]
    whole = second if strategy == "only_first" else first
    op.require((first + second <= room) | (whole < room), f"a pair is too long to be cut by {strategy}")
    cut = op.Max(op.Min(first + second, room) - whole, 0)
    return [cut, second] if strategy == "only_first" else [first, cut]


def packed(
    tokens: Value, spans: Sequence[Span], template: Template, pad_id: int, pad_type_id: int, side: str
) -> Encoding:
    """The rows that the template makes of these spans of the vector `tokens`, padded to the longest."""
    op = tokens.op
    constants = [pad_id, *(number for slot in template for number in slot.ids)]
    special_count = len(constants) - 1
    totals = sum((spans[slot.text].lengths for slot in template if slot.text is not None), op.constant(special_count))
    length = op.ReduceMax(op.Concat(totals, [special_count], axis=0), keepdims=0)
    columns = op.Range(0, length, 1)[None, :]
    if side == "left":
        columns = columns - (length - totals)[:, None]
    is_token = (columns >= 0) & (columns < totals[:, None])

    # Each slot takes over from its first column on.
    first_column, first_constant = op.constant(0), 1
    shifts, type_ids = op.constant(0), op.constant(template[0].type_id)
    for slot in template:
        start, count = op.constant(first_constant), op.constant(len(slot.ids))
        if slot.text is not None:
            start, count = spans[slot.text].starts[:, None] + len(constants), spans[slot.text].lengths[:, None]
        is_reached = columns >= first_column
        shifts = op.Where(is_reached, start - first_column, shifts)
        if any(other.type_id != slot.type_id for other in template):
            type_ids = op.Where(is_reached, slot.type_id, type_ids)
        first_column, first_constant = first_column + count, first_constant + len(slot.ids)

    mask = is_token.astype(np.int64)
    ids = op.Gather(op.Concat(constants, tokens, axis=0), (columns + shifts) * mask)
    return Encoding(ids, mask, op.Where(is_token, type_ids, pad_type_id))
