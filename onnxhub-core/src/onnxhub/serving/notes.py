"""What someone who scores a table should know of it, counted over all batches."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from onnxhub.interface import Spelling
from onnxhub.ir.types import Array
from onnxhub.serving.rejected_rows import RejectedRows
from onnxhub.verify.batches import unanswered_rows
from onnxhub.verify.comparison import as_rows

_ANSWERS = ("prediction", "probabilities", "probability", "scores")
_EXAMPLES = 3
_COUNTED_VALUES = 1_000
_NAMED_COLUMNS = 5


@dataclass
class _Rows:
    count: int = 0
    first: int = 0

    def add(self, numbers: Sequence[int]) -> None:
        if numbers and not self.count:
            self.first = numbers[0]
        self.count += len(numbers)

    def __str__(self) -> str:
        return f"row {self.first}" if self.count == 1 else f"row {self.first} and {self.count - 1:,} more"


@dataclass
class ScoringNotes:
    rejected: RejectedRows
    of_reader: dict[str, None] = field(default_factory=dict)
    of_calls: list[str] = field(default_factory=list)
    empty: _Rows = field(default_factory=_Rows)
    unanswered: _Rows = field(default_factory=_Rows)
    unseen_counts: Counter[str] = field(default_factory=Counter)
    unseen_values: dict[str, Counter[object]] = field(default_factory=lambda: defaultdict(Counter))

    def count_unseen(self, column: str, values: Array, known: Collection[object], spelling: Spelling) -> None:
        for value, count in Counter(values.ravel().tolist()).items():
            if value not in known and value != spelling.missing and value == value:
                value = "" if value == spelling.empty else value
                self.unseen_counts[column] += count
                examples = self.unseen_values[column]
                if value in examples or len(examples) < _COUNTED_VALUES:
                    examples[value] += count

    def count_unanswered(self, outputs: Mapping[str, Array], rows_before: int) -> None:
        if self.rejected.file.interface.answer:  # there, NaN stands for a part that the function leaves out
            return
        count = len(np.atleast_1d(next(iter(outputs.values()))))
        rows = set(np.flatnonzero(unanswered_rows(outputs, count)).tolist())
        for name in _ANSWERS:
            if name in outputs and (output := np.asarray(outputs[name])).dtype.kind == "f":
                rows.update(np.flatnonzero(np.isnan(as_rows(output)).any(axis=1)).tolist())
        self.unanswered.add([rows_before + row + 1 for row in sorted(rows)])

    def lines(self) -> list[str]:
        lines = [*self.of_reader, *self.of_calls]
        if self.empty.count:
            lines.append(f"all cells are empty in {self.empty}, which counts as a row so that later rows stay in line")
        for column, count in self.unseen_counts.most_common(_NAMED_COLUMNS):
            examples = ", ".join(repr(value)[:40] for value, _ in self.unseen_values[column].most_common(_EXAMPLES))
            values = "1 value" if count == 1 else f"{count:,} values"
            lines.append(f"{column} has {values} that the model has never seen, such as {examples}")
        if (others := len(self.unseen_counts) - _NAMED_COLUMNS) > 0:
            lines.append(f"so have {others} more columns")
        if self.unanswered.count:
            lines.append(f"the answer is NaN for {self.unanswered}: the model may not take missing values")
        return lines + self.rejected.notes()
