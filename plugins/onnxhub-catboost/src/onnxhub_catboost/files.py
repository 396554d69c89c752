"""A saved model, and CatBoost's own answers for it where CatBoost is installed."""

from __future__ import annotations

import codecs
import dataclasses
import tempfile
from pathlib import Path
from typing import Any

from onnxhub import OnnxHubError, UnsupportedError
from onnxhub.ir import Answers, Array, Builder, Table, TableType, TensorType
from onnxhub.ml import BoosterLibrary, CheckedBooster, Layout, is_rejection, parse_estimator
from onnxhub.plugins import Pickled, Reference, Scope, read_description
from onnxhub.verify import source_model
from onnxhub_catboost.cbm_format import MAGIC, read_cbm
from onnxhub_catboost.converters import CLASS_NAMES, CLASSIFIER, REGRESSOR, answer_types, answers
from onnxhub_catboost.json_format import read_document
from onnxhub_catboost.model import Model
from onnxhub_catboost.plugin import registry
from onnxhub_catboost.standalone import open_model

_TRIAL = """
del sys.modules["pandas"]  # CatBoost cannot do without it
import catboost, pathlib, tempfile
with tempfile.TemporaryDirectory() as folder:
    path = pathlib.Path(folder, "model")
    path.write_bytes(content)
    model = catboost.CatBoost().load_model(str(path), "cbm" if content.startswith(b"CBM1") else "json")
model.predict([[0] * len(model.feature_names_)])
"""
CATBOOST = BoosterLibrary("CatBoost", "catboost", trial=_TRIAL)


def read_model(content: bytes, title: object) -> Model:
    with CATBOOST.reading(title):
        model = read_cbm(content, title) if content.startswith(MAGIC) else read_document(content)
        model.check()
    return model


class StoredModel(CheckedBooster):
    """The bytes of a file or a pickle, as an estimator of one of CatBoost's classes."""

    def __init__(self, content: bytes, class_name: str) -> None:
        self.content = content
        self.class_name = class_name

    def why_not_loadable(self) -> str:
        if absent := CATBOOST.why_absent():
            return absent
        if not CATBOOST.can_load(self.content):
            return "the installed CatBoost cannot load it"
        return ""

    def load(self) -> Any:
        # CatBoost reads JSON only from a file.
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model")
            path.write_bytes(self.content)
            return open_model(path, self.class_name)


@dataclasses.dataclass
class SavedModel:
    """A model that our own reader has checked. It has the methods of the estimator that it was saved from."""

    model: Model
    stored: StoredModel

    @property
    def n_features_in_(self) -> int:
        return len(self.model.names)

    def predict(self, data: Any) -> Any:
        return self.stored.predict(data)

    def calc_leaf_indexes(self, data: Any) -> Any:
        return self.stored.calc_leaf_indexes(data)


class SavedClassifier(SavedModel):
    @property
    def classes_(self) -> Array:
        return self.model.objective.labels(self.model.outputs)

    def predict_proba(self, data: Any) -> Any:
        return self.stored.predict_proba(data)


def _saved(model: Model, content: bytes, class_name: str) -> SavedModel:
    if class_name == CLASSIFIER:
        return SavedClassifier(model, StoredModel(content, class_name))
    if model.objective.lacked_its_link:
        class_name = "CatBoost"  # which still predicts the raw score
    return SavedModel(model, StoredModel(content, class_name))


def read_file(path: Path) -> SavedModel:
    """A file does not name its class, so its loss decides."""
    content = read_description(path).removeprefix(codecs.BOM_UTF8)
    model = read_model(content, path)
    if model.objective.classifies:
        return _saved(model, content, CLASSIFIER)
    return _saved(model, content, REGRESSOR)


def check_pickled(pickled: Pickled) -> None:
    """Reads each model of a pickle before CatBoost's native code does. One that stands alone needs no CatBoost."""
    for record in pickled.records("catboost"):
        if record.kind == "name" or record.name not in CLASS_NAMES:
            continue
        with CATBOOST.reading(pickled.path):
            content = record.state.get("__model")
        if content is None:
            continue  # not fitted, like the template that an ensemble keeps
        model = read_model(content, pickled.path)
        if record is pickled.root:
            record.replace(_saved(model, content, record.name))
        elif record.name == REGRESSOR and model.objective.lacked_its_link:
            raise UnsupportedError(
                f"{pickled.path} holds a {model.objective.loss} model of a CatBoost before 0.23, which predicted the "
                "raw score, and the installed one would give its exponential: fit it again, or save it alone"
            )
        elif not CATBOOST.why_absent() and not CATBOOST.can_load(content):
            raise OnnxHubError(
                f"the installed CatBoost cannot load the model in {pickled.path}: install the release that saved it"
            )


def layout_of(model: Model) -> Layout:
    """A model that was fitted on an array has no names, or has its columns' numbers for names."""
    names = model.names
    if not any(names) or names == [str(column) for column in range(len(names))]:
        return Layout((), len(names))
    return Layout(names)


@registry.front_end(SavedModel)
def saved(scope: Scope, source: SavedModel) -> Reference:
    runnable = source_model(scope, open_model)
    layout = layout_of(source.model)
    if source.model.objective.lacked_its_link:
        scope.notices.append("it gives the raw score and not its exponential, as CatBoost did before 0.23")
    return parse_estimator(
        scope,
        source,
        framework="CatBoost",
        layout=layout,
        runnable=runnable,
        lack=lambda: source.stored.obstacle,
        is_guard=is_rejection,
    )


@registry.shape_calculator(SavedModel, SavedClassifier)
def saved_types(source: SavedModel, x: TensorType | TableType | None) -> dict[str, TensorType]:
    return answer_types(source.model, source.stored.class_name, x)


@registry.converter(SavedModel, SavedClassifier, takes="tables")
def saved_model(op: Builder, source: SavedModel, x: Table) -> Answers:
    return answers(op, source.model, source.stored.class_name, x)
