"""Arithmetic on masks. Of a block of `64 * words` rows, row r is bit `r // words` of word `r % words`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from onnxhub.ir import Builder, Value

WORD_BITS = 64
BYTE_BITS = 8

Mask: TypeAlias = Value | None
"""uint64 `[trees, words]`. None stands for one in which no bit is set."""


@dataclass(frozen=True)
class Words:
    """Where no bit can carry, Add, Sub and Mul do the work of the bitwise ops in half the time."""

    op: Builder
    has_arithmetic: bool
    """Whether the runtime has those three for uint64."""

    def union(self, first: Mask, second: Mask) -> Mask:
        """Of masks that share no bit."""
        if first is None:
            return second
        if second is None:
            return first
        if self.has_arithmetic:
            return first + second
        return self.op.BitwiseOr(first, second)

    def without(self, whole: Value, part: Value) -> Value:
        """`whole` must hold all of `part`."""
        if self.has_arithmetic:
            return whole - part
        return self.op.BitwiseXor(whole, part)

    def parted(self, reach: Value | None, goes_right: Value) -> tuple[Value, Value]:
        """Those of the rows in `reach` that go left, and those that go right. With no `reach`, of all rows."""
        if reach is None:
            return self.op.BitwiseNot(goes_right), goes_right
        right = self.op.BitwiseAnd(reach, goes_right)
        return self.without(reach, right), right

    def numbers(self, planes: Sequence[Mask]) -> list[Value]:
        """Reads up to eight planes as the bits of a number, the lowest first.

        Gives int32 `[trees, 8 * words]` for each eighth of the rows.
        """
        parts = [self.op.Concat(*self._transposed(planes), axis=1)]
        # A cast to a narrower unsigned type keeps the lower half.
        for half, dtype in ((32, np.uint32), (16, np.uint16)):
            parts = [side.astype(dtype) for part in parts for side in (part, self._lowered(part, half))]
        # Most releases cannot shift uint16.
        lower = [part.astype(np.uint8) for part in parts]
        upper = [part.astype(np.float32) * 2.0**-BYTE_BITS for part in parts]
        return [byte.astype(np.int32) for pair in zip(lower, upper, strict=True) for byte in pair]

    def _transposed(self, planes: Sequence[Mask]) -> list[Mask]:
        """Makes bit i of each byte in plane j change places with bit j of that byte in plane i."""
        masks = [*planes, *[None] * (BYTE_BITS - len(planes))]
        for step, byte in ((4, 0x0F), (2, 0x33), (1, 0x55)):
            keep = np.uint64(byte * 0x0101010101010101)
            for first in (place for place in range(BYTE_BITS) if not place & step):
                first_low, first_high = self._halves(masks[first], keep)
                second_low, second_high = self._halves(masks[first + step], keep)
                moved_up = None if second_low is None else self._raised(second_low, step)
                moved_down = None if first_high is None else self._lowered(first_high, step)
                masks[first] = self.union(first_low, moved_up)
                masks[first + step] = self.union(moved_down, second_high)
        return masks

    def _halves(self, mask: Mask, keep: np.uint64) -> tuple[Mask, Mask]:
        if mask is None:
            return None, None
        low = self.op.BitwiseAnd(mask, keep)
        return low, self.without(mask, low)

    def _raised(self, mask: Value, bits: int) -> Value:
        if self.has_arithmetic:
            return mask * (1 << bits)
        return self.op.BitShift(mask, bits, direction="LEFT")

    def _lowered(self, mask: Value, bits: int) -> Value:
        return self.op.BitShift(mask, bits, direction="RIGHT")
