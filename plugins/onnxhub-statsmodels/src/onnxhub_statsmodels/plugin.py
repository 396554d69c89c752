"""The entry point. Every onnxhub command imports it, so it imports no framework."""

from typing import TYPE_CHECKING

from onnxhub.plugins import Registry

if TYPE_CHECKING:
    from onnxhub.plugins import Pickled

registry = Registry(
    "statsmodels",
    api=1,
    lazy=dict.fromkeys(["statsmodels", "onnxhub_statsmodels"], "onnxhub_statsmodels.front_end"),
    lazy_rules=dict.fromkeys(["statsmodels", "onnxhub_statsmodels.saved"], "onnxhub_statsmodels.rules"),
)
registry.admit({"onnxhub_statsmodels.parts": "SavedPart", "onnxhub_statsmodels.saved": "SavedResults"})


@registry.upgrade
def upgrade(pickled: "Pickled") -> None:
    if pickled.records("statsmodels"):
        from onnxhub_statsmodels.pickles import replace_results

        replace_results(pickled)
