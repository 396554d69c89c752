"""The entry point. Every onnxhub command imports it, so it imports no framework."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from onnxhub.plugins import Options, Registry

if TYPE_CHECKING:
    from onnxhub.plugins import Pickled

registry = Registry(
    "catboost",
    api=1,
    lazy={"catboost": "onnxhub_catboost.estimators", "onnxhub_catboost": "onnxhub_catboost.files"},
    lazy_rules={"catboost": "onnxhub_catboost.rules"},
)

_HEAD = re.compile(rb'CBM1|(\xef\xbb\xbf)?\s*\{\s*"(ctr_data|features_info|oblivious_trees|scale_and_bias)"')


@registry.loader
def load(path: Path, options: Options) -> object | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        if not _HEAD.match(file.read(512)):
            return None
    from onnxhub_catboost.files import read_file

    return read_file(path)


@registry.upgrade
def upgrade(pickled: "Pickled") -> None:
    if pickled.records("catboost"):
        from onnxhub_catboost.files import check_pickled

        check_pickled(pickled)
