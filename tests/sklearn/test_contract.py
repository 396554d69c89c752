"""The file as its users see it: inputs, outputs, exactness, guards and refusals."""

import joblib
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import onnxhub
from onnxhub.testing import assert_same_answers
from onnxhub_sklearn.estimators import RELEASE
from tests.sklearn.data import FRAME, NAMES, NUMBERS, TARGETS, fitted

TEXTBOOK = """pipe(columns(
    (pipe(SimpleImputer(strategy='median'), StandardScaler()), ['income', 'gaps']),
    (pipe(SimpleImputer(strategy='most_frequent'), OneHotEncoder()), ['town_gaps'])), RandomForestClassifier(20))"""


def run(model, feeds):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)


def described(specs):
    return " ".join(onnx.helper.printable_value_info(spec).replace(" ", "").lstrip("%") for spec in specs)


@pytest.mark.parametrize(
    ("source", "inputs", "target", "takes", "gives"),
    [
        ("LogisticRegression()", "age income", "three", "X[DOUBLE,Nx2]", "label[STRING,N] probabilities[DOUBLE,Nx3]"),
        ("LinearSVC()", "numbers", "yes", "X[DOUBLE,Nx5]", "label[BOOL,N] scores[DOUBLE,N]"),
        ("RandomForestRegressor(2)", "numbers", "amounts", "X[FLOAT,Nx5]", "prediction[DOUBLE,Nx2]"),
        ("KernelDensity()", "numbers", "none", "X[DOUBLE,Nx5]", "scores[DOUBLE,N]"),
        ("pipe(CountVectorizer(), Ridge())", "texts", "amount", "X[STRING,N]", "prediction[DOUBLE,N]"),
        ("FeatureHasher(4, input_type='string')", "tokens", "none", "X[STRING,Nxtokens]", "transformed[DOUBLE,Nx4]"),
        ("DictVectorizer()", "dicts", "none", "age[DOUBLE,Nx1] town[STRING,Nx1]", "transformed[DOUBLE,Nx6]"),
        ("OrdinalEncoder()", "town flag", "none", "town[STRING,Nx1] flag[BOOL,Nx1]", "transformed[DOUBLE,Nx2]"),
        ("columns((Binarizer(), ['age']))", "age when", "none", "age[DOUBLE,Nx1]", "transformed[DOUBLE,Nx1]"),
        ("pipe(FunctionTransformer(np.log), Ridge())", "age income", "amount", "X[DOUBLE,Nx2]", "prediction[DOUBLE,N]"),
    ],
)
def test_names_and_types_come_from_the_model_alone(source, inputs, target, takes, gives):
    graph = assert_same_answers(fitted(source, inputs, target)[0]).model.graph
    assert (described(graph.input), described(graph.output)) == (takes, gives)


def test_the_textbook_pipeline_in_plain_onnxruntime():
    model, x = fitted(TEXTBOOK, "income gaps town_gaps when", "three")
    feeds = {name: x[[name]].to_numpy() for name in ("income", "gaps")}
    feeds["town_gaps"] = x[["town_gaps"]].fillna("").to_numpy(object)
    labels, probabilities = run(onnxhub.convert(model).model, feeds)
    assert labels.tolist() == model.predict(x).tolist()
    np.testing.assert_allclose(probabilities, model.predict_proba(x), rtol=0, atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_scaler_before_a_forest_moves_no_row_of_rounded_data(dtype):
    rng = np.random.default_rng(0)
    x = np.c_[rng.integers(18, 80, 100_000), rng.lognormal(3, 1, 100_000).round(1), rng.random(100_000).round(2)]
    x = x.astype(dtype)
    model = make_pipeline(StandardScaler(), RandomForestRegressor(10, random_state=0)).fit(x[:1000], rng.random(1000))
    (predicted,) = run(onnxhub.convert(model, x[:9], verify=False).model, {"X": x})
    assert (np.abs(predicted - model.predict(x)) > 1e-12).sum() == 0


@pytest.mark.parametrize(
    ("source", "inputs", "bad"),
    [
        ("OneHotEncoder()", "codes", [[0, 9, 0]]),
        ("OrdinalEncoder()", "codes", [[0, 9, 0]]),
        ("CategoricalNB()", "codes", [[0, 4, 0]]),
        ("SplineTransformer(extrapolation='error')", "codes", [[0, 9, 0]]),
        ("MissingIndicator()", "empty", [[0, 0, np.nan, 0, 0]]),
        ("RadiusNeighborsClassifier(30)", "numbers", [[99, 0, 0, 0, 0]]),
    ],
)
def test_the_file_fails_where_the_model_is_told_to(source, inputs, bad):
    model, x = fitted(source, inputs)
    converted = assert_same_answers(model, x).model
    with pytest.raises((ValueError, IndexError)):
        getattr(model, "predict" if hasattr(model, "predict") else "transform")(np.array(bad))
    with pytest.raises(Exception, match="out of data bounds"):
        run(converted, {"X": np.array(bad, x.dtype)})


@pytest.mark.parametrize(
    ("source", "inputs", "message"),
    [
        ("DBSCAN()", "numbers", "cannot answer for new rows"),
        ("pipe(StandardScaler(), SpectralEmbedding())", "numbers", "spectralembedding .*cannot answer for new rows"),
        ("LocalOutlierFactor()", "numbers", "novelty=True"),
        ("DummyClassifier(strategy='uniform')", "numbers", "at random"),
        ("IterativeImputer(sample_posterior=True, max_iter=1)", "gaps", "at random"),
        ("GridSearchCV(Ridge(), {'alpha': [1]}, refit=False)", "numbers", "refit=True"),
        ("SVC(kernel=lambda a, b: a @ b.T)", "numbers", "kernel="),
        ("GaussianProcessRegressor(Matern(nu=1), optimizer=None)", "numbers", "Bessel"),
        ("KernelDensity(rtol=0.1)", "numbers", "atol or rtol"),
        ("KNeighborsClassifier(metric='russellrao')", "numbers", "metric='russellrao'"),
        ("pipe(KNeighborsTransformer(), KNeighborsClassifier(metric='precomputed'))", "numbers", "sparse graph"),
        ("SparseCoder(np.eye(5), transform_algorithm='lars')", "numbers", "transform_algorithm='lars'"),
        ("CountVectorizer(tokenizer=list)", "texts", "tokenizer function"),
        ("CountVectorizer(analyzer=str.split)", "texts", "analyzer function"),
        ("CountVectorizer(token_pattern='a|ab')", "texts", "token pattern"),
    ],
)
def test_what_cannot_be_converted_is_refused_with_its_reason(source, inputs, message):
    with pytest.raises(onnxhub.OnnxHubError, match=message):
        onnxhub.convert(*fitted(source, inputs))


@pytest.mark.parametrize(
    "source",
    [
        "Ridge()",
        "TfidfVectorizer()",
        "DictVectorizer()",
        "pipe(StandardScaler(), SVC())",
        "pipe(columns((OneHotEncoder(), ['a'])), SVC())",
        "GridSearchCV(SVC(), {})",
        "GaussianProcessRegressor()",
    ],
)
def test_an_unfitted_model_is_told_so(source):
    with pytest.raises(onnxhub.OnnxHubError, match="is not fitted"):
        onnxhub.convert(eval(source, NAMES))


def test_a_model_that_tells_empty_from_missing_needs_another_marker():
    x = pd.DataFrame({"s": ["", "a", np.nan]})
    model = OneHotEncoder().fit(x)
    with pytest.raises(onnxhub.OnnxHubError, match="--missing-string"):
        onnxhub.convert(model)
    converted = assert_same_answers(model, x, missing_string="?").model
    assert run(converted, {"s": np.array([[""], ["a"], ["?"]], object)})[0].tolist() == np.eye(3).tolist()


def test_no_term_or_one_hot_matrix_is_built_before_a_linear_model():
    source = "pipe(columns((HashingVectorizer(), 'note'), (OneHotEncoder(), ['town'])), Normalizer(), SGDRegressor())"
    graph = onnx.shape_inference.infer_shapes(onnxhub.convert(*fitted(source, "note town")).model).graph
    weights = {tensor.name for tensor in graph.initializer}
    dims = [
        dim.dim_value
        for info in graph.value_info
        if info.name not in weights
        for dim in info.type.tensor_type.shape.dim
    ]
    assert 0 < max(dims) < 100


def test_empty_text_gives_zeros():
    model, _ = fitted("TfidfVectorizer(sublinear_tf=True)", "texts")
    assert not run(onnxhub.convert(model).model, {"X": np.array(["", " ?"], object)})[0].any()


def test_sparse_weights():
    assert_same_answers(fitted("SGDRegressor()", "numbers", "amount")[0].sparsify(), NUMBERS)
    assert_same_answers(fitted("LogisticRegression()", "numbers", "three")[0].sparsify(), NUMBERS)


@pytest.mark.skipif(RELEASE < (1, 6), reason="FrozenEstimator is new in 1.6")
def test_a_frozen_estimator():
    from sklearn.frozen import FrozenEstimator

    inner, x = fitted(TEXTBOOK, "income gaps town_gaps")
    assert_same_answers(NAMES["CalibratedClassifierCV"](FrozenEstimator(inner)).fit(x, TARGETS["two"]))


def test_imbalanced_learn(tmp_path):
    imblearn = pytest.importorskip("imblearn")
    ensembles = [
        kind(n_estimators=2, random_state=0) for kind in map(vars(imblearn.ensemble).get, imblearn.ensemble.__all__)
    ]
    for last in (LogisticRegression(), *ensembles):
        model = imblearn.pipeline.make_pipeline(imblearn.over_sampling.SMOTE(random_state=0), StandardScaler(), last)
        joblib.dump(model.fit(FRAME[["age", "income"]], TARGETS["two"]), tmp_path / "model")
        assert_same_answers(tmp_path / "model", FRAME)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("FunctionTransformer(np.log1p)", "HistGradientBoostingRegressor(max_iter=30)"),
        ("FunctionTransformer(np.log), StandardScaler()", "HistGradientBoostingRegressor(max_iter=30)"),
        ("columns((PowerTransformer(), [0, 1]))", "HistGradientBoostingRegressor(max_iter=30)"),
        ("FunctionTransformer(np.log)", "KBinsDiscretizer(20, encode='ordinal')"),
        ("FunctionTransformer(np.log)", "QuantileTransformer()"),
    ],
)
def test_the_last_bit_of_a_logarithm_moves_no_repeated_value(first, second):
    rng = np.random.default_rng(0)
    x = np.c_[rng.lognormal(3, 1, 3000).round(1) + 1, rng.integers(1, 600, 3000), 1e6 + rng.integers(400, size=3000)]
    model = eval(f"pipe({first}, {second})", NAMES).fit(x, rng.random(3000))
    expected = model.predict(x) if hasattr(model, "predict") else model.transform(x)
    # A row that moved is off by a whole step, 1e-3 at least. Close quantiles alone magnify one bit to 2e-12.
    np.testing.assert_allclose(run(assert_same_answers(model).model, {"X": x})[0], expected, rtol=0, atol=1e-9)


def test_columns_of_python_objects():
    x = pd.DataFrame({"s": ["a", None, "b"], "b": [True, np.nan, False]}, dtype=object)
    model = OneHotEncoder(handle_unknown="ignore").fit(x)
    assert_same_answers(model)
    assert_same_answers(model, x)
    with pytest.raises(onnxhub.OnnxHubError, match="lets None through"):
        onnxhub.convert(make_pipeline(NAMES["SimpleImputer"](strategy="constant"), OneHotEncoder()).fit(x[["s"]]))


def test_an_imputer_of_strings_learns_from_the_encoder_which_columns_are_numbers():
    source = "pipe(SimpleImputer(strategy='constant'), OneHotEncoder(handle_unknown='ignore'))"
    graph = assert_same_answers(fitted(source, "town_gaps age")[0]).model.graph
    assert described(graph.input) == "town_gaps[STRING,Nx1] age[DOUBLE,Nx1]"
