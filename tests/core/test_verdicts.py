""" "Same answers" is said only of what was compared, and says what it does not hold for."""

import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import LabelBinarizer, Normalizer, OneHotEncoder, PowerTransformer, SplineTransformer

import onnxhub
from onnxhub.ir import TensorType
from onnxhub.plugins import Reference
from onnxhub.process import stdout_muted
from onnxhub.runtime.session import Session
from onnxhub.testing import assert_same_answers

random = np.random.default_rng(0)
COUNTS = random.poisson([3, 5, 8], (400, 3)).astype(float)
MANY = (COUNTS.sum(axis=1) + random.normal(0, 2, 400) > 16) * 1
SECONDS = 1.7e9 + random.integers(0, 5000, (400, 1))


def test_source_gets_the_sample_as_given():
    words = pd.DataFrame({"word": ["a", "a", "b", np.nan]})
    model = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")).fit(words)
    sample = pd.DataFrame({"word": ["b", "?", np.nan]})
    with pytest.raises(onnxhub.MismatchError, match=r"(?s)1 of 3 rows of the sample.*--missing-string"):
        onnxhub.convert(model, sample, missing_string="?")
    assert_same_answers(model, sample)


def test_rows_that_differ_on_ties_are_counted_in_the_verdict_and_a_notice():
    model = KNeighborsClassifier().fit(COUNTS, MANY)
    result = assert_same_answers(model, COUNTS)
    answers = onnxhub.run(result.model, COUNTS)
    gaps = np.abs(answers["probabilities"] - model.predict_proba(COUNTS)).max(axis=1)
    rows, labels = (gaps > 1e-6).sum(), (answers["label"] != model.predict(COUNTS)).sum()
    amount = f"({labels} labels, and other answers by up to {gaps.max():.2g})"
    assert f"but {rows} of the sample's 400 rows differ {amount}" in result.report.verification.lines()[0]
    assert f"{rows} of 400 rows of the sample differ {amount}" in result.report.notices[-1]


class Noisy:
    def __init__(self, uncompared):
        self.uncompared = uncompared


@pytest.mark.parametrize(
    ("uncompared", "status", "words"),
    [
        (["a", "b"], "not compared", "every output depends on a random op"),
        (["b"], "same", "nothing was compared for b"),
    ],
)
def test_outputs_that_were_left_out_are_named(registry, uncompared, status, words):
    @registry.front_end(Noisy)
    def parse(scope, model):
        x = scope.input("x", TensorType("float32", ("N", 2)))
        scope.output("a", scope.apply(lambda op, x: x + 1, x))
        scope.output("b", scope.apply(lambda op, x: op.RandomUniformLike(x), x))
        return Reference("noise", lambda feeds: {"a": feeds["x"] + 1, "b": feeds["x"]}, uncompared=model.uncompared)

    verification = onnxhub.convert(Noisy(uncompared)).report.verification
    assert verification.status == status
    assert words in verification.lines()[0]


class Ratio(BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X.assign(ratio=X.a / X.b).to_numpy()


def test_a_column_order_that_comes_from_the_sample_is_said():
    pair = pd.DataFrame(COUNTS[:, :2] + 1, columns=["a", "b"])
    model = make_pipeline(Ratio(), LogisticRegression()).fit(pair, MANY)
    assert "their order is the sample's: b, a" in assert_same_answers(model, pair[["b", "a"]]).report.notices[0]


def test_probes_reach_every_leaf_of_a_forest_with_no_sample():
    model = RandomForestClassifier(5, random_state=0).fit(COUNTS + random.random(COUNTS.shape), MANY)
    leaves = assert_same_answers(model).report.verification.leaves
    assert leaves.reached == leaves.leaves == sum(tree.get_n_leaves() for tree in model.estimators_)


@pytest.mark.parametrize(
    ("step", "x"),
    [(Normalizer(), np.c_[SECONDS, COUNTS]), (PowerTransformer(), SECONDS), (SplineTransformer(), SECONDS)],
)
def test_no_row_crosses_a_threshold_behind_a_huge_column(step, x):
    model = make_pipeline(step, HistGradientBoostingRegressor(max_iter=15)).fit(x, random.normal(size=400))
    answers = onnxhub.run(assert_same_answers(model).model, x)
    np.testing.assert_allclose(answers["prediction"], model.predict(x), atol=1e-9)


def test_thresholds_within_rounding_of_each_other_get_a_notice():
    x = np.c_[SECONDS, COUNTS * 30]
    model = make_pipeline(Normalizer(), HistGradientBoostingRegressor(max_iter=15)).fit(x, (COUNTS**2).sum(axis=1))
    assert any("hangs on rounding" in notice for notice in onnxhub.convert(model, verify=False).report.notices)


def test_large_sample_is_run_in_parts(monkeypatch):
    sizes = []
    run = Session.run
    monkeypatch.setattr(Session, "run", lambda self, feeds: sizes.append(len(feeds["X"])) or run(self, feeds))
    points = random.normal(size=(20_000, 2))
    report = assert_same_answers(KNeighborsClassifier().fit(points, points[:, 0] > 0), points[:1000]).report
    assert report.verification.sample_ties.compared == 1000
    assert max(sizes) < 500


def skewed_with_gaps():
    x = np.c_[random.lognormal(8, 3, 400), random.normal(size=(400, 2)).round(2)]
    return np.where(random.random(x.shape) < [0, 0.1, 0.1], np.nan, x)


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (KNNImputer(), skewed_with_gaps()),
        (LabelBinarizer(), np.array(["no", "yes"])),
        (DictVectorizer(), [{1: 2.0, 7: 1.0}, {1: 3.0, 7: 0.0}]),
        *((SplineTransformer(extrapolation=way), np.c_[np.full(400, 0.1), COUNTS]) for way in ("constant", "periodic")),
    ],
    ids=lambda given: type(given).__name__,
)
def test_sound_models_raise_no_alarm(model, data):
    assert_same_answers(model.fit(data))
    assert_same_answers(model, data)


def test_conversions_in_threads_leave_the_warning_filters_alone():
    model = LogisticRegression().fit(COUNTS, MANY)
    onnxhub.convert(model)
    before = list(warnings.filters)
    threads = [threading.Thread(target=lambda: [onnxhub.convert(model) for _ in range(3)]) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert warnings.filters == before


def test_overlapping_conversions_restore_stdout_and_mute_only_themselves(capsys):
    before = sys.stdout
    entered, leave = threading.Semaphore(0), [threading.Event(), threading.Event()]

    def source(turn):
        with stdout_muted():
            print("a progress bar")
            entered.release()
            leave[turn].wait()

    threads = [threading.Thread(target=source, args=[turn]) for turn in range(2)]
    for thread in threads:
        thread.start()
        entered.acquire()
    print("the caller's own line")
    for thread, event in zip(threads, leave, strict=True):
        event.set()
        thread.join()
    assert sys.stdout is before
    assert capsys.readouterr().out == "the caller's own line\n"


def test_functions_converted_in_threads_leave_stdout_alone():
    before, rows = sys.stdout, pd.DataFrame({"x": COUNTS[:, 0]})
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: onnxhub.convert(lambda frame: frame["x"] * 2, rows), range(8)))
    assert sys.stdout is before


class TestRecordedAnswers:
    model = LogisticRegression().fit(COUNTS, np.array(["few", "many"])[MANY])

    def recorded(self):
        shares = self.model.predict_proba(COUNTS).round(3)
        label = self.model.predict(COUNTS)
        return pd.DataFrame({"label": label, "probabilities_few": shares[:, 0], "probabilities_many": shares[:, 1]})

    def test_a_table_as_run_writes_it_is_compared_to_its_own_decimals(self, tmp_path):
        self.recorded().to_csv(tmp_path / "scores.csv", index=False)
        notices = assert_same_answers(self.model, COUNTS, expected=tmp_path / "scores.csv").report.notices
        assert notices == ["the file also gives the recorded label, probabilities on 400 rows"]

    def test_one_changed_answer_is_a_mismatch(self):
        recorded = self.recorded()
        recorded.loc[7, "probabilities_few"] += 0.002
        with pytest.raises(onnxhub.MismatchError, match="1 of 400 rows of the sample; row 7 "):
            onnxhub.convert(self.model, COUNTS, expected=recorded)

    def test_they_give_the_verdict_where_the_source_cannot_run(self, registry):
        @registry.front_end(Noisy)
        def parse(scope, model):
            scope.output("y", scope.apply(lambda op, x: x + 1, scope.input("x", TensorType("float64", ("N", 3)))))
            return Reference("a framework", None, "it is gone", tabular=True)

        report = assert_same_answers(Noisy([]), COUNTS, expected=COUNTS + 1).report
        assert report.verification.lines()[0].startswith("same answers as those recorded on 400 rows")

    @pytest.mark.parametrize(
        ("sample", "expected", "message"),
        [(None, MANY, "give that too"), (COUNTS, MANY[:9], "has 9 rows"), (COUNTS, COUNTS, "fit no output")],
    )
    def test_answers_that_do_not_fit_are_refused(self, sample, expected, message):
        with pytest.raises(onnxhub.OnnxHubError, match=message):
            onnxhub.convert(self.model, sample, expected=expected)
