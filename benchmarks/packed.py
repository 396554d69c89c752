"""One row of 30 mixed columns, in two packed inputs beside one input for each."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

import onnxhub
from benchmarks.contest import session
from benchmarks.timing import medians
from onnxhub.runtime.onnx_files import OpenFile
from onnxhub.verify import Sample


def one_row(model, rows):
    feeds = Sample(rows[:1]).feeds(OpenFile(model).ports, {item.key: item.value for item in model.metadata_props})
    feeds = {name: np.ascontiguousarray(array) for name, array in feeds.items()}
    opened = session(model.SerializeToString(), 1)
    return lambda: opened.run(None, feeds)


def packed(folder):
    """packed inputs, against our default file"""
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(2000, 20))).add_prefix("x")
    rows = rows.assign(**{f"n{place}": random.integers(0, 9, 2000) for place in range(4)})
    rows = rows.assign(**{f"c{place}": random.choice(list("abcde"), 2000) for place in range(6)})
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    steps = make_column_transformer((numbers, list(rows)[:24]), (OneHotEncoder(), list(rows)[24:]))
    for title, head in [("logistic", LogisticRegression()), ("XGBoost, 100 trees", XGBClassifier())]:
        model = make_pipeline(steps, head).fit(rows, rows.x0 + rows.x1 * rows.x2 > 0)
        files = [onnxhub.convert(model, rows, pack_inputs=is_packed).model for is_packed in (True, False)]
        seconds = medians([one_row(file, rows) for file in files])
        yield f"30 columns, {title}, one row, µs", *(1e6 * s for s in seconds)
