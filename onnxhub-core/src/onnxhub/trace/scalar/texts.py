"""One row's string, and its lists of words or numbers."""

from __future__ import annotations

import dis
import functools
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from onnxhub.ir import STRING, Value
from onnxhub.ir.columns import LogicalType
from onnxhub.ml import text
from onnxhub.ml.text import Tokens, strings
from onnxhub.trace.numpy.arrays import Array
from onnxhub.trace.paths import each, fail, refuse, state
from onnxhub.trace.scalar.values import Number, Scalar, deepest, scalar_of
from onnxhub.trace.str_methods import STR_METHODS, literal
from onnxhub.trace.symbolic import HELPERS, holds_symbolic


def lists_of(tokens: Tokens, gaps: Value | None = None) -> Array:
    """A column of lists."""
    return Array(strings.row_totals(tokens), LogicalType(items=tokens), gaps)


def tokens_of(lists: Array) -> Tokens:
    assert isinstance(lists.logical.items, Tokens)
    return lists.logical.items


class Text(Scalar):
    real = "builtins.str"
    kinds = "O"
    example = ""

    def __getattr__(self, name: str) -> Any:
        if name in STR_METHODS:
            return functools.partial(self._call, name)
        return super().__getattr__(name)

    def _call(self, name: str, *arguments: Any, **options: Any) -> Any:
        result = STR_METHODS[name](self.values.read(), *arguments, **options)
        return self.derived(lists_of(result) if isinstance(result, Tokens) else result)

    def length(self) -> Any:
        return self.derived(text.lengths(self.values.read()))

    def __bool__(self) -> bool:
        return bool(self != "")

    def __contains__(self, part: str) -> bool:
        return bool(self.derived(text.matches(self.values.read(), f"(?s:.*){literal(part)}(?s:.*)")))

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, slice):
            if self.length() <= (key if key >= 0 else -key - 1):
                fail(IndexError("string index out of range"))
            return self[key:][:1]
        if key.step not in (None, 1):
            refuse("a slice of a string can be traced only without a step")
        bounds = [x.values_on(self.path).read() if isinstance(x, Number) else x for x in (key.start, key.stop)]
        return self.derived(text.substring(self.values.read(), *bounds))

    def __iter__(self) -> Iterator[Any]:
        return Items(lists_of(text.regex_findall(self.values.read(), "(?s:.)")), self.path).turns()

    def index(self, sub: str) -> Any:
        place = self.find(sub)
        if place < 0:
            fail(ValueError("substring not found"))
        return place

    def partition(self, sep: str) -> tuple[Any, str, Any]:
        if sep not in self:
            return self, "", ""
        parts = self.split(sep, 1)
        return parts[0], sep, parts[1]

    def encode(self, encoding: str = "utf-8", errors: str = "strict") -> Any:
        """For `text.encode("ascii", "ignore").decode()`."""
        if (encoding.lower(), errors) != ("ascii", "ignore"):
            refuse('encode can be traced only as encode("ascii", "ignore")')
        return self.derived(text.regex_replace(self.values.read(), r"[^\x00-\x7f]", ""))

    def decode(self, *_: str) -> Text:
        return self

    def as_text(self, spec: str = "") -> Any:
        return super().as_text(spec) if spec else self


class Items(Scalar):
    """A list of strings or numbers, whose length differs from row to row."""

    real = "builtins.list"
    kinds = "L"
    example: object = []

    @property
    def tokens(self) -> Tokens:
        return tokens_of(self.values)

    def length(self) -> Any:
        return self.derived(self.any_value())

    def __bool__(self) -> bool:
        return bool(self.length() > 0)

    def __contains__(self, item: object) -> bool:
        return bool(self.count(item) > 0)

    def count(self, item: object) -> Any:
        return self._totals((Array.whole(self.tokens.values) == item).read())

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice) and key.step is None and not holds_symbolic([key.start, key.stop]):
            return self.derived(lists_of(strings.sliced_tokens(self.tokens, key.start, key.stop)))
        if not isinstance(key, int):
            refuse("a list can be indexed only by a constant, or a slice of constants without a step")
        item, present = strings.token_at(self.tokens, key)
        if not self.derived(present):
            fail(IndexError("list index out of range"))
        return self.derived(item)

    def __iter__(self) -> Iterator[Any]:
        frame = sys._getframe(1)
        code, argument = frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2]
        if dis.opname[code] != "UNPACK_SEQUENCE":
            return self.turns()
        if self.length() != argument:
            fail(ValueError(f"a list does not have {argument} items to unpack"))
        return iter([self[place] for place in range(argument)])

    def turns(self) -> Iterator[Any]:
        """Those of a loop over the list."""
        tokens = self.tokens
        parent = deepest([state().current, self.path])
        if parent.item_loops != self.path.item_loops:
            parent = self.path
        return each(lambda path: scalar_of(Array.whole(tokens.values), path), parent, tokens.rows, tokens.count)

    def distinct(self) -> Any:
        """`set(items)`, in the order in which they first stand."""
        tokens, op = self.tokens, self.values.op
        # One more item keeps the kernel's input from being empty.
        filler = op.constant([""] if tokens.values.dtype == STRING else [0], tokens.values.dtype)
        codes = op.node("Unique", op.Concat(tokens.values, filler, axis=0), outputs=3)[2]
        keys = op.Concat(tokens.rows, [-1], axis=0) * op.size(codes, 0) + codes
        firsts = op.node("Unique", keys, outputs=2, sorted=0)[1][:-1]
        kept = Tokens(op.Gather(tokens.values, firsts), op.Gather(tokens.rows, firsts), tokens.count)
        return self.derived(lists_of(kept))

    def reduced(self, name: str) -> Any:
        """`sum`, `any`, `all`, `max`, `min` or `mean`."""
        values = self.tokens.values
        if values.dtype == STRING or name not in ("sum", "any", "all", "max", "min", "mean"):
            refuse(f"{name} of this list cannot be traced")
        if name == "any":
            return self._totals(values.astype(bool)) > 0
        if name == "all":
            return self._totals(~values.astype(bool)) == 0
        if name == "sum":
            return self._totals(values)
        if name == "mean":
            return np.divide(self._totals(values), self.length())
        if not self:
            fail(ValueError(f"{name}() arg is an empty sequence"))
        first, _ = strings.token_at(self.tokens, 0)
        return self.derived(values.op.ScatterElements(first, self.tokens.rows, values, reduction=name))

    def _totals(self, amounts: Value) -> Any:
        if amounts.dtype == bool:
            amounts = amounts.astype(np.int64)
        return self.derived(strings.row_totals(self.tokens, amounts))


def join(separator: str, parts: Any) -> Any:
    """`separator.join(parts)`."""
    parts = HELPERS["drain"](parts)
    if isinstance(parts, Items):
        return parts.derived(text.join_tokens(parts.tokens, separator))
    parts = list(parts)
    if not holds_symbolic(parts):
        return separator.join(parts)
    return functools.reduce(lambda left, right: left + separator + right, map(HELPERS["gather"], parts))
