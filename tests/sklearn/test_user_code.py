import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.utils.validation import check_array, check_is_fitted

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.sklearn.data import NAMES, fitted


class Step(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.fitted_ = True
        return self


class Cap(Step):
    def fit(self, X, y=None):
        self.top_ = np.quantile(X, 0.9, axis=0)
        return self

    def transform(self, X):
        check_is_fitted(self)
        self.calls_ = 1
        return self._capped(check_array(X))

    def _capped(self, X):
        return np.minimum(np.asarray(X), self.top_)


class Pick(Step):
    def __init__(self, key):
        self.key = key

    def transform(self, X):
        return X[self.key]


class Frequencies(Step):
    def fit(self, X, y=None):
        self.shares_ = {name: X[name].value_counts(normalize=True) for name in X}
        return self

    def transform(self, X):
        X = X.copy()
        for name, shares in self.shares_.items():
            X[name] = X[name].map(shares).fillna(0)
        return X


class Holder(Step):
    def fit(self, X, y=None):
        self.scaler_ = StandardScaler().fit(X[["age"]])
        self.encoders_ = {"town": OrdinalEncoder().fit(X[["town"]])}
        return self

    def transform(self, X):
        out = pd.DataFrame(self.scaler_.transform(X[["age"]]), columns=["age"], index=X.index)
        for name, encoder in self.encoders_.items():
            out[name] = encoder.transform(X[[name]])
        return out


class Doubler(StandardScaler):
    def transform(self, X):
        return super().transform(X) * 2


class Renamed(StandardScaler):
    pass


class Rule(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_, self.n_features_in_ = np.unique(y), X.shape[1]
        self.inner_ = LogisticRegression().fit(X, y)
        return self

    def predict_proba(self, X):
        return self.inner_.predict_proba(np.abs(X))

    def predict(self, X):
        return self.classes_.take(np.argmax(self.predict_proba(X), axis=1))


class Indexed(Rule):
    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def scaled(X, by):
    return X * by


def features(frame):
    return frame.assign(ratio=frame["income"] / (frame["age"] + 1), hour=frame["when"].dt.hour).drop(columns="when")


@pytest.mark.parametrize(
    ("model", "inputs", "target"),
    [
        (make_pipeline(Cap(), Ridge()), "age income", "amount"),
        (make_pipeline(Frequencies(), Ridge()), "new_town age", "amount"),
        (make_pipeline(Holder(), Ridge()), "town age note", "amount"),
        (
            FeatureUnion([("a", make_pipeline(Pick("note"), NAMES["CountVectorizer"]())), ("b", Pick(["age"]))]),
            "note age when",
            "none",
        ),
        (Doubler(), "numbers", "none"),
        (Renamed(), "numbers", "none"),
        (Rule(), "numbers", "three"),
        (Indexed(), "numbers", "three"),
        (NAMES["BaggingClassifier"](Rule(), 2), "numbers", "two"),
        (FunctionTransformer(scaled, kw_args={"by": 3}, validate=True), "age flag", "none"),
        (
            make_pipeline(FunctionTransformer(lambda X: X.toarray(), accept_sparse=True), NAMES["GaussianNB"]()),
            "sparse",
            "two",
        ),
        (
            make_pipeline(FunctionTransformer(np.log1p, feature_names_out="one-to-one"), StandardScaler()).set_output(
                transform="pandas"
            ),
            "age income",
            "none",
        ),
        (
            make_pipeline(
                FunctionTransformer(features),
                make_column_transformer(
                    (OneHotEncoder(handle_unknown="ignore"), ["town", "hour"]), remainder=StandardScaler()
                ),
                Ridge(),
            ),
            "age income when town",
            "amount",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "".join(repr(value).split())[:40],
)
def test_users_code_matches_itself(model, inputs, target):
    assert_same_answers(*fitted(model, inputs, target))


def test_no_sample_is_needed_where_the_code_shows_its_columns_types():
    model = make_pipeline(
        FunctionTransformer(features), make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    )
    assert_same_answers(fitted(model, "age income when town")[0])


def test_tracing_leaves_the_model_as_it_is():
    model, x = fitted(Cap())
    with pytest.raises(onnxhub.OnnxHubError, match="opset"):
        onnxhub.convert(model, x, opset=999)
    assert list(vars(model)) == ["top_"]


def test_traced_code_is_verified_even_when_verification_is_off():
    def sly(X):
        return X + (sys._getframe(0).f_code.co_name == "sly")

    with pytest.raises(onnxhub.MismatchError):
        onnxhub.convert(*fitted(FunctionTransformer(sly)), verify=False)


def test_a_refusal_names_the_step_the_file_and_the_line():
    def centred(X):
        return X - X.mean(axis=0)

    line = centred.__code__.co_firstlineno + 1
    with pytest.raises(onnxhub.OnnxHubError, match=f"functiontransformer .*test_user_code.py, line {line}: mean mixes"):
        onnxhub.convert(*fitted(make_pipeline(FunctionTransformer(centred), Ridge())))
