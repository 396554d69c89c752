"""The entry point. Every onnxhub command imports it, so it imports no framework."""

from typing import TYPE_CHECKING

from onnxhub.plugins import Registry
from onnxhub_category_encoders.upgrades import CONTRASTS, WITH_INTERCEPT, upgrade_encoder

if TYPE_CHECKING:
    from onnxhub.plugins import Pickled

registry = Registry("category-encoders", api=1, lazy={"category_encoders": "onnxhub_category_encoders.converters"})
registry.admit({"category_encoders.glmm": "GLMMEncoder"})
registry.admit({WITH_INTERCEPT: " ".join(CONTRASTS)})


@registry.upgrade
def upgrade(pickled: "Pickled") -> None:
    for record in pickled.records("category_encoders"):
        if isinstance(record.state, dict):
            upgrade_encoder(record)
