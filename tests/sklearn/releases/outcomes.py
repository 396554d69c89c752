"""Converts the models of one archive, and holds each to the answers of the release that saved it."""

import json
import warnings
import zipfile

import numpy as np

import onnxhub
from tests.sklearn.releases.cases import rows_of


def saved_cases(archive):
    """Each model's member of the archive, and its case with the answers."""
    with zipfile.ZipFile(archive) as opened:
        return [(f"{number}.pkl", case) for number, case in enumerate(json.loads(opened.read("answers.json")))]


def extracted(archive, member, folder):
    with zipfile.ZipFile(archive) as opened:
        return opened.extract(member, folder)


def wrong_methods(path, case, **options):
    """The methods for which the converted file does not give the saved answers."""
    methods = list(case["answers"])
    first = case["answers"][methods[0]]
    rows = rows_of(case["inputs"])[-len(first) :]
    with warnings.catch_warnings(action="ignore"):
        converted = onnxhub.convert(path, rows, outputs=methods, **options)
    outputs = list(onnxhub.run(converted.model, rows).values())
    # Since 1.8, a GaussianNB that a booster has fitted on its float32 copy of the rows computes in float32 too.
    is_float32 = case["inputs"] == "float32" or "init=GaussianNB" in case["source"]
    wrong = []
    for method, answer in case["answers"].items():
        # For several targets, the probabilities are a list with an output for each.
        is_list = method == "predict_proba" and np.ndim(answer[0]) == 2
        for expected in answer if is_list else [answer]:
            if not _same(outputs.pop(0), np.array(expected), is_float32):
                wrong.append(method)
    return wrong


def _same(actual, expected, is_float32):
    actual = np.asarray(actual.toarray() if hasattr(actual, "toarray") else actual)
    if actual.size != expected.size:
        return False
    actual = actual.reshape(expected.shape)
    if expected.dtype.kind in "OU":
        return (actual.astype(str) == expected.astype(str)).all()
    tolerance = 1e-4 if is_float32 or actual.dtype == np.float32 else 1e-6
    return np.allclose(actual.astype(float), expected, rtol=tolerance, atol=tolerance, equal_nan=True)
