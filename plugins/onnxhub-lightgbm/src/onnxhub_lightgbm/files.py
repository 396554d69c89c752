"""A saved model, and LightGBM's own answers for it where LightGBM is installed."""

from __future__ import annotations

import dataclasses
import json
import re
from pathlib import Path
from typing import Any

from onnxhub import UnsupportedError
from onnxhub.ir import Answers, Builder, Table, TableType, TensorType
from onnxhub.ml import CheckedBooster, Layout, check_feature_count, is_rejection, parse_estimator
from onnxhub.plugins import Reference, Scope, read_description
from onnxhub.verify import source_model
from onnxhub_lightgbm.converters import as_predicted, contributions, leaf_numbers, prediction, raw_score, scores_type
from onnxhub_lightgbm.dumps import as_text
from onnxhub_lightgbm.model import LIGHTGBM, Model, read_model
from onnxhub_lightgbm.plugin import registry
from onnxhub_lightgbm.standalone import open_booster


class StoredBooster(CheckedBooster):
    """The Booster of a file or a pickle, which our own reader has checked."""

    def __init__(self, text: str, title: object, best_iteration: int = 0) -> None:
        """A pickle holds every round, and `predict` stops at `best_iteration` if that is positive."""
        self.text = _without_parameters(text)
        self.best_iteration = best_iteration
        self.model = read_model(text, title)
        if not self.model.has_link:
            # Today's LightGBM then answers as the release that saved it did.
            self.text = re.sub(r"\nobjective=.*", "", self.text, count=1)
        if best_iteration > 0:
            self.model = self.model.up_to(best_iteration)

    def feature_name(self) -> list[str]:
        return list(self.model.names)

    def num_feature(self) -> int:
        return len(self.model.names)

    def num_model_per_iteration(self) -> int:
        return self.model.outputs

    def why_not_loadable(self) -> str:
        if absent := LIGHTGBM.why_absent():
            return absent
        return "" if LIGHTGBM.can_load(self.text.encode()) else "the installed LightGBM cannot load it"

    def load(self) -> Any:
        booster = LIGHTGBM.module.Booster(model_str=self.text)
        booster.best_iteration = self.best_iteration
        return booster


def _without_parameters(text: str) -> str:
    """They shaped the training only, and LightGBM prints a warning for each one that it has since dropped."""
    head, _, rest = text.partition("\nparameters:\n")
    return head + rest.rpartition("\nend of parameters\n")[2]


@dataclasses.dataclass
class SavedBooster:
    model: Model
    booster: Any
    """A `StoredBooster`, or a Booster in memory."""

    def lack(self) -> str:
        """Why LightGBM cannot give the answers to compare with, if it cannot."""
        return self.booster.obstacle if isinstance(self.booster, StoredBooster) else ""

    @property
    def n_features_in_(self) -> int:
        return len(self.model.names)

    def predict(self, data: Any, **options: Any) -> Any:
        return self.booster.predict(data, **options)

    def leaves(self, data: Any) -> Any:
        return self.booster.predict(data, pred_leaf=True)


def read_file(path: Path) -> StoredBooster:
    text = read_description(path).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    if text.lstrip().startswith("{"):
        with LIGHTGBM.reading(path):
            text = as_text(_parsed(text, path))
    return StoredBooster(text, path)


def _parsed(text: str, path: Path) -> Any:
    """A dump nests as deep as its trees grow, which may be past core's limit for JSON."""
    try:
        return json.loads(text)
    except RecursionError:
        raise UnsupportedError(f"{path} is nested too deep for JSON: save the model with save_model()") from None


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
    runnable = source_model(scope, open_booster)
    return parse_estimator(
        scope, source, framework="LightGBM", layout=layout, runnable=runnable, lack=source.lack, is_guard=is_rejection
    )


@registry.front_end(StoredBooster)
def stored(scope: Scope, source: StoredBooster) -> Reference:
    return saved(scope, SavedBooster(source.model, source))


@registry.shape_calculator(SavedBooster)
def saved_shapes(source: SavedBooster, x: TensorType | TableType | None) -> TensorType:
    check_feature_count(len(source.model.names), x)
    return scores_type(source.model.outputs)


@registry.converter(SavedBooster, takes="tables")
def saved_model(op: Builder, source: SavedBooster, x: Table) -> Answers:
    predicted = as_predicted(op, prediction(op, source.model, raw_score(op, source.model, x)))
    return Answers(
        predict=predicted,
        leaves=lambda: leaf_numbers(op, source.model, x),
        contributions=lambda: contributions(op, source.model, x),
    )
