"""Types flow through the shape calculators, behind a step that cannot be converted."""

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import onnxhub
from onnxhub.api.inspect import inspect_model
from onnxhub.plugins import Options

X = np.random.default_rng(0).normal(size=(30, 3))


class Opaque(StandardScaler):
    def transform(self, X):
        return np.linalg.qr(X)[0]


def test_inspect_shows_types_behind_an_unsupported_step():
    steps = [("odd", Opaque()), ("terms", PolynomialFeatures()), ("few", PCA(2)), ("model", LogisticRegression())]
    found = inspect_model(Pipeline(steps).fit(X, np.array(["no", "yes"] * 15)), None, Options())
    odd, terms, few, model = found.steps
    assert odd.refusal
    assert terms.outputs == ["table(x0, x1, x2, x3, x4, x5, and 4 more)"]
    assert (few.outputs, model.outputs) == (["table(x0, x1)"], ["string[N]"])


def test_a_step_that_gets_another_width_is_refused():
    model = Pipeline([("few", PCA(2).fit(X)), ("model", LogisticRegression().fit(X, X[:, 0] > 0))])
    with pytest.raises(onnxhub.UnsupportedError, match="fitted on 3 columns, and gets 2"):
        onnxhub.convert(model)
