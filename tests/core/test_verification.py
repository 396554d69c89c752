"""Verification catches converters that are wrong on purpose, and raises no false alarm."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Binarizer, MinMaxScaler, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import onnxhub
from onnxhub.ir import Answers, TensorType
from onnxhub.ml import Tree, best_label, lookup, tree_sum
from onnxhub.plugins import Reference
from onnxhub.testing import assert_same_answers
from onnxhub.verify import differing_rows

random = np.random.default_rng(0)
X = np.c_[random.integers(18, 80, 600), random.lognormal(3, 1, 600).round(2), random.random(600).round(2)]
Y = X[:, 0] / 20 + X[:, 2] + random.normal(size=600)
CITIES = pd.DataFrame({"city": [f"c{i}" for i in range(600)]})


def test_wrong_converter_is_caught_and_its_step_is_named(registry):
    registry.converter(StandardScaler, override=True)(lambda op, model, x: (x - model.mean_) / model.var_)
    model = Pipeline([("first", MinMaxScaler()), ("scale", StandardScaler()), ("model", LogisticRegression())]).fit(
        X, Y > 3
    )
    with pytest.raises(onnxhub.MismatchError, match=r"first step that diverges is scale \(StandardScaler\)") as caught:
        onnxhub.convert(model)
    assert (caught.value.exit_status, caught.value.report.verification.culprit) == (3, "scale")


def test_wrong_side_of_a_threshold_is_caught_behind_a_scaler(registry):
    registry.converter(Binarizer, override=True)(lambda op, model, x: (x >= model.threshold).astype(x.dtype))
    with pytest.raises(onnxhub.MismatchError, match="beside thresholds"):
        onnxhub.convert(make_pipeline(StandardScaler(), Binarizer()).fit(X))


@pytest.mark.parametrize(("fault", "batch"), [({"strict": True}, "beside thresholds"), ({}, "missing values")])
def test_wrong_trees_are_caught(registry, fault, batch):
    @registry.converter(DecisionTreeRegressor, override=True)
    def wrong(op, model, x):
        t = model.tree_
        tree = Tree(
            t.children_left,
            t.children_right,
            t.feature,
            t.threshold,
            t.value[:, 0],
            t.missing_go_to_left if fault else None,
        )
        return tree_sum(op, x, [tree], **fault)[:, 0]

    with pytest.raises(onnxhub.MismatchError, match=batch):
        onnxhub.convert(DecisionTreeRegressor(max_depth=4).fit(X, Y))


@pytest.mark.parametrize(
    ("wrong", "message"), [(599, "city|rows"), (None, "answers for missing values, where the source raises")]
)
def test_one_wrong_category_and_a_missing_guard_are_caught(registry, wrong, message):
    @registry.converter(OrdinalEncoder, override=True, takes="tables")
    def encoder(op, model, x):
        codes = np.where(np.arange(600) == wrong, 0.0, np.arange(600.0))
        return lookup(op, x.column(0, "string"), model.categories_[0], codes)

    with pytest.raises(onnxhub.MismatchError, match=message):
        onnxhub.convert(OrdinalEncoder().fit(CITIES))


class Tied:
    """Its two scores are the same sum, added in two orders."""

    n_features_in_, classes_ = 3, np.array(["a", "b"])

    def decision_function(self, x):
        return np.c_[x[:, 0] + x[:, 1] + x[:, 2], x[:, 2] + x[:, 1] + x[:, 0]]

    def predict(self, x):
        return self.classes_[self.decision_function(x).argmax(axis=1)]


def test_labels_that_hang_on_rounding_are_counted_and_raise_no_alarm(registry):
    @registry.converter(Tied)
    def tied(op, model, x):
        scores = x @ np.ones((3, 2))
        return Answers(predict=best_label(op, scores, model.classes_), decision_function=scores)

    report = assert_same_answers(Tied(), X).report
    assert report.verification.ties > 0
    assert "tied within rounding" in report.summary("")


def test_small_error_in_a_small_column_is_not_hidden_by_a_large_one():
    expected = np.c_[np.full(9, 1e6), np.linspace(0.1, 0.9, 9)]
    assert differing_rows(expected + np.array([0, 1e-4]), expected)[0].all()
    assert not differing_rows(expected * (1 + 1e-12), expected)[0].any()
    assert differing_rows(np.array([np.nan, 1.0]), np.array([np.nan, np.nan]))[0].tolist() == [False, True]


@pytest.mark.parametrize("options", [{"precision": "float32"}, {"target": "rs5"}])
def test_scaler_before_a_forest_moves_no_rounded_row_even_in_float32(options):
    model = make_pipeline(StandardScaler(), RandomForestRegressor(5, random_state=0)).fit(X, Y)
    rows = np.c_[
        random.integers(18, 80, 20_000), random.lognormal(3, 1, 20_000).round(2), random.random(20_000).round(2)
    ]
    result = assert_same_answers(model, rows, **options)
    assert result.report.inputs[0].dtype == "float32"
    assert 0 < result.report.verification.loss[0].largest < 1e-5
    np.testing.assert_allclose(onnxhub.run(result.model, rows)["prediction"], model.predict(rows), atol=1e-5)


def test_faulty_rule_cannot_hide_in_lost_precision(registry):
    registry.lowering("Div", below=12)(lambda op, a, b: a * op.Reciprocal(b) * 1.01)
    with pytest.raises(onnxhub.MismatchError, match="lowering changed the answers"):
        onnxhub.convert(StandardScaler().fit(X), precision="float32", opset=11)


def test_float16_is_measured_and_shown():
    report = assert_same_answers(LogisticRegression().fit(X / 50, Y > 3), precision="float16").report
    assert [port.dtype for port in (*report.inputs, *report.outputs)] == ["float16", "bool", "float16"]
    assert "with less precision, label changes on" in report.summary("")


class Window:
    """Sums each 10 neighbours. Like TensorFlow, it answers a shorter input with an empty tensor."""

    def __init__(self, refusal=None):
        self.refusal = refusal

    def run(self, feeds):
        if self.refusal:
            raise self.refusal
        x = feeds["x"]
        return {"y": sum(x[..., i : max(x.shape[-1] - 9, 0) + i] for i in range(10))}

    def register(self, registry):
        @registry.front_end(Window)
        def parse(scope, model):
            x = scope.input("x", TensorType("float32", ("N", 1, "T")))
            scope.output("y", scope.apply(lambda op, x: op.Conv(x, np.ones((1, 1, 10), "float32")), x))
            return Reference("a framework", model.run)

        return self


def test_probes_that_are_shorter_than_a_window_raise_no_alarm(registry):
    assert assert_same_answers(Window().register(registry)).report.verification.rows


@pytest.mark.parametrize("sample", [None, np.ones((2, 1, 12), "float32")], ids=["no sample", "sample"])
def test_a_source_that_cannot_run_after_all_is_not_compared(registry, sample):
    found = onnxhub.convert(Window(onnxhub.UnsupportedError("too new")).register(registry), sample).report.verification
    assert (found.status, found.reason) == ("not compared", "too new")
