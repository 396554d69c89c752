"""Everyday pipelines, one row at a time. They are so quick that the count of ops decides."""

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, preprocessing
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR

import onnxhub
from benchmarks.classic import by_skl2onnx, numbers
from benchmarks.contest import check_answers, one_at_a_time, session
from benchmarks.timing import medians


def pipelines():
    """Yields a title, a fitted model, rows, and the inputs as the peer wants them stated."""
    x, y = numbers(1000, 0)
    x, two, four = x.astype(float), y > 0, np.digitize(y, [-1, 0, 1])
    scaler, logistic = preprocessing.StandardScaler, linear_model.LogisticRegression
    for title, steps, target in [
        ("Ridge", [linear_model.Ridge()], y),
        ("Scaler, logistic", [scaler(), logistic()], two * 1),
        ("Scaler, PCA, logistic of four classes", [scaler(), PCA(8), logistic()], four),
        ("Imputer, scaler, perceptron", [SimpleImputer(), scaler(), MLPClassifier(max_iter=20)], two * 1),
        ("Gaussian naive Bayes", [GaussianNB()], four),
        ("Scaler, SVR", [scaler(), SVR()], y),
        ("Forest of 100 trees, four classes", [ensemble.RandomForestClassifier(max_depth=8)], four),
        ("Gradient boosting", [ensemble.GradientBoostingClassifier()], two * 1),
    ]:
        yield title, make_pipeline(*steps).fit(x, target), x, [("X", "Float", 20)]
    frame = pd.DataFrame({**dict(zip("abc", x.T, strict=False)), "d": four.astype(str), "e": two.astype(str)})
    inputs = [(name, "String" if name in "de" else "Float", 1) for name in frame]
    for title, last in [("logistic", logistic()), ("gradient boosting", ensemble.GradientBoostingClassifier())]:
        columns = make_column_transformer((scaler(), list("abc")), (preprocessing.OneHotEncoder(), list("de")))
        yield (
            f"Scaled and one-hot columns, {title}",
            make_pipeline(columns, last).fit(frame, x[:, 0] > y),
            frame,
            inputs,
        )


def small(folder):
    """Small pipelines, one row at a time"""
    for title, model, rows, inputs in pipelines():
        classifies = hasattr(model, "classes_")
        peer = by_skl2onnx(model, inputs, {"zipmap": False} if classifies else None)()
        files = [made.SerializeToString() for made in (onnxhub.convert(model, verify=False).model, peer)]
        check_answers(files, rows, model.predict_proba(rows) if classifies else model.predict(rows))
        yield f"{title}, ms", *(1000 * s for s in medians([one_at_a_time(session(file, 1), rows) for file in files]))
