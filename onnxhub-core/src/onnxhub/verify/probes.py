"""Seeded rows made from probe hints. Their number and size are bounded, whatever the model."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from onnxhub.interface import Interface
from onnxhub.ir.types import STRING, Array, Dim, DType, TensorType
from onnxhub.verify.batches import Feeds
from onnxhub.verify.hints import EVERY, InputHints, Role, beside

Style = Literal["any", "positive", "whole", "small"]
STYLES: tuple[Style, ...] = ("any", "positive", "whole", "small")
"""Kinds of numbers, each tamer than the one before."""
Edge = Literal["missing", "empty", "unseen", "infinite", "out of range"]
"""Kinds of values that a source may reject."""
SIZES = ((8, 13), (32, 45), (96, 128), (224, 256))
"""Pairs of sizes for free dims. A network that shrinks its input may refuse the small ones."""

_ROWS = 200
_THRESHOLD_ROWS = 1_000
_CATEGORY_ROWS = 10_000
_NETWORK_ROWS = 4
_PICTURE = (150, 110)
_ITEMS = 1 << 21
_CHANGED_SHARE = 0.3
"""Most cells keep their value where there are many, so that rows stay like real ones."""
_WORDS = ["the", "Cat", "dog", "a", "naïve", "42", "Straße", "good", "don't", "e-mail", "мир"]
_JOINTS = [" "] * 8 + [", ", ". ", "  ", "\t", "! "]
# It sorts last, since some libraries mistake any other unseen category for the next one in order.
_UNSEEN = "~~ never seen"


class Cell(NamedTuple):
    """One column of an input, or `EVERY` one."""

    input: str
    column: int

    def of(self, feeds: Feeds) -> Array:
        """A view, through which the feeds can be changed."""
        array = feeds[self.input]
        if array.ndim == 2 and self.column != EVERY:
            return array[:, self.column]
        return array


@dataclass
class Probes:
    inputs: Mapping[str, TensorType]
    hints: Mapping[str, InputHints]
    tabular: bool
    interface: Interface
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    @property
    def batched(self) -> list[str]:
        """The inputs whose first axis counts rows."""
        return [name for name, given in self.inputs.items() if given.shape and not isinstance(given.shape[0], int)]

    @property
    def shares_a_first_dim(self) -> bool:
        symbols = [(self.inputs[name].shape or ())[0] for name in self.batched]
        return len(set(symbols)) < len(symbols)

    @property
    def has_free_dims(self) -> bool:
        """Whether any axis but a first one is free."""
        return any(not isinstance(dim, int) for dim in self._inner_dims())

    @property
    def inner_symbols(self) -> list[str]:
        """The names of those axes."""
        return list(dict.fromkeys(dim for dim in self._inner_dims() if isinstance(dim, str)))

    def _inner_dims(self) -> list[Dim]:
        return [dim for given in self.inputs.values() for dim in (given.shape or ())[1:]]

    def typical(self, size: int, style: Style, *, spread: bool = False) -> Feeds:
        """Lifelike rows, with this size for each free dim. With `spread`, dims of different names differ in size."""
        sizes: dict[Dim, int] = {}
        if spread:
            sizes = {symbol: size * (1 + index % 2) + index // 2 for index, symbol in enumerate(self.inner_symbols)}
        shapes = {}
        for name, given in self.inputs.items():
            shapes[name] = [dim if isinstance(dim, int) else sizes.get(dim, size) for dim in given.shape or ()]
        row_items = sum(math.prod(shapes[name][1:]) for name in self.batched)
        count = max(2, min(self._count(_ROWS), _ITEMS // max(row_items, 1)))
        for name in self.batched:
            shapes[name][0] = count

        feeds = {}
        for name, given in self.inputs.items():
            feeds[name] = np.empty([count] if given.shape is None else shapes[name], given.dtype)
        for cell in self.cells(feeds):
            view = cell.of(feeds)
            view[...] = self._draw(cell, view.size, style).reshape(view.shape)
        return feeds

    def rows(self, base: Feeds, count: int) -> Feeds:
        """A copy of the feeds with this many rows, repeated if need be, or with fewer if they are large."""
        batched = self.batched
        row_items = sum(base[name][:1].size for name in batched)
        picks = np.arange(max(1, min(count, _ITEMS // max(row_items, 1))))
        feeds = {}
        for name, array in base.items():
            feeds[name] = array[picks % len(array)] if name in batched and len(array) else array.copy()
        return feeds

    def uneven(self, base: Feeds) -> Feeds | None:
        """Each input at another length, as a function of two sets may take them."""
        if self.tabular or len(self.batched) < 2:
            return None
        return base | {name: self.rows(base, 2 + index % 3)[name] for index, name in enumerate(self.batched)}

    def pictures(self, base: Feeds) -> Feeds | None:
        """Rows whose images have shades, flat parts and edges, as photos do and noise does not."""
        names = [name for name, medium in self.interface.media.items() if medium.mode]
        feeds = self.rows(base, _NETWORK_ROWS)
        for name in names:
            count, *channels = len(feeds[name]), *feeds[name].shape[3:]
            rows, columns = (axis.reshape(*axis.shape, *[1] * len(channels)) for axis in np.indices(_PICTURE))
            down, across, start = self.random.uniform(0, 1, (3, count, 1, 1, *channels))
            waves = np.sin(rows * down / 9 + start * 7) + np.cos(columns * across / 9)
            feeds[name] = np.clip(128 + 90 * waves + 80 * (rows > columns), 0, 255).astype(np.uint8)
        return feeds if names else None

    def thresholds(self, base: Feeds) -> Feeds | None:
        """Rows with some values at and beside thresholds."""
        feeds = self.rows(base, self._count(_THRESHOLD_ROWS))
        changed = False
        for cell in self.cells(feeds):
            array = feeds[cell.input]
            if array.dtype.kind not in "iuf" or not (pool := self.pool(cell, "threshold")).size:
                continue
            view = cell.of(feeds)
            chosen = self.random.random(view.shape) < max(_CHANGED_SHARE, 1 / np.atleast_1d(array)[:1].size)
            values = self.random.choice(beside(pool.astype(array.dtype)), view.shape)
            view[...] = np.where(chosen, self.bounded(cell, values), view)
            changed = True
        return feeds if changed else None

    def categories(self, base: Feeds) -> Feeds | None:
        """Rows that hold each known category."""
        pools = {cell: pool for cell in self.cells(base) if (pool := self.pool(cell, "category")).size}
        if not pools:
            return None
        feeds = self.rows(base, min(max(map(len, pools.values())), self._count(_CATEGORY_ROWS)))
        for cell, pool in pools.items():
            view = cell.of(feeds)
            view[...] = np.resize(self.random.permutation(pool), view.shape)
        return feeds

    def edge_values(self, base: Feeds, kind: Edge) -> dict[Cell, object]:
        """A value of this kind for each column that can hold one."""
        values = {cell: self._edge_value(cell, base[cell.input].dtype, kind) for cell in self.cells(base)}
        return {cell: value for cell, value in values.items() if value is not None}

    def _edge_value(self, cell: Cell, dtype: DType, kind: Edge) -> object:
        if dtype == STRING:
            return self._edge_string(cell, kind)
        if dtype.kind not in "if" or kind == "empty":
            return None
        if kind == "unseen":
            known = self.pool(cell, "category")
            return known.max() + 1 if known.size else None
        if kind == "out of range":
            bounds = self._bounds(cell)
            outside = [] if bounds is None else [bounds[0] - 1, bounds[1] + 1]
            return next(filter(np.isfinite, outside), None)
        if dtype.kind != "f":
            return None
        return np.nan if kind == "missing" else self.random.choice([np.inf, -np.inf])

    def feeds_a_network(self, cell: Cell) -> bool:
        """There, the way of a NaN through a maximum or a sort is each runtime's own choice."""
        if self.inputs[cell.input].dtype.kind != "f":
            return False
        return not self.tabular or self._bounds(cell) == (-np.inf, np.inf)

    def _edge_string(self, cell: Cell, kind: Edge) -> str | None:
        spelling = self.interface.spelling(cell.input)
        if kind == "unseen":
            return _UNSEEN
        if kind == "missing":
            return spelling.missing
        if self.hints[cell.input].levels:
            return None  # as an unseen category, it would sort first
        tells_apart = cell.input in self.interface.spellings and spelling.empty != spelling.missing
        return spelling.empty if tells_apart and kind == "empty" else None

    def with_values(self, base: Feeds, values: Mapping[Cell, object]) -> Feeds:
        """Rows that hold these values here and there."""
        feeds = self.rows(base, self._count(_ROWS))
        for cell, value in values.items():
            view = cell.of(feeds)
            chosen = self.random.random(view.shape) < _CHANGED_SHARE
            if not chosen.any():
                chosen = ~chosen
            view[...] = np.where(chosen, np.array(value).astype(view.dtype), view)
        return feeds

    def cells(self, feeds: Feeds) -> list[Cell]:
        """The columns of tables and narrow matrices, and each other input as a whole."""
        cells = []
        for name, array in feeds.items():
            if array.ndim == 2 and (self.tabular or array.shape[1] <= 64):
                cells += [Cell(name, column) for column in range(array.shape[1])]
            else:
                cells.append(Cell(name, 0 if array.ndim == 1 else EVERY))
        return cells

    def pool(self, cell: Cell, role: Role) -> Array:
        """The hinted values of one role that the cell's type can hold."""
        pool = self.hints[cell.input].pool(role, cell.column)
        if self.inputs[cell.input].dtype == STRING:
            spelling = self.interface.spelling(cell.input)
            texts = [text for text in dict.fromkeys(pool) if isinstance(text, str) and text != spelling.missing]
            return np.array([text or spelling.empty for text in texts], object)
        if pool.dtype == object:
            return np.zeros(0)
        if role in ("low", "high"):
            return pool
        return np.unique(pool[np.abs(pool.astype(float)) < 1e30])

    def bounded(self, cell: Cell, values: Array) -> Array:
        """The values, kept inside the range that the model is defined on."""
        bounds = self._bounds(cell)
        return values if bounds is None else np.clip(values, *bounds)

    def _bounds(self, cell: Cell) -> tuple[float, float] | None:
        low = self.pool(cell, "low")
        high = self.pool(cell, "high")
        return (low.max(), high.min()) if low.size and high.size else None

    def _count(self, for_a_table: int) -> int:
        return for_a_table if self.tabular else _NETWORK_ROWS

    def _draw(self, cell: Cell, count: int, style: Style) -> Array:
        dtype = self.inputs[cell.input].dtype
        categories = self.pool(cell, "category")
        words = self.pool(cell, "word")
        if categories.size and not words.size:
            return self.random.choice(categories, count)
        if dtype == STRING:
            return self._texts(words, count)
        if dtype.kind == "b":
            return self.random.random(count) < 0.5
        values = self._numbers(cell, count, style)
        if style != "any" or dtype.kind == "u":
            values = np.abs(values)
        if style == "whole" or dtype.kind in "iu":
            values = np.floor(values)
        return self.bounded(cell, values)

    def _numbers(self, cell: Cell, count: int, style: Style) -> Array:
        is_whole = self.inputs[cell.input].dtype.kind != "f"
        bounds = self._bounds(cell)
        if bounds is not None and np.isfinite(bounds).all() and bounds[0] <= bounds[1]:
            return self.random.uniform(bounds[0], bounds[1] + is_whole, count)
        if style == "small":  # a threshold may be an assert's limit, beyond which half of all rows lie
            return self.random.random(count)
        pool = np.concatenate([self.pool(cell, "threshold"), self.pool(cell, "typical")]).astype(float)
        if _shows_a_range(pool):
            return np.asarray(self.random.choice(pool, count) + self.random.normal(size=count) * pool.std() / 3)
        if is_whole:
            return self.random.integers(style != "any", 5, count).astype(float)
        return self.random.normal(pool.mean() if pool.size else 0, size=count)

    def _texts(self, vocabulary: Array, count: int) -> Array:
        words = np.array([*vocabulary, *_WORDS], object)
        all_joints = np.array(_JOINTS, object)
        texts = []
        for length in self.random.integers(1, 12 if vocabulary.size else 4, count):
            # `choice` would take several times as long.
            joints = all_joints[self.random.integers(len(all_joints), size=length)]
            text = ""
            for word, joint in zip(words[self.random.integers(len(words), size=length)], joints, strict=True):
                text += word.upper() if self.random.random() < 0.1 else word
                text += joint
            texts.append(text.rstrip())
        return np.array(texts, object)


def _shows_a_range(pool: Array) -> bool:
    """One or two thresholds with their neighbours say nothing of how far a column's values spread."""
    if not pool.size:
        return False
    if pool.size < 7:
        return bool(np.ptp(pool) > max(1e-30, 1e-4 * np.abs(pool).max()))
    return bool(np.ptp(pool) > 1e-30)
