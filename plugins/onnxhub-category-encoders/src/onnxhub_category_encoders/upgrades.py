"""Brings the state of an encoder that release 2.0 or a later one saved into today's form."""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from onnxhub.plugins import Record

CONTRASTS = ("BackwardDifferenceEncoder", "HelmertEncoder", "PolynomialEncoder", "SumEncoder")
WITH_INTERCEPT = "onnxhub_category_encoders.with_intercept"

_RENAMED = {"drop_cols": "invariant_cols", "feature_names": "feature_names_out_"}
_ADDED: dict[str, object] = {
    "combine_min_nan_groups": None,
    "composite_cols": None,
    "feature_dtypes_in_": (),
    "index_start": 1,
    "keep_components": False,
    "min_group_lumping_": {},
    "min_group_name": None,
    "min_group_size": None,
    "use_all_cols": False,
    "use_default_cols": False,
}
"""Attributes that earlier releases did not save, with the values that keep those releases' answers."""
_ADDED_TO_CLASS: dict[str, dict[str, object]] = {
    "CatBoostEncoder": {"a": 1},
    "HashingEncoder": {
        "handle_missing": "does not apply",
        "handle_unknown": "does not apply",
        "max_process": 1,
        "max_sample": 0,
        "process_creation_method": "fork",
    },
    "TargetEncoder": {"hierarchy": None, "cols_hier": []},
}

State = dict[str, Any]


def upgrade_encoder(record: "Record") -> None:
    if inner := record.state.get("base_n_encoder"):  # BinaryEncoder was a wrapper
        record.state = dict(inner.state)
        return
    if "_dim" not in record.state:
        return
    saved = {_RENAMED.get(name, name): value for name, value in record.state.items()}
    state: State = _ADDED | _ADDED_TO_CLASS.get(record.name, {}) | saved
    record.state = state
    if parts := state.get("encoder_list"):  # SummaryEncoder leaves the fitting to these
        state["_dim"] = parts[0].state["_dim"]
    if state["_dim"] is None:  # not fitted
        return
    state.setdefault("n_features_in_", state["_dim"])
    outputs = _labels(state.get("feature_names_out_"))
    added = {*outputs[:1], *state["invariant_cols"]} - {*_labels(state.get("feature_names_in_"))}
    if record.name in CONTRASTS and "intercept" in added:
        record.rename(f"{WITH_INTERCEPT}.{record.name}")
        outputs = [name for name in outputs if name != "intercept"]
    if record.name == "HashingEncoder":
        hashed = [f"col_{index}" for index in range(state["n_components"])]
        outputs = [name for name in outputs if name not in hashed]
    if "feature_names_in_" not in state and (names := _input_names(state, outputs)):
        state["feature_names_in_"] = names


def _input_names(state: State, outputs: list[Hashable]) -> list[Hashable] | None:
    """In the order of the outputs that come from them. A column that gave none, or only hashes, comes last."""
    encoded = list(state["cols"])
    source_of: dict[Hashable, Hashable] = {}
    for column in sorted(encoded, key=lambda name: len(str(name))):  # of two that claim an output, the longer has it
        source_of |= dict.fromkeys(_made_from(state, column, outputs), column)
    names = list(dict.fromkeys([*(source_of.get(name, name) for name in outputs), *encoded]))
    positions: list[Hashable] = list(range(state["_dim"]))
    if encoded and set(names) <= set(positions):  # it was fitted on an array
        return positions
    return names if len(names) == state["_dim"] else None


def _made_from(state: State, column: Hashable, outputs: list[Hashable]) -> list[Hashable]:
    """The outputs that stand in a column's place, under other names."""
    if quantiles := state.get("quantiles"):
        return [f"{column}_{round(quantile * 100)}" for quantile in quantiles]
    mappings = state["mapping"] if isinstance(state.get("mapping"), list) else []
    frame: Any = next((item["mapping"] for item in mappings if item["col"] == column), None)
    if getattr(frame, "name", None) != "DataFrame":
        return []
    manager = frame.state.get("_mgr") or frame.state["_data"]
    axes = manager.args[1] if manager.args else manager.state[0]
    return _labels(axes[0]) or [name for name in outputs if str(name).startswith(f"{column}_")]


def _labels(labels: Any) -> list[Hashable]:
    """Of a list, an array, or an Index that is still a record. Arrow's strings cannot be read yet, and give none."""
    if getattr(labels, "name", None) == "_new_Index":
        labels = labels.args[1].get("data")
    return list(labels) if isinstance(labels, Iterable) else []
