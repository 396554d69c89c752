"""The entry point. Every onnxhub command imports it, so it imports no framework."""

from typing import TYPE_CHECKING

from onnxhub.plugins import Registry

if TYPE_CHECKING:
    from onnxhub.plugins import Pickled

registry = Registry("feature-engine", api=1, lazy={"feature_engine": "onnxhub_feature_engine.converters"})

_MAPPING_ENCODERS = ("CountFrequencyEncoder", "MeanEncoder", "OrdinalEncoder", "WoEEncoder")
_CUTTING = ("ArbitraryDiscretiser", "EqualFrequencyDiscretiser", "EqualWidthDiscretiser")


@registry.upgrade
def upgrade(pickled: "Pickled") -> None:
    """Adds the settings that releases from 1.4 on did not save, with the values that keep their answers."""
    for record in pickled.records("feature_engine"):
        state = record.state
        if not isinstance(state, dict):
            continue
        if record.name in _MAPPING_ENCODERS:
            state.setdefault("unseen", state.get("errors", "ignore"))
        if record.name in (*_MAPPING_ENCODERS, "RareLabelEncoder"):
            state.setdefault("missing_values", "raise")
        if record.name in _CUTTING:
            state.setdefault("precision", 3)
