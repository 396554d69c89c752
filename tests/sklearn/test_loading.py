import pickle
import sys
from pathlib import Path

import cloudpickle
import dill
import joblib
import numpy as np
import pytest
import scipy.stats
import sklearn.base
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import RandomizedSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, SplineTransformer, StandardScaler
from sklearn.svm import SVC

import onnxhub
from onnxhub.loading.models import load
from onnxhub.options import Options
from onnxhub.testing import assert_same_answers
from tests.mutations import assert_survives_mutation
from tests.sklearn.data import FRAME, fitted
from tests.sklearn.test_contract import TEXTBOOK

SAVERS = {
    "pickle": lambda model, path: path.write_bytes(pickle.dumps(model)),
    "joblib": lambda model, path: joblib.dump(model, path, compress=3),
    "skops": skops.io.dump,
    "cloudpickle": lambda model, path: path.write_bytes(cloudpickle.dumps(model)),
    "dill": lambda model, path: path.write_bytes(dill.dumps(model)),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.bin"


@pytest.mark.parametrize("form", SAVERS)
@pytest.mark.parametrize(
    "case",
    [
        (TEXTBOOK, "income gaps town_gaps", "three"),
        ("HistGradientBoostingClassifier(max_iter=2, categorical_features='from_dtype')", "gaps kind", "two"),
        ("CalibratedClassifierCV(KNeighborsClassifier(), method='isotonic')", "numbers", "two"),
        ("pipe(TfidfVectorizer(), GridSearchCV(SVC(), {'C': [1, 2]}, cv=2))", "texts", "two"),
        (
            "pipe(FunctionTransformer(np.log1p), IterativeImputer(), GradientBoostingRegressor(n_estimators=2))",
            "positive",
            "amount",
        ),
    ],
    ids=lambda case: case[0][:20],
)
def test_a_saved_model_needs_no_flag(path, form, case):
    model, _ = fitted(*case)
    SAVERS[form](model, path)
    assert_same_answers(path)


def test_a_search_with_distributions_scorers_and_a_cache_needs_no_flag(path, tmp_path):
    steps = make_pipeline(StandardScaler(), SVC(), memory=joblib.Memory(tmp_path / "cache", verbose=0))
    space = {
        "svc__C": scipy.stats.loguniform(1, 9),
        "svc__degree": scipy.stats.randint(1, 3),
        "svc__max_iter": range(99, 101),
    }
    scoring = {"f1": make_scorer(f1_score), "auc": "roc_auc"}
    joblib.dump(
        fitted(RandomizedSearchCV(steps, space, n_iter=2, scoring=scoring, refit="f1", cv=StratifiedKFold(2)))[0], path
    )
    assert_same_answers(path)


@pytest.fixture
def older(monkeypatch):
    def pickled(model, release="1.4.1"):
        with monkeypatch.context() as patch:
            patch.setattr(sklearn.base, "__version__", release)
            return pickle.dumps(model, 2)

    return pickled


def test_another_release_gets_a_notice(path, older):
    path.write_bytes(older(fitted("Ridge()")[0]))
    assert f"scikit-learn 1.4.1, and this is {sklearn.__version__}" in " ".join(onnxhub.convert(path).report.notices)


@pytest.mark.parametrize(
    ("old", "new"),
    [(b"missing_go_to_left", b"missing_go_to_west"), (b"_tree\nTree", b"_tree\nBush"), (b"n_outputs_", b"n_answers_")],
    ids=["unreadable state", "unknown class", "lacks an attribute"],
)
def test_another_release_that_cannot_be_used_names_both_and_the_way_out(path, older, old, new):
    path.write_bytes(older(fitted("DecisionTreeClassifier()")[0]).replace(old, new))
    with pytest.raises(
        onnxhub.OnnxHubError, match=rf"(?s)1.4.1, and this is {sklearn.__version__}.*scikit-learn==1.4.1"
    ):
        onnxhub.convert(path)


def test_a_newer_release_is_refused_only_where_it_differs(path, monkeypatch):
    model, _ = fitted("Ridge()")
    monkeypatch.setattr(sklearn.base, "__version__", f"{sklearn.__version__.rpartition('.')[0]}.99")
    same = pickle.dumps(model)
    model.shrinkage = 0.5
    different = pickle.dumps(model)
    monkeypatch.undo()
    path.write_bytes(same)
    assert_same_answers(path)
    path.write_bytes(different)
    with pytest.raises(onnxhub.OnnxHubError, match=r"(?s)does not know its shrinkage.*venv source-env.*\.99"):
        onnxhub.convert(path)


def test_an_attribute_that_the_user_added_gets_a_notice(path, older):
    model, _ = fitted("Ridge()")
    model.feature_list = ["a"]
    path.write_bytes(older(model, "1.3.2"))
    assert "Ridge.feature_list is no attribute" in " ".join(onnxhub.convert(path).report.notices)


@pytest.mark.parametrize("pickler", [cloudpickle, dill], ids=["cloudpickle", "dill"])
def test_a_lambda_needs_trust(path, pickler):
    model, _ = fitted(make_pipeline(FunctionTransformer(lambda x: x * 2 + x[:, :1]), SVC()))
    path.write_bytes(pickler.dumps(model))
    with pytest.raises(onnxhub.OnnxHubError, match=r"holds Python code.*--trust-all"):
        onnxhub.convert(path)
    assert_same_answers(path, np.ones((3, 5)), trust_all=True)


@pytest.mark.parametrize(
    "file", sorted(Path(__file__).with_name("releases").glob("lambdas/*.pkl")), ids=lambda p: p.stem
)
def test_code_from_another_python_is_named_as_such(file):
    if f"{sys.version_info.major}.{sys.version_info.minor}" in file.stem:
        assert load(file, Options(trust_all=True), [])[0](np.array([-3])) == 2
        return
    with pytest.raises(onnxhub.OnnxHubError, match=r"holds code that .*Python.* pickled"):
        onnxhub.convert(file, trust_all=True)


def test_a_wrapper_cannot_be_made_to_fit_its_estimator(path, tmp_path):
    model, _ = fitted("StackingClassifier([('a', pipe(StandardScaler(), GaussianNB()))], cv=2)")
    model.estimators_[0].memory = str(tmp_path / "cache")
    model.stack_method_ = ["fit"]
    path.write_bytes(pickle.dumps(model))
    with pytest.raises(onnxhub.OnnxHubError, match="call the method 'fit'"):
        onnxhub.convert(path)
    assert not (tmp_path / "cache").exists()


def test_a_scorer_is_never_restored_or_called(path):
    model, _ = fitted(FunctionTransformer())
    model.func = make_scorer(f1_score)
    path.write_bytes(pickle.dumps(model))
    assert not callable(load(path, Options(), [])[0].func)


@pytest.mark.parametrize(
    "source", ["pipe(StandardScaler(), RandomForestClassifier(2, max_depth=2))", "pipe(PCA(2), GaussianNB())"]
)
def test_a_damaged_model_is_converted_or_refused(path, source):
    path.write_bytes(pickle.dumps(fitted(source)[0]))
    assert_survives_mutation(path, 150, lambda: onnxhub.convert(path), alphabet=range(256))


def test_a_sampler_that_imbalanced_learn_has_moved_is_found(path):
    pipeline, sampling = pytest.importorskip("imblearn.pipeline"), pytest.importorskip("imblearn.over_sampling")
    model, _ = fitted(pipeline.make_pipeline(sampling.SMOTE(), SVC()))
    path.write_bytes(pickle.dumps(model, 2).replace(b"_smote.base\n", b"_smote\n"))
    assert_same_answers(path)


def test_columns_picked_by_a_mask_leave_unread_strings_out():
    rows = FRAME[["age", "town"]]
    model = make_column_transformer((StandardScaler(), [True, False])).fit(rows)
    assert [port.name for port in assert_same_answers(model, rows).report.inputs] == ["age"]


def test_a_model_that_recorded_no_names_takes_a_frame_by_position():
    rows = FRAME[["town", "age"]]
    model = OneHotEncoder().fit(rows.to_numpy(object))
    assert_same_answers(model, rows)


def test_splines_of_a_constant_column_load(tmp_path):
    rows = np.c_[np.arange(9.0), np.ones(9)]
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(SplineTransformer().fit(rows)))
    assert onnxhub.convert(tmp_path / "model.pkl", rows).report.verification.status == "same"


def test_a_range_that_dill_saved_needs_no_flag(tmp_path):
    model = RandomizedSearchCV(SVC(), {"degree": range(5, 0, -2)}, n_iter=2, cv=2)
    (tmp_path / "model.pkl").write_bytes(dill.dumps(fitted(model)[0]))
    assert_same_answers(tmp_path / "model.pkl")


def test_a_skops_file_past_the_depth_limit_is_refused(tmp_path):
    model, _ = fitted(SVC())
    model.note = []
    for _ in range(120):
        model.note = [model.note]
    skops.io.dump(model, tmp_path / "model.skops")
    with pytest.raises(onnxhub.OnnxHubError, match="over 100 deep"):
        onnxhub.convert(tmp_path / "model.skops")
