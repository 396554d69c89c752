"""The entry point. It recognises files, and imports the rest only when a model turns up."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from onnxhub import OnnxHubError
from onnxhub.plugins import Option, Options, Registry

if TYPE_CHECKING:
    from onnxhub.plugins import Pickled

registry = Registry(
    "xgboost",
    api=1,
    lazy={
        "xgboost": "onnxhub_xgboost.estimators",
        "onnxhub_xgboost": "onnxhub_xgboost.front_ends",
        "xgboost_booster": "onnxhub_xgboost.embedded",
    },
    lazy_rules={"xgboost": "onnxhub_xgboost.rules"},
    options=[Option("iterations", "XGBoost: the boosting rounds to use: all, best or a count.")],
)

_DOCUMENT = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{.*(?:"learner"\s*:|\x07learner)', re.DOTALL)
_OLD_BINARY = re.compile(rb"(?:binf)?.{136}[\x01-\x20]\0{7}(?:gpu|reg|binary|multi|rank|count|survival):", re.DOTALL)
_DUMP = re.compile(rb'\s*\[\s*\{\s*"nodeid"|booster\[0\]:')
_PICKLED = {
    "xgboost.core": ("Booster",),
    "xgboost.callback": ("EarlyStopping", "EvaluationMonitor", "LearningRateScheduler"),
    "xgboost.compat": ("XGBoostLabelEncoder",),
}


@registry.loader
def load(path: Path, options: Options) -> object | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        head = file.read(512)
    if _DUMP.match(head):
        raise OnnxHubError(
            f"{path} is a dump of XGBoost's trees, which lacks the objective: write the model with save_model"
        )
    if not _OLD_BINARY.match(head) and not _DOCUMENT.match(head):
        return None
    from onnxhub_xgboost.files import read_file

    return read_file(path)


@registry.upgrade
def upgrade(pickled: "Pickled") -> None:
    if pickled.records("xgboost"):
        from onnxhub_xgboost import pickles

        pickles.upgrade(pickled)


@registry.vouches
def vouches(module: str, name: str) -> bool:
    return name in _PICKLED.get(module, ())
