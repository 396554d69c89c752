"""The entry point. Every onnxhub command imports it, so it imports no framework."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from onnxhub.plugins import Options, Registry

if TYPE_CHECKING:
    from onnxhub.plugins import Pickled

registry = Registry(
    "lightgbm", api=1, lazy={"lightgbm": "onnxhub_lightgbm.estimators", "onnxhub_lightgbm": "onnxhub_lightgbm.files"}
)

_START = re.compile(rb'(\xef\xbb\xbf)?(tree\r?\nversion=|\s*\{\s*("name":\s*"tree"|"average_output"))')
"""Of the text format, and of `dump_model`'s JSON with its keys as they come or sorted."""


@registry.loader
def load(path: Path, options: Options) -> object | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        if not _START.match(file.read(64)):
            return None
    from onnxhub_lightgbm.files import read_file

    return read_file(path)


@registry.upgrade
def upgrade(pickled: "Pickled") -> None:
    if pickled.records("lightgbm"):
        from onnxhub_lightgbm import pickles

        pickles.upgrade(pickled)


@registry.vouches
def vouches(module: str, name: str) -> bool:
    return (module, name) == ("lightgbm.basic", "Booster")
