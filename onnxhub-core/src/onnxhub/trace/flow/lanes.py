"""The graph computes a scalar for all rows at once, in one lane each. A loop over a list has a lane for each item."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable

import numpy as np

from onnxhub.columns import lists
from onnxhub.errors import UnsupportedError
from onnxhub.ir import Value


class Lanes:
    """The rows, or the items of one list for each lane of a parent."""

    def __init__(self, example: Callable[[], Value], parent: Lanes | None = None) -> None:
        self.example = example
        """Gives a tensor with one entry for each lane. For items, that is the parent's lane."""
        self.parent = parent
        self.fixed_length: int | None = None
        """For items: that of each list, if all have the same."""
        self.depth: int = 0 if parent is None else parent.depth + 1

    def items(self, owners: Value) -> Lanes:
        """The lanes of items that belong to these lanes of ours, in rising order."""
        return Lanes(lambda: owners, self)

    def repeated(self, lengths: Value) -> Lanes:
        """The lanes of lists of these lengths."""
        lanes = self.items(lists.owners_of(self.filled(lengths)))
        if lengths.const is not None and lengths.rank == 0:
            lanes.fixed_length = int(lengths.const)
        return lanes

    @property
    def owners(self) -> Value:
        return self.example()

    @property
    def count(self) -> Value:
        """The number of lanes, as a scalar of the graph."""
        x = self.example()
        return x.op.size(x, 0)

    @property
    def lengths(self) -> Value:
        """For each of the parent's lanes, the number of its items."""
        return self.totals(self.owners.op.constant(1, np.int64))

    @property
    def starts(self) -> Value:
        """For each of the parent's lanes, the lane of its first item."""
        return lists.starts_of(self.lengths)

    @property
    def ranks(self) -> Value:
        """Each item's place in its list."""
        return lists.ranks_of(self.owners, self.lengths)

    def totals(self, amounts: Value) -> Value:
        """For each of the parent's lanes, the sum over its items."""
        assert self.parent is not None
        return self.parent.sized(lists.totals(amounts, self.owners, self.parent.count))

    def sized(self, x: Value) -> Value:
        """Notes that a tensor has one entry for each lane."""
        if self.parent is None and x.dims[0] is None:
            return x.refine(("N", *x.dims[1:]))
        return x

    def filled(self, x: Value) -> Value:
        """A value that all lanes share, repeated for each. Any other passes."""
        if not is_shared(x):
            return x
        return self.sized(x.op.Expand(x, x.op.vector(self.count, [1] * (x.rank - 1))))

    def sees(self, other: Lanes) -> bool:
        """Whether the other lanes are these, or lie round them."""
        return other is self or (self.parent is not None and self.parent.sees(other))

    def brought(self, x: Value, source: Lanes) -> Value:
        """A tensor of outer lanes, with an entry for each of ours."""
        if source is self or is_shared(x):
            return x
        if self.parent is None:
            raise UnsupportedError("it uses an item of a list outside the loop over that list")
        return x.op.Gather(self.parent.brought(x, source), self.owners, axis=0)


def is_shared(x: Value) -> bool:
    """Whether it is the same for all lanes, as a constant or the clock is."""
    return x.rank == 0 or x.dims[0] == 1


def innermost(lanes: Iterable[Lanes]) -> Lanes:
    """The lanes in which values of all these can meet."""
    return functools.reduce(lambda a, b: b if b.depth > a.depth else a, lanes)
