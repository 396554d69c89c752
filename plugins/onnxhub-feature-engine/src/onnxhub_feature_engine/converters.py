"""Imports every converter, and refuses by name the transformers that a graph cannot stand for."""

from typing import Any, NoReturn

from feature_engine import imputation, outliers
from feature_engine.timeseries import forecasting

from onnxhub import UnsupportedError
from onnxhub.ir import Variable
from onnxhub.plugins import Scope
from onnxhub_feature_engine import categories, composition, creation, dates, numbers, texts
from onnxhub_feature_engine.plugin import registry

__all__ = ["LIMITS", "REFUSED", "categories", "composition", "creation", "dates", "numbers", "texts"]

_DROPS_ROWS = "it drops rows, and a file answers for every row: take it out of the fitted pipeline"
_READS_OTHER_ROWS = "it reads earlier rows: compute these features before the model"
REFUSED = {
    imputation.DropMissingData: _DROPS_ROWS,
    outliers.OutlierTrimmer: _DROPS_ROWS,
    imputation.RandomSampleImputer: "it draws at random: use another imputer",
    forecasting.ExpandingWindowFeatures: _READS_OTHER_ROWS,
    forecasting.LagFeatures: _READS_OTHER_ROWS,
    forecasting.WindowFeatures: _READS_OTHER_ROWS,
}
LIMITS = {
    "DatetimeFeatures": "not on the index",
    "StringSimilarityEncoder": "columns of strings or integers",
    "MathFeatures": f"`func` among {', '.join(creation.AGGREGATES)}",
}
"""What the support table says beside a class."""


@registry.parser(*REFUSED)
def refuse(scope: Scope, model: Any, x: Variable) -> NoReturn:
    raise UnsupportedError(next(reason for kind, reason in REFUSED.items() if isinstance(model, kind)))
