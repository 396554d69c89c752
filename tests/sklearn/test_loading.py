import pickle
import random

import joblib
import pytest
import scipy.stats
import sklearn.base
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import RandomizedSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.sklearn.data import fitted
from tests.sklearn.test_contract import TEXTBOOK


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.bin"


@pytest.mark.parametrize("form", ["pickle", "joblib", "skops"])
@pytest.mark.parametrize(
    "case",
    [
        (TEXTBOOK, "income gaps town_gaps", "three"),
        ("HistGradientBoostingClassifier(max_iter=2, categorical_features='from_dtype')", "gaps kind", "two"),
        ("CalibratedClassifierCV(KNeighborsClassifier(), method='isotonic')", "numbers", "two"),
    ],
    ids=lambda case: case[0][:20],
)
def test_a_saved_model_needs_no_flag(path, form, case):
    model, _ = fitted(*case)
    if form == "skops":
        pytest.importorskip("skops.io").dump(model, path)
    else:
        path.write_bytes(pickle.dumps(model)) if form == "pickle" else joblib.dump(model, path, compress=3)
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
    def pickled(model):
        with monkeypatch.context() as patch:
            patch.setattr(sklearn.base, "__version__", "1.4.1")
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


@pytest.mark.parametrize(
    "source", ["pipe(StandardScaler(), RandomForestClassifier(2, max_depth=2))", "pipe(PCA(2), GaussianNB())"]
)
def test_a_damaged_model_is_converted_or_refused(path, source):
    whole, rng, refused = pickle.dumps(fitted(source)[0]), random.Random(0), 0
    for _ in range(150):
        data = bytearray(whole)
        data[rng.randrange(len(data))] = rng.randrange(256)
        path.write_bytes(data)
        try:
            onnxhub.convert(path)
        except onnxhub.OnnxHubError:
            refused += 1
    assert refused
