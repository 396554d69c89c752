"""Statistics of texts. feature-engine states each as a line of pandas, which the tracer follows."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from feature_engine.text.text_features import TEXT_FEATURES, TextFeatures

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Builder
from onnxhub.ml import fill_missing, lookup
from onnxhub.trace import trace
from onnxhub_feature_engine.frames import Frame, edits

OF_DISTINCT_WORDS = ("unique_word_count", "lexical_diversity")


@edits(TextFeatures)
def text_statistics(op: Builder, model: Any, frame: Frame) -> None:
    if refused := [statistic for statistic in model.features_ if statistic in OF_DISTINCT_WORDS]:
        raise UnsupportedError(f"there is no converter for {' or '.join(refused)}: list the others in `features`")
    for name in model.variables_:
        texts = frame.column(name, STRING)
        if model.missing_values == "raise":
            frame.require_present([name])
        frame[name] = fill_missing(op, texts, "")
        is_empty = lookup(op, frame.column(name), [""]) >= 0
        for statistic in model.features_:
            values = trace(TEXT_FEATURES[statistic], frame.table([name]).replace(flat=True)).matrix(np.float64)
            # The tracer takes an empty text for a missing one.
            of_empty = float(TEXT_FEATURES[statistic](pd.Series([""])).fillna(0)[0])
            frame[f"{name}_{statistic}"] = op.Where(is_empty, of_empty, fill_missing(op, values, 0.0))
    if model.drop_original:
        frame.drop(model.variables_)
