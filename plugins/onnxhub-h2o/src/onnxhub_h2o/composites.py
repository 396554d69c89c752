"""Models that hold other models: stacked ensembles, and XGBoost, whose booster is for onnxhub-xgboost to convert."""

from __future__ import annotations

import functools

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Answers, Builder, Sparse, Table, Value, Variable
from onnxhub.ml import both_classes, fill_missing
from onnxhub.plugins import Scope, install_hint
from onnxhub_h2o.labels import classified, regressed
from onnxhub_h2o.mojo import Mojo
from onnxhub_h2o.plugin import registry
from onnxhub_h2o.rows import features_of, level_offsets, offset_name, offset_of

_SUPERVISED = ("Regression", "Binomial", "Multinomial")
ALGORITHMS = {
    "gbm": (1.4, _SUPERVISED),
    "drf": (1.4, _SUPERVISED),
    "xgboost": (1.1, _SUPERVISED),
    "glm": (1.0, (*_SUPERVISED, "Ordinal")),
    "kmeans": (1.0, ("Clustering",)),
    "isolationforest": (1.4, ("AnomalyDetection",)),
    "extendedisolationforest": (1.0, ("AnomalyDetection",)),
    "stackedensemble": (1.01, _SUPERVISED),
}
"""For each: the newest `mojo_version` that we know, and its categories of model."""
_BOOSTER = "xgboost_booster"
"""The kind that onnxhub-xgboost converts."""
_LEAST_LOGIT = -19.0


def parse_model(scope: Scope, mojo: Mojo, x: Variable, name: str = "") -> Variable:
    """Adds any model, for rows that are coded already."""
    algorithm = mojo.algorithm
    if algorithm not in ALGORITHMS:
        refusal = f"H2O's algorithm {algorithm} has no converter, only {', '.join(ALGORITHMS)}"
    elif not 1 <= mojo.number("mojo_version") <= ALGORITHMS[algorithm][0]:
        refusal = (
            f"its mojo_version is {mojo.text('mojo_version')}, and the plugin knows up to {ALGORITHMS[algorithm][0]}"
        )
    elif mojo.category not in ALGORITHMS[algorithm][1]:
        refusal = f"its category {mojo.category} has no converter"
    elif mojo.get("endianness") not in (None, "LITTLE_ENDIAN"):
        refusal = "it was written on a big-endian machine"
    else:
        return scope.parse(mojo, x, kind=f"h2o.{algorithm}", name=name)
    return scope.refuse(refusal, x, kind=f"h2o.{algorithm}", name=name)


@registry.parser("h2o.stackedensemble")
def parse_stack(scope: Scope, mojo: Mojo, x: Variable) -> Variable:
    """H2O leaves out a base model that the metalearner gives no weight."""
    if mojo.folder:
        raise UnsupportedError("a stacked ensemble within another has no converter")
    metalearner = mojo.submodel(mojo.text("metalearner"))
    count, width = mojo.count("base_models_num"), len(mojo.classes) if len(mojo.classes) > 2 else 1
    if count * width != len(metalearner.features) or metalearner.classes != mojo.classes or any(metalearner.levels):
        raise mojo.damaged("its metalearner does not match its base models")
    keys = {place: key for place in range(count) if (key := mojo.get(f"base_model{place}"))}
    if not keys or len(set(keys.values())) < len(keys):
        raise mojo.damaged("its base models are missing or repeated")
    members = [mojo.submodel(key) for key in keys.values()]
    if any(model.get("offset_column") for model in (mojo, metalearner, *members)):
        raise UnsupportedError("a stacked ensemble with an offset_column has no converter")

    levels = dict(zip(mojo.features, mojo.levels, strict=True))
    results = []
    for key, member in zip(keys.values(), members, strict=True):
        own_levels = zip(member.features, member.levels, strict=True)
        if member.category != mojo.category or member.classes != mojo.classes:
            raise mojo.damaged(f"its base model {key} predicts something else")
        if odd := [name for name, own in own_levels if name not in levels or own != levels[name]]:
            raise UnsupportedError(
                f"its base model {key} has a column {odd[0]!r} that the ensemble lacks or codes otherwise"
            )
        results.append(parse_model(scope, member, x, key))
    level_one = scope.apply(functools.partial(_level_one, mojo, metalearner, list(keys), width), *results)
    return parse_model(scope, metalearner, level_one, "metalearner")


def _level_one(mojo: Mojo, metalearner: Mojo, places: list[int], width: int, op: Builder, *results: Answers) -> Table:
    """The metalearner's rows: each base model's prediction, second probability or probabilities."""
    if mojo.classes:
        parts = [result.value("probabilities")[:, -width:] for result in results]
    else:
        parts = [result.value("prediction")[:, None] for result in results]
    by_place = dict(zip(places, parts, strict=True))
    zeros = op.full([op.size(parts[0], 0), width], 0, np.float64)
    rows = op.Concat(*(by_place.get(place, zeros) for place in range(mojo.count("base_models_num"))), axis=1)

    transform = mojo.get("metalearner_transform") or "NONE"
    if transform not in ("NONE", "Logit"):
        raise UnsupportedError(f"its metalearner_transform {transform} has no converter")
    if transform == "Logit" and mojo.classes:
        rows = op.Where(rows > 1 - 1e-9, 1 - 1e-9, rows)
        logits = op.Log(rows / (1 - rows))
        rows = op.Where(logits < _LEAST_LOGIT, _LEAST_LOGIT, logits)
    return Table([rows.refine(("N", len(metalearner.features)))], names=metalearner.features)


@registry.parser("h2o.xgboost")
def parse_xgboost(scope: Scope, mojo: Mojo, x: Variable) -> Variable:
    if not scope.supports(_BOOSTER):
        raise UnsupportedError(f"it needs the plugin onnxhub-xgboost, 0.1.3 or later: {install_hint('xgboost')}")
    if mojo.number("mojo_version") < 1.1 or not mojo.flag("use_all_factor_levels"):
        raise UnsupportedError("its one-hot columns are of mojo_version 1.00: export it with a later H2O")
    if mojo.flag("has_offset") != bool(offset_name(mojo)):
        raise UnsupportedError("it has an offset, but does not name its offset_column or has over two classes")
    inputs = [scope.apply(functools.partial(_one_hot, mojo), x)]
    if offset_name(mojo):
        inputs.append(scope.apply(lambda op, rows: offset_of(mojo, rows), x))
    missing = 0.0 if mojo.flag("sparse") else None
    answers = scope.parse(mojo.blob("boosterBytes"), *inputs, kind=_BOOSTER, missing=missing)
    return scope.apply(functools.partial(_from_booster, mojo), answers)


def _one_hot(mojo: Mojo, op: Builder, rows: Table) -> Table:
    """The last column of each categorical feature stands for a missing value."""
    x, widths = features_of(mojo, rows), np.diff(level_offsets(mojo)).tolist()
    blocks: list[Value | Sparse] = []
    for place, width in enumerate(widths):
        if not width:
            raise mojo.damaged("its cat_offsets do not match its levels")
        codes = op.Min(fill_missing(op, x.column(place), width - 1.0), width - 1.0)
        blocks.append(Sparse(codes.astype(np.int64), None, width))
    if len(widths) < x.width:
        blocks.append(x.subset(mojo.features[len(widths) :]).matrix(np.float32))
    return Table(blocks)


def _from_booster(mojo: Mojo, op: Builder, answers: Answers) -> Answers:
    prediction, count = answers.value("predict"), len(mojo.classes)
    if prediction.dims[1:] != ((count,) if count > 2 else ()):
        raise mojo.damaged("its booster does not match its classes")
    if count > 2:
        return classified(op, mojo, prediction)
    if count:
        return classified(op, mojo, both_classes(op, prediction))
    return regressed(op, prediction.astype(np.float64)[:, None])
