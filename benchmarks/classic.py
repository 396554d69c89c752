"""The scikit-learn and XGBoost contests. The peers are set up as their manuals advise."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from benchmarks.contest import Contest


def numbers(count, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, 20)).astype("float32")
    return x, x[:, 0] * x[:, 1] + np.sin(x[:, 2:8]).sum(axis=1) + random.normal(size=count)


def by_skl2onnx(model, inputs, options=None):
    def convert():
        import skl2onnx
        from skl2onnx.common import data_types

        types = [(name, getattr(data_types, f"{kind}TensorType")([None, width])) for name, kind, width in inputs]
        return skl2onnx.convert_sklearn(
            model, initial_types=types, target_opset={"": 21, "ai.onnx.ml": 3}, options=options
        )

    return convert


def forest(folder):
    """Random forest, 200 trees, 1.7M nodes"""
    model = RandomForestRegressor(200, max_features=4, n_jobs=2, random_state=0).fit(*numbers(6730, 0))
    return Contest(model, by_skl2onnx(model, [("X", "Float", 20)]), numbers(10_000, 1)[0], model.predict)


def xgboost(folder, trees=1000, depth=8):
    """XGBoost, 1,000 trees of depth 8"""
    import xgboost

    model = xgboost.XGBRegressor(n_estimators=trees, max_depth=depth, learning_rate=0.05, n_jobs=2)
    model.fit(*numbers(20_000, 0))

    def peer():
        import onnxmltools
        from onnxmltools.convert.common.data_types import FloatTensorType

        return onnxmltools.convert_xgboost(model, initial_types=[("X", FloatTensorType([None, 20]))], target_opset=15)

    return Contest(model, peer, numbers(10_000, 1)[0], model.predict)


def shallow_xgboost(folder):
    """XGBoost, 300 trees of depth 6"""
    return xgboost(folder, 300, 6)


def one_hot(folder, categories=2000):
    """One-hot of 5 columns × 2,000 categories, then logistic"""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {name: [f"{name}{i % categories}" for i in random.permutation(4 * categories)] for name in "abcde"}
    )
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), list(frame)))
    model = make_pipeline(encoder, LogisticRegression(max_iter=20)).fit(frame, random.integers(0, 2, len(frame)))
    peer = by_skl2onnx(model, [(name, "String", 1) for name in frame], {"zipmap": False})
    return Contest(model, peer, frame[:2000], model.predict_proba)


def tf_idf(folder, terms=50_000):
    """Tf-idf with 50,000 terms, then logistic"""
    random = np.random.default_rng(0)
    words = np.array(["".join(letters) for letters in random.choice(list("abcdefghijklmnopqrstuvwxyz"), (terms, 8))])
    texts = [" ".join(row).capitalize() + "." for row in np.r_[words, random.choice(words, terms)].reshape(-1, 50)]
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(max_iter=20)).fit(
        texts, random.integers(0, 2, len(texts))
    )
    options = {TfidfVectorizer: {"locale": "C.UTF-8"}, LogisticRegression: {"zipmap": False}}
    return Contest(
        model, by_skl2onnx(model, [("X", "String", 1)], options), np.array(texts[-1000:], object), model.predict_proba
    )
