"""A saved model, and LightGBM's own answers for it where LightGBM is installed."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import importlib.util
import re
from pathlib import Path
from typing import Any

from onnxhub.ir import Builder, Table, Value
from onnxhub.ml import Layout, parse_estimator
from onnxhub.plugins import Reference, Scope, install_hint, read_description
from onnxhub.verify import survives
from onnxhub_lightgbm.converters import as_predicted, prediction
from onnxhub_lightgbm.model import Model, read_model
from onnxhub_lightgbm.plugin import registry

# LightGBM aborts on some damaged files. Leaving out scikit-learn and pandas makes its import several times faster.
_TRY = """
import sys
sys.modules.update(sklearn=None, pandas=None)
import lightgbm
lightgbm.Booster(model_str=sys.stdin.buffer.read().decode())
"""


@dataclasses.dataclass
class SavedBooster:
    model: Model
    source: Any
    """The file's text, or a Booster."""

    @functools.cached_property
    def booster(self) -> Any:
        return (
            importlib.import_module("lightgbm").Booster(model_str=self.source)
            if isinstance(self.source, str)
            else self.source
        )

    def lack(self) -> str:
        if not importlib.util.find_spec("lightgbm"):
            return f"LightGBM is not installed: {install_hint('lightgbm[lightgbm]')}"
        loads = not isinstance(self.source, str) or survives(_TRY, self.source.encode())
        return "" if loads else "the installed LightGBM cannot load it"

    def predict(self, data: Any) -> Any:
        return self.booster.predict(data)


def read_file(path: Path) -> SavedBooster:
    text = read_description(path).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    return SavedBooster(read_model(text, path), text)


def layout_of(scope: Scope, names: list[str]) -> Layout:
    """LightGBM makes names up for an array, and puts underscores in a frame's. The sample has the true ones."""
    if names == [f"Column_{index}" for index in range(len(names))]:
        return Layout((), len(names))
    true = {
        re.sub(r"\s", "_", key): key for key in (scope.sample.arrays if scope.sample else ()) if isinstance(key, str)
    }
    return Layout([true.get(name, name) for name in names])


@registry.front_end(SavedBooster)
def saved(scope: Scope, source: SavedBooster) -> Reference:
    layout = layout_of(scope, list(source.model.names))
    return parse_estimator(scope, source, framework="LightGBM", layout=layout, lack=source.lack)


@registry.converter(SavedBooster, takes="tables")
def saved_model(op: Builder, source: SavedBooster, x: Table) -> Value:
    return as_predicted(op, prediction(op, source.model, x))
