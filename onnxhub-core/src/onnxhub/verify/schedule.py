"""Which batches a differential test gets, and in which order: the sample, and then probes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from onnxhub.context import ConversionContext, UsersCode
from onnxhub.verify.accepted_rows import AcceptedRows
from onnxhub.verify.batches import Batch, Feeds, count_rows, select_rows
from onnxhub.verify.by_row import RowByRowTest
from onnxhub.verify.differential import DifferentialTest
from onnxhub.verify.probes import SIZES, STYLES, Cell, Edge, Probes
from onnxhub.verify.users_code import constant_pools, with_constants

ONE_ROW = "one row"
UNEVEN = "inputs of different lengths"
SAMPLE_ROWS = 100_000

_COLUMNS_ALONE = 12
_COLUMNS_ALONE_FOR_RARE_VALUES = 4
_CELLS_ALONE = 4_000
"""Each try costs the source time for every column, so a very wide table gets fewer tries."""
_EDGE_BATCHES = 24
"""For one column."""
_ACCEPTED_ROWS = 16
_CONSTANT_BATCHES = 16
_TOO_SHORT = r"(Conv|Pool) node.*Invalid input shape"
_ANY_ERROR = ""


def most_sample_rows(context: ConversionContext) -> int:
    """How much of the sample is compared. For a slow source, that is as much as ten batches of probes."""
    return min(SAMPLE_ROWS, 10 * (context.most_probe_rows or SAMPLE_ROWS))


@dataclass(frozen=True)
class Schedule:
    test: DifferentialTest
    probes: Probes
    batch_rows: int
    """The most rows of the sample in one batch."""
    tree_paths: Callable[[Feeds, Collection[Cell]], Feeds | None] | None = None
    """Builds rows along the paths of trees, from some rows and the columns that may be missing."""
    may_not_end: bool = False
    """Whether the model has a loop that NaN or an infinity could keep going for ever."""
    code: UsersCode = field(default_factory=UsersCode)
    sample_rows: int = SAMPLE_ROWS

    def run(self, sample: Feeds | None, more: Sequence[Feeds] = ()) -> None:
        """Stops at the first batch that differs, or if the source refuses the sample."""
        probes = self.probes
        if sample is not None and not self.run_sample(sample):
            return
        for place, row in enumerate(more, 1):
            self.test.run(Batch("the sample", row, slice(place, place + 1)))
        base = sample
        # A network's sample shows its sizes and ranges far better than random numbers do.
        if sample is None or probes.tabular or probes.has_free_dims:
            generated = self._run_generated()
            base = generated if sample is None else sample
        if sample is None and isinstance(self.test, RowByRowTest):
            base = self._run_accepted() or base
        if base is None or self.test.mismatch:
            return

        if probes.batched:
            self._run(ONE_ROW, probes.rows(base, 1))
        if (uneven := probes.uneven(base)) is not None:
            # If the file says that they are equally long, it may fail on them. But it must not answer wrongly.
            self.test.run(Batch(UNEVEN, uneven, may_fail=_ANY_ERROR if probes.shares_a_first_dim else None))
        self._run("smooth pictures", probes.pictures(base))
        self._run("values at and beside thresholds", probes.thresholds(base))
        self._run("every category", probes.categories(base))
        may_be_missing = self._run_edge_values(base, "missing")
        self._run_edge_values(base, "empty")
        self._run_edge_values(base, "unseen")
        self._run_edge_texts(base)
        self._run_constants(base)
        if not self.may_not_end:
            self._run_edge_values(base, "infinite")
        self._run_edge_values(base, "out of range")
        if self.tree_paths and not self.test.mismatch:
            self._run("paths through the trees", self.tree_paths(base, may_be_missing))

    def run_sample(self, sample: Feeds) -> bool:
        """Whether the source takes it."""
        lengths = {len(sample[name]) for name in self.probes.batched}
        if len(lengths) != 1:
            return self.test.run(Batch("the sample", sample, slice(0, None)))
        count = min(lengths.pop(), self.sample_rows)
        for start in range(0, count, self.batch_rows):
            rows = slice(start, min(start + self.batch_rows, count))
            feeds = sample | {name: sample[name][rows] for name in self.probes.batched}
            if not self.test.run(Batch("the sample", feeds, rows)):
                return False
        return True

    def _run(self, title: str, feeds: Feeds | None) -> None:
        if feeds is not None:
            self.test.run(Batch(title, feeds))

    def _run_generated(self) -> Feeds | None:
        """Tries larger and tamer inputs until the source takes some, and gives those."""
        probes = self.probes
        for size, other_size in SIZES if probes.has_free_dims else SIZES[:1]:
            # Where a window is longer than its input, a framework may answer with an empty tensor.
            may_fail = _TOO_SHORT if probes.has_free_dims and size != SIZES[-1][0] else None
            for style in STYLES:
                feeds = probes.typical(size, style)
                if not self.test.run(Batch("generated inputs", feeds, may_fail=may_fail)):
                    continue
                if probes.has_free_dims:
                    self._run("generated inputs of another size", probes.typical(other_size, style))
                if len(probes.inner_symbols) > 1:
                    self._run("free axes of different sizes", probes.typical(size, style, spread=True))
                return feeds
        return None

    def _run_accepted(self) -> Feeds | None:
        def drawn(typical: Feeds) -> Feeds:
            pools = constant_pools(self.code, self.probes, typical)
            return self.probes.rows(with_constants(self.probes, typical, pools), _ACCEPTED_ROWS)

        feeds = AcceptedRows(self.probes, drawn, self.test.actual).found(_ACCEPTED_ROWS)
        return feeds if feeds is not None and self.test.run(Batch("generated inputs", feeds)) else None

    def _run_constants(self, base: Feeds) -> None:
        """All columns at once, and then each alone, since the source may refuse most constants in one of them."""
        pools = constant_pools(self.code, self.probes, base) if self.probes.tabular else {}
        if not pools or self._run_in_halves("the code's constants", with_constants(self.probes, base, pools), 3):
            return
        taken = {}
        for cell in list(pools)[:_COLUMNS_ALONE]:
            feeds = self.probes.rows(with_constants(self.probes, base, {cell: pools[cell]}), 2 * len(pools[cell]))
            if self._run_in_halves(f"the code's constants in {cell.input}", feeds, _CONSTANT_BATCHES):
                taken[cell] = pools[cell]
        if len(taken) > 1:
            self._run_in_halves("the code's constants", with_constants(self.probes, base, taken), _CONSTANT_BATCHES)

    def _run_in_halves(self, title: str, feeds: Feeds, most: int) -> bool:
        """A batch that a side refuses is tried in halves, up to so many tries. Gives whether the whole was taken."""
        pending = [np.arange(count_rows(feeds))]
        for tries in range(most):
            if not pending:
                break
            rows = pending.pop()
            if self.test.run(Batch(title, select_rows(feeds, np.isin(np.arange(count_rows(feeds)), rows)))):
                if not tries:
                    return True
            elif len(rows) > 1:
                pending += reversed(np.array_split(rows, 2))
        return False

    def _run_edge_texts(self, base: Feeds) -> None:
        """The source may refuse some of a column's awkward strings, so a batch that it refuses is tried in halves."""
        cells = [cell for cell in self.probes.cells(base) if self.probes.pool(cell, "edge").size]
        for cell in cells[:_COLUMNS_ALONE]:
            texts = self.probes.pool(cell, "edge")
            feeds = self.probes.rows(base, len(texts))
            view = cell.of(feeds)
            view[...] = np.resize(texts, view.shape)
            self._run_in_halves(f"awkward strings in {cell.input}", feeds, _EDGE_BATCHES)

    def _run_edge_values(self, base: Feeds, kind: Edge) -> list[Cell]:
        """Tries all columns at once, and else some of them alone. Gives those in which the source takes such values."""
        values = self.probes.edge_values(base, kind)
        uncompared = {cell: x for cell, x in values.items() if kind != "unseen" and self.probes.feeds_a_network(cell)}
        if uncompared and self.test.is_guard and not self.may_not_end:
            self._run_values(base, kind, uncompared, is_compared=False)
        compared = {cell: x for cell, x in values.items() if cell not in uncompared}
        return self._run_values(base, kind, compared, is_compared=True) if compared else []

    def _run_values(self, base: Feeds, kind: Edge, values: Mapping[Cell, object], *, is_compared: bool) -> list[Cell]:
        def run(title: str, chosen: Mapping[Cell, object]) -> bool:
            feeds = self.probes.with_values(base, chosen)
            is_extreme = kind in ("infinite", "out of range")
            return self.test.run(Batch(title, feeds, is_compared=is_compared, finite_answers_only=is_extreme))

        if run(f"{kind} values", values):
            return list(values)
        if len(values) == 1:
            return []
        most = _COLUMNS_ALONE if kind in ("missing", "unseen") else _COLUMNS_ALONE_FOR_RARE_VALUES
        tries = min(max(_CELLS_ALONE // len(self.probes.cells(base)), 2), most)
        stride = -(-len(values) // tries)
        return [cell for cell in list(values)[::stride] if run(f"{kind} values in {cell.input}", {cell: values[cell]})]
