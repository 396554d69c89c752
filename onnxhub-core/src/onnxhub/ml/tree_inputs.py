"""The matrix that trees read, and the rewriting of their splits to suit it. No rewrite moves a row to another leaf."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from onnxhub.ir import Array, Builder, Sparse, Table, Value
from onnxhub.ir.ensembles import EQ, LT, Ensemble
from onnxhub.ir.tables import is_code
from onnxhub.ir.types import DType

_SHIFT = 100
"""onnxruntime merges tests for 1 to 64 whose subtrees have equal weights, even if those go to different outputs."""


@dataclass(frozen=True)
class TreeInput:
    x: Value
    columns: Array
    """Each feature's column in `x`."""
    codes: Array
    """For a one-hot feature that is read from its code: the code that sets it. Else -1."""
    missing: Sequence[float]

    @classmethod
    def of(
        cls, op: Builder, table: Table, read: Array, dtype: DType, missing: Sequence[float], most_hot: int
    ) -> TreeInput:
        """Of sparse blocks only the features in `read` are built, and of one-hot blocks none if they are too many."""
        codes, columns = np.full(table.width, -1), np.arange(table.width)
        coded: list[Value] = []
        if any(isinstance(block, Sparse) for block in table.blocks):
            starts = np.cumsum([0, *(Table([block]).width for block in table.blocks)])
            blocks = [(start, block) for start, block in zip(starts, table.blocks, strict=False) if is_code(block)]
            read = np.union1d(read, [0]).astype(np.int64)
            if sum(np.ptp(np.searchsorted(read, [start, start + block.width])) for start, block in blocks) > most_hot:
                for start, block in blocks:
                    codes[start : start + block.width] = np.arange(block.width)
                    columns[start : start + block.width] = len(coded)
                    coded.append(block.indices)
            plain = read[codes[read] < 0]
            columns[plain] = len(coded) + np.arange(len(plain))
            table = table.select(plain.tolist())
        # Shifted as integers, which narrowing does not fold into thresholds.
        parts = [(op.Concat(*coded, axis=1) + _SHIFT).astype(dtype)] if coded else []
        if table.blocks:
            x = table.matrix(dtype)
            for value in missing:
                x = op.Where(op.Equal(x, value), np.nan, x)
            parts.append(x)
        return cls(op.Concat(*parts, axis=1), columns, codes, missing)

    def rewired(self, trees: Ensemble) -> Ensemble:
        """The trees, reading `x` in place of the features."""
        code, feature = self.codes[trees.feature], self.columns[trees.feature]
        if not (coded := code >= 0).any():
            return replace(trees, feature=feature)
        if_set, if_clear = (self._goes_yes(trees, value) for value in (1.0, 0.0))
        swap = coded & if_clear
        return replace(
            trees,
            feature=feature,
            mode=np.where(coded, EQ, trees.mode).astype(np.uint8),
            # A split that sends both values the same way asks for a code that never comes.
            threshold=np.where(coded, np.where(if_set == if_clear, -1, code + _SHIFT), trees.threshold).astype(
                self.x.dtype
            ),
            yes=np.where(swap, trees.no, trees.yes),
            no=np.where(swap, trees.yes, trees.no),
            missing_yes=trees.missing_yes & ~coded,
            sets={node: members for node, members in trees.sets.items() if not coded[node]},
        )

    def _goes_yes(self, trees: Ensemble, value: float) -> Array:
        if value in self.missing:
            return trees.missing_yes
        goes = np.where(trees.mode == LT, value < trees.threshold, value <= trees.threshold)
        goes[list(trees.sets)] = [value in members for members in trees.sets.values()]
        return goes
