"""The entry point. Every onnxhub command imports it, so it imports no framework."""

from typing import TYPE_CHECKING, Any

from onnxhub.plugins import Registry

if TYPE_CHECKING:
    from onnxhub.plugins import Pickled

registry = Registry("category-encoders", api=1, lazy={"category_encoders": "onnxhub_category_encoders.converters"})
registry.admit({"category_encoders.glmm": "GLMMEncoder"})

_ADDED_SINCE_2_6: dict[str, object] = {
    "combine_min_nan_groups": None,
    "composite_cols": None,
    "feature_dtypes_in_": (),
    "index_start": 1,
    "keep_components": False,
    "min_group_lumping_": {},
    "min_group_name": None,
    "min_group_size": None,
    "use_all_cols": False,
}
"""Attributes that earlier releases did not save, with the values that keep those releases' answers."""


@registry.upgrade
def upgrade(pickled: "Pickled") -> None:
    for record in pickled.records("category_encoders"):
        if isinstance(record.state, dict) and "_dim" in record.state:
            record.state = _ADDED_SINCE_2_6 | record.state
            if "feature_names_in_" not in record.state and (names := _input_names(record.state)):
                record.state["feature_names_in_"] = names


def _input_names(state: dict[str, Any]) -> list[str] | None:
    """From the outputs, in which an encoded column has its own name, or that name with an ending."""
    outputs: Any = state.get("feature_names_out_")
    encoded = state.get("cols")
    if not hasattr(outputs, "__iter__") or not isinstance(encoded, list):
        return None
    if not all(isinstance(name, str) for name in (*outputs, *encoded)):
        return None
    longest_first = sorted(encoded, key=len, reverse=True)
    sources = [next((name for name in longest_first if f"{own}_".startswith(f"{name}_")), str(own)) for own in outputs]
    names = list(dict.fromkeys(sources))
    return names if len(names) == state["_dim"] and set(encoded) <= set(names) else None
