"""Pickled dicts, tuples and lists of models, and the `FILE:KEY` that names one item."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from onnxhub.errors import OnnxHubError
from onnxhub.ir.answers import MAIN_METHODS
from onnxhub.plugins.claims import front_end

_MOST_SHOWN = 20


def items_of(bundle: object) -> dict[str, object] | None:
    """None if it is no bundle."""
    if isinstance(bundle, Mapping):
        return {str(key): item for key, item in bundle.items()}
    if isinstance(bundle, list | tuple):
        return {str(place): item for place, item in enumerate(bundle)}
    return None


def item_at(bundle: object, key: str, file: str) -> object:
    items = items_of(bundle)
    if items is None:
        raise OnnxHubError(f"{file} holds a {type(bundle).__name__}, which has no items: drop :{key}")
    if key not in items:
        raise OnnxHubError(f"{file} has no item {key!r}. It holds:\n{_listed(items)}")
    return items[key]


def only_model(items: Mapping[str, object], file: str, kind: str) -> str:
    """The key of the bundle's one model. If it has several, the error says what to type."""
    models = [key for key, item in items.items() if _is_model(item)]
    if len(models) == 1:
        return models[0]
    if not models:
        raise OnnxHubError(f"{file} holds a {kind} with no model that an installed plugin converts:\n{_listed(items)}")
    encoders = [key for key in models if _encodes_labels(items[key])]
    predictors = [key for key in models if hasattr(items[key], "predict")]
    steps = [key for key in models if key not in (*encoders, *predictors)] + predictors[:1]
    words = [f"{file}:{key}" for key in steps] + [f"--labels {file}:{key}" for key in encoders[:1]]
    raise OnnxHubError(
        f"{file} holds several models:\n{_listed(items)}\n"
        f"Name those to convert, in order, as in: onnxhub convert {' '.join(words)}"
    )


def _is_model(item: object) -> bool:
    if hasattr(type(item), "iloc"):  # a frame has a transform too
        return False
    return front_end(type(item)) is not None or any(hasattr(item, method) for method in MAIN_METHODS)


def _encodes_labels(item: object) -> bool:
    return hasattr(item, "classes_") and not hasattr(item, "predict")


def _listed(items: Mapping[str, object]) -> str:
    shown = list(items)[:_MOST_SHOWN]
    width = max(map(len, shown), default=0)
    lines = [f"  {key:<{width}}  {type(items[key]).__name__}" for key in shown]
    if len(items) > len(shown):
        lines.append(f"  and {len(items) - len(shown):,} more")
    return "\n".join(lines) or "  nothing"


def title_of(path: Path) -> str:
    if path.name in ("", ".."):
        return path.resolve().name
    return path.name
