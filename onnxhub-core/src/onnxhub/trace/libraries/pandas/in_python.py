"""Methods of one row's Series, and of fitted tables, written in Python. The interpreter runs these."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from onnxhub.errors import UnsupportedError

if TYPE_CHECKING:
    import pandas as pd

IS_INTERPRETED = True


def _series(fields: dict[Hashable, object]) -> object:
    return sys.modules["pandas"].Series(fields)


def _mapped(row: pd.Series, function: Callable[[Any], Any]) -> object:
    return _series({label: function(row[label]) for label in row.index})


def _is_missing(value: object) -> object:
    return sys.modules["pandas"].isna(value)


def _dropped(row: pd.Series, labels: object) -> object:
    gone = labels if isinstance(labels, list) else [labels]
    return row[[label for label in row.index if label not in gone]]


def _extreme_label(pick: Callable[..., object]) -> Callable[[Any], object]:
    return lambda row: pick([label for label in row.index if not _is_missing(row[label])], key=lambda label: row[label])


class _Ranked:
    """A Series of one row's values that has been sorted, so that its labels depend on the data."""

    def __init__(self, pairs: list[tuple[object, Any]]) -> None:
        self._pairs = pairs

    @property
    def index(self) -> Any:
        return np.array([label for label, _ in self._pairs])

    @property
    def values(self) -> Any:
        return np.array([value for _, value in self._pairs])

    iloc = values

    def head(self, n: int = 5) -> _Ranked:
        return _Ranked(self._pairs[:n])

    def tail(self, n: int = 5) -> _Ranked:
        return _Ranked(self._pairs[-n:] if n else [])

    def items(self) -> Any:
        return iter(self._pairs)

    def to_dict(self) -> dict[Hashable, object]:
        return dict(self._pairs)

    def tolist(self) -> Any:
        return self.values.tolist()

    def __getitem__(self, key: object) -> Any:
        if isinstance(key, slice):
            return _Ranked(self._pairs[key])
        return dict(self._pairs)[key]


def _sorted(row: pd.Series, ascending: bool = True) -> _Ranked:
    """Missing values come last."""
    sign = 1 if ascending else -1
    pairs = [(label, row[label]) for label in row.index]
    return _Ranked(sorted(pairs, key=lambda pair: np.inf if _is_missing(pair[1]) else sign * pair[1]))


class _Column:
    """`row.to_frame()`, which code makes only to turn it."""

    def __init__(self, row: pd.Series) -> None:
        self.T = sys.modules["pandas"].DataFrame([row.to_dict()])

    def transpose(self) -> Any:
        return self.T


ROW_METHODS: dict[str, Callable[..., object]] = {
    "get": lambda row, key, default=None: row[key] if key in row else default,  # noqa: SIM401 - this is get
    "items": lambda row: [(label, row[label]) for label in row.keys()],  # noqa: SIM118
    "to_dict": lambda row: {label: row[label] for label in row.keys()},  # noqa: SIM118
    "_asdict": lambda row: {label: getattr(row, label) for label in row.keys()},  # noqa: SIM118
    **dict.fromkeys(("tolist", "to_list"), list),
    **dict.fromkeys(("isna", "isnull"), lambda row: _mapped(row, _is_missing)),
    **dict.fromkeys(("notna", "notnull"), lambda row: _mapped(row, lambda value: not _is_missing(value))),
    **dict.fromkeys(("apply", "map"), _mapped),
    "fillna": lambda row, value: _mapped(row, lambda cell: value if _is_missing(cell) else cell),
    "astype": _mapped,
    "count": lambda row: sum(not _is_missing(value) for value in row),
    "any": lambda row: any(value for value in row if not _is_missing(value)),
    "all": lambda row: all(value for value in row if not _is_missing(value)),
    "drop": _dropped,
    "round": lambda row, decimals=0: _mapped(row, lambda cell: np.round(cell, decimals)),
    "abs": lambda row: _mapped(row, abs),
    "sort_values": _sorted,
    "nlargest": lambda row, n=5: _sorted(row, ascending=False).head(n),
    "nsmallest": lambda row, n=5: _sorted(row).head(n),
    "to_frame": _Column,
    "idxmax": _extreme_label(max),
    "idxmin": _extreme_label(min),
}


def value_or(table: pd.Series, key: Any, default: Any = None) -> object:
    """`get` of a fitted Series."""
    return table[key] if key in table else default  # noqa: SIM401 - this is get


def only_item(items: Iterable[object]) -> object:
    """`item()`, which raises unless there is just one."""
    (item,) = items
    return item


def as_json(frame: pd.DataFrame, *, orient: str) -> str:
    """`DataFrame.to_json`."""
    if orient != "records":
        raise UnsupportedError("to_json can be traced with orient='records'")
    return json.dumps(frame.to_dict("records"))
