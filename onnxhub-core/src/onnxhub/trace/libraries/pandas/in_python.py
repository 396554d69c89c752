"""Methods of one row's Series, and of fitted tables, written in Python. The interpreter runs these."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

IS_INTERPRETED = True


def _series(fields: dict[Any, Any]) -> Any:
    return sys.modules["pandas"].Series(fields)


def _mapped(row: Any, function: Callable[[Any], Any]) -> Any:
    return _series({label: function(row[label]) for label in row.index})


def _is_missing(value: Any) -> Any:
    return sys.modules["pandas"].isna(value)


def _dropped(row: Any, labels: Any) -> Any:
    gone = labels if isinstance(labels, list) else [labels]
    return row[[label for label in row.index if label not in gone]]


def _extreme_label(pick: Callable[..., Any]) -> Callable[[Any], Any]:
    return lambda row: pick([label for label in row.index if not _is_missing(row[label])], key=lambda label: row[label])


ROW_METHODS: dict[str, Callable[..., Any]] = {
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
    "idxmax": _extreme_label(max),
    "idxmin": _extreme_label(min),
}


def value_or(table: Any, key: Any, default: Any = None) -> Any:
    return table[key] if key in table else default  # noqa: SIM401 - this is get


def only_item(items: Any) -> Any:
    (item,) = items
    return item
