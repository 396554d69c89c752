"""Seeded rows made from the clues in a graph. Their number and size are bounded, whatever the model."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from onnxhub.ir.types import STRING, Array, TensorType
from onnxhub.verify.hints import EVERY, Clues, beside

Feeds = dict[str, Array]
Cell = tuple[str, int]
"""An input's name and one of its columns."""

_ROWS, _EDGE_ROWS, _CATEGORY_ROWS, _ITEMS = 200, 1_000, 10_000, 1 << 21
_WORDS = ["the", "Cat", "dog", "a", "naïve", "42", "Straße", "good", "don't", "e-mail", "мир"]
_JOINTS = [" "] * 8 + [", ", ". ", "  ", "\t", "! "]
# It sorts last, since XGBoost 3.1 and 3.2 mistake any other unseen category for the next one in order.
_UNSEEN = "~~ never seen"
SIZES = ((8, 13), (32, 45), (96, 128), (224, 256))
"""Pairs of sizes for free dims. A network that shrinks its input may refuse the small ones."""
Style = Literal["any", "positive", "whole"]


@dataclass
class Probes:
    inputs: Mapping[str, TensorType]
    clues: Mapping[str, Clues]
    tabular: bool
    missing: str

    def __post_init__(self) -> None:
        self.random = np.random.default_rng(0)

    @property
    def batched(self) -> list[str]:
        """The inputs whose first axis counts rows."""
        return [name for name, given in self.inputs.items() if given.shape and not isinstance(given.shape[0], int)]

    @property
    def has_free_dims(self) -> bool:
        return any(not isinstance(dim, int) for given in self.inputs.values() for dim in (given.shape or ())[1:])

    def typical(self, size: int, style: Style) -> Feeds:
        shapes = {
            name: [dim if isinstance(dim, int) else size for dim in given.shape or ()]
            for name, given in self.inputs.items()
        }
        items = sum(math.prod(shapes[name][1:]) for name in self.batched)
        rows = max(2, min(_ROWS if self.tabular else 4, _ITEMS // max(items, 1)))
        feeds = {}
        for name, given in self.inputs.items():
            shape = (
                [rows, *shapes[name][1:]]
                if name in self.batched
                else shapes[name]
                if given.shape is not None
                else [rows]
            )
            feeds[name] = array = np.empty(shape, given.dtype)
            for column, view in self._columns(array):
                view[...] = self._draw(name, column, view.size, style).reshape(view.shape)
        return feeds

    def rows(self, base: Feeds, count: int, *, bounded: bool = True) -> Feeds:
        """A copy of the feeds with this many rows, repeated if need be."""
        items = sum(base[name][:1].size for name in self.batched)
        picks = np.arange(max(1, min(count, _ITEMS // max(items, 1))) if bounded else count)
        return {name: a[picks % len(a)] if name in self.batched and len(a) else a.copy() for name, a in base.items()}

    def uneven(self, base: Feeds) -> Feeds | None:
        """Inputs that all call their first dim N, each at another length, as a function of two sets may take them."""
        shared = [name for name in self.batched if (self.inputs[name].shape or ())[0] == "N"]
        if self.tabular or len(shared) < 2:
            return None
        return base | {name: self.rows(base, 2 + index % 3)[name] for index, name in enumerate(shared)}

    def edges(self, base: Feeds) -> Feeds | None:
        feeds, changed = self.rows(base, _EDGE_ROWS if self.tabular else 4), False
        for name, array in feeds.items():
            for column, view in self._columns(array):
                if array.dtype.kind in "iuf" and (pool := self._pool(name, "edge", column)).size:
                    near = beside(pool.astype(array.dtype))
                    # Most cells keep their value where there are many, so that rows stay like real ones.
                    chosen = self.random.random(view.shape) < max(0.3, 1 / array[:1].size if array.ndim else 1)
                    view[...] = np.where(
                        chosen, self._bounded(name, column, self.random.choice(near, view.shape)), view
                    )
                    changed = True
        return feeds if changed else None

    def categories(self, base: Feeds) -> Feeds | None:
        pools = {cell: pool for cell in self.cells(base) if (pool := self._pool(cell[0], "category", cell[1])).size}
        if not pools:
            return None
        feeds = self.rows(base, min(max(map(len, pools.values())), _CATEGORY_ROWS if self.tabular else 4))
        for (name, column), pool in pools.items():
            view = self._view(feeds[name], column)
            view[...] = np.resize(self.random.permutation(pool), view.shape)
        return feeds

    def cells(self, base: Feeds) -> list[Cell]:
        return [(name, column) for name, array in base.items() for column, _ in self._columns(array)]

    def oddities(self, base: Feeds, kind: Literal["missing", "unseen"]) -> dict[Cell, object]:
        """The odd value for each column that can hold one."""
        found: dict[Cell, object] = {}
        for name, column in self.cells(base):
            dtype, known = base[name].dtype, self._pool(name, "category", column)
            if dtype == STRING:
                found[name, column] = self.missing if kind == "missing" else _UNSEEN
            elif kind == "missing" and dtype.kind == "f" and self.tabular:
                found[name, column] = np.nan
            elif kind == "unseen" and known.size and dtype.kind in "if":
                found[name, column] = known.max() + 1
        return found

    def with_oddities(self, base: Feeds, odd: Mapping[Cell, object]) -> Feeds:
        feeds = self.rows(base, _ROWS if self.tabular else 4)
        for (name, column), value in odd.items():
            view = self._view(feeds[name], column)
            chosen = self.random.random(view.shape) < 0.3
            view[...] = np.where(chosen if chosen.any() else ~chosen, np.array(value).astype(view.dtype), view)
        return feeds

    def _columns(self, array: Array) -> Iterator[tuple[int, Array]]:
        if array.ndim == 2 and (self.tabular or array.shape[1] <= 64):
            yield from enumerate(array.T)
        else:
            yield (0 if array.ndim == 1 else EVERY), array

    def _view(self, array: Array, column: int) -> Array:
        return array[:, column] if array.ndim == 2 and column != EVERY else array

    def _pool(
        self, name: str, role: Literal["edge", "category", "typical", "word", "low", "high"], column: int
    ) -> Array:
        pool = self.clues[name].pool(role, column)
        if self.inputs[name].dtype == STRING:
            return np.array(
                [text for text in dict.fromkeys(pool) if isinstance(text, str) and text != self.missing], object
            )
        if pool.dtype == object:
            return np.zeros(0)
        return pool if role in ("low", "high") else np.unique(pool[np.abs(pool.astype(float)) < 1e30])

    def _bounded(self, name: str, column: int, values: Array) -> Array:
        low, high = self._pool(name, "low", column), self._pool(name, "high", column)
        return np.clip(values, low.max(), high.min()) if low.size and high.size else values

    def _draw(self, name: str, column: int, count: int, style: Style) -> Array:
        dtype, random = self.inputs[name].dtype, self.random
        if (known := self._pool(name, "category", column)).size and not self._pool(name, "word", column).size:
            return random.choice(known, count)
        if dtype == STRING:
            return self._texts(self._pool(name, "word", column), count)
        if dtype.kind == "b":
            return random.random(count) < 0.5
        low, high = self._pool(name, "low", column), self._pool(name, "high", column)
        pool = np.concatenate([self._pool(name, "edge", column), self._pool(name, "typical", column)]).astype(float)
        if low.size and high.size and np.isfinite(low.max()) and np.isfinite(high.min()) and low.max() <= high.min():
            values = random.uniform(low.max(), high.min() + (dtype.kind != "f"), count)
        elif pool.size and np.ptp(pool) > max(1e-30, 1e-4 * np.abs(pool).max() * (pool.size < 7)):
            values = random.choice(pool, count) + random.normal(size=count) * pool.std() / 3
        elif dtype.kind in "iu":
            values = random.integers(style != "any", 5, count).astype(float)
        else:
            values = random.normal(pool.mean() if pool.size else 0, size=count)
        if style != "any" or dtype.kind == "u":
            values = np.abs(values)
        return self._bounded(name, column, np.floor(values) if style == "whole" or dtype.kind in "iu" else values)

    def _texts(self, vocabulary: Array, count: int) -> Array:
        words = np.array([*vocabulary, *_WORDS], object)
        texts = []
        for length in self.random.integers(1, 12 if vocabulary.size else 4, count):
            joints = self.random.choice(_JOINTS, length)
            chosen = [
                word.upper() if self.random.random() < 0.1 else word for word in self.random.choice(words, length)
            ]
            texts.append("".join(word + joint for word, joint in zip(chosen, joints, strict=True)).rstrip())
        return np.array(texts, object)
