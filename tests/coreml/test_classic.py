"""Each file is held to the scikit-learn or XGBoost model that it was made from."""

import coremltools as ct
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.stats import norm
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_extraction import DictVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR
from torch import nn

import onnxhub
from tests.coreml import classic, networks
from tests.coreml.classic import FRESH, GRADE, VALUE, YES, X, forest, linear, machine, pipeline, spec_of, written
from tests.runtimes import run_on

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
GAPPY, FRESH_GAPPY = (np.where(classic.rng.random(X.shape) < 0.1, np.nan, rows) for rows in (X, FRESH))


def assert_matches(outputs, fitted, rows, tolerance=1e-9):
    if "value" in outputs:
        np.testing.assert_allclose(outputs["value"], fitted.predict(rows), atol=tolerance)
    elif hasattr(fitted, "predict_proba"):
        chances = fitted.predict_proba(rows)
        np.testing.assert_allclose(outputs["chances"], chances, atol=tolerance)
        assert outputs["label"].tolist() == fitted.classes_[chances.argmax(1)].tolist()
    else:
        assert list(outputs) == ["label"]
        assert outputs["label"].tolist() == fitted.predict(rows).tolist()


def outputs_of(source, rows, **options):
    return onnxhub.run(onnxhub.convert(source, **options).model, rows)


@pytest.mark.parametrize(
    ("write", "model", "target"),
    [
        (linear, Ridge(), VALUE),
        (linear, LogisticRegression(), YES),
        (linear, OneVsRestClassifier(LogisticRegression()), GRADE),
        (machine, SVR(), VALUE),
        (machine, SVC(kernel="linear"), YES),
        (machine, SVC(kernel="sigmoid", gamma=0.1, coef0=0.2), GRADE),
        (lambda fitted: machine(fitted, sparse=True), SVC(kernel="poly", degree=2, coef0=1), GRADE),
        (machine, SVC(probability=True, random_state=0), GRADE),
    ],
)
def test_predictor_matches_sklearn(write, model, target, tmp_path):
    assert_matches(outputs_of(written(write(model.fit(X, target)), tmp_path), FRESH), model, FRESH)


def test_probit_is_the_normal_distribution(tmp_path):
    spec = linear(fitted := Ridge().fit(X, VALUE))
    spec.glmRegressor.postEvaluationTransform = spec.glmRegressor.Probit
    np.testing.assert_allclose(outputs_of(written(spec, tmp_path), FRESH)["value"], norm.cdf(fitted.predict(FRESH)))


@pytest.mark.parametrize(("kind", "target"), [(RandomForestRegressor, VALUE), (RandomForestClassifier, GRADE)])
def test_forest_matches_sklearn(kind, target, tmp_path):
    fitted = kind(5, max_depth=4, random_state=0).fit(GAPPY, target)
    assert_matches(outputs_of(written(forest(fitted), tmp_path), FRESH_GAPPY), fitted, FRESH_GAPPY, 1e-6)


@pytest.mark.parametrize(
    ("behaviour", "holds"),
    list(enumerate([np.less_equal, np.less, np.greater_equal, np.greater, np.equal, np.not_equal])),
)
@pytest.mark.parametrize("threshold", [0.5, 0.1])
def test_each_comparison_at_its_threshold(behaviour, holds, threshold, tmp_path):
    spec = spec_of({"x": "double"}, {"value": "double"})
    ensemble = spec.treeEnsembleRegressor.treeEnsemble
    ensemble.numPredictionDimensions = 1
    ensemble.basePredictionValue.append(10)
    for tree, (kind, worth) in enumerate([(behaviour, 1), (0, 0)]):
        branch = {"trueChildNodeId": 1, "falseChildNodeId": 2, "missingValueTracksTrueChild": True}
        ensemble.nodes.add(treeId=tree, nodeBehavior=kind, branchFeatureValue=threshold, **branch)
        ensemble.nodes.add(treeId=tree, nodeId=1, nodeBehavior=6, evaluationInfo=[{"evaluationValue": worth}])
        ensemble.nodes.add(treeId=tree, nodeId=2, nodeBehavior=6, evaluationInfo=[{"evaluationValue": 0}])
    x = np.array([threshold - 1e-6, threshold, threshold + 1e-6, np.nan])
    actual = outputs_of(written(spec, tmp_path), x[:, None])["value"]
    assert actual.tolist() == (10 + (holds(x, threshold) | np.isnan(x))).tolist()


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_booster_matches_xgboost(classes):
    names = list("abcd")
    train, fresh = (pd.DataFrame(rows.round(1), columns=names) for rows in (GAPPY, FRESH_GAPPY))
    if classes:
        target = np.unique(GRADE, return_inverse=True)[1] % classes
        fitted = xgboost.XGBClassifier(n_estimators=4, base_score=0.5).fit(train, target)
        model = ct.converters.xgboost.convert(fitted.get_booster(), names, mode="classifier", n_classes=classes)
        label, chances = outputs_of(model, fresh).values()
        assert_matches({"label": label, "chances": chances}, fitted, fresh, 1e-6)
    else:
        fitted = xgboost.XGBRegressor(n_estimators=4, base_score=0.5).fit(train, VALUE)
        model = ct.converters.xgboost.convert(fitted.get_booster(), names, "value")
        assert_matches(outputs_of(model, fresh), fitted, fresh, 1e-5)


def table_pipeline(handle_unknown):
    """A fitted pipeline of a column of strings and one of numbers, and its specification."""
    train = pd.DataFrame({"city": GRADE, "size": GAPPY[:, 0]})
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((OneHotEncoder(handle_unknown=handle_unknown), ["city"]), (numbers, ["size"]))
    fitted = make_pipeline(columns, Normalizer("l1"), LogisticRegression()).fit(train, YES)
    encoder, (imputer, scaler) = (part for _, part, _ in fitted[0].transformers_)

    encode = spec_of({"city": "string"}, {"city": "dictionary"})
    encode.oneHotEncoder.stringCategories.vector.extend(encoder.categories_[0])
    encode.oneHotEncoder.outputSparse, encode.oneHotEncoder.handleUnknown = True, int(handle_unknown == "ignore")
    impute, scale = (spec_of({"size": "double"}, {"size": "double"}) for _ in range(2))
    impute.imputer.imputedDoubleValue, impute.imputer.replaceDoubleValue = imputer.statistics_[0], np.nan
    scale.scaler.shiftValue.extend(-scaler.mean_)
    scale.scaler.scaleValue.extend(1 / scaler.scale_)
    join = spec_of({"size": "double", "city": "dictionary"}, {"x": [4]})
    join.featureVectorizer.inputList.add(inputColumn="city", inputDimensions=3)
    join.featureVectorizer.inputList.add(inputColumn="size", inputDimensions=1)
    normalize = spec_of({"x": [4]}, {"x": [4]})
    normalize.normalizer.normType = normalize.normalizer.L1
    steps = encode, impute, scale, join, normalize, linear(fitted[-1])
    return fitted, pipeline({"city": "string", "size": "double"}, {"label": "int64", "chances": "dictionary"}, *steps)


ROWS = pd.DataFrame({"city": ["low", "high", "mid", "Oslo"], "size": [0.3, np.nan, -2.0, 1.0]})


def test_pipeline_matches_sklearn(tmp_path):
    fitted, spec = table_pipeline("ignore")
    assert_matches(outputs_of(written(spec, tmp_path), ROWS), fitted, ROWS)


def test_unknown_category_fails_where_the_model_says_so(tmp_path):
    fitted, spec = table_pipeline("error")
    assert_matches(outputs_of(written(spec, tmp_path), ROWS[:3]), fitted, ROWS[:3])
    with pytest.raises(onnxhub.OnnxHubError, match="unknown"):
        outputs_of(written(spec, tmp_path), ROWS)


def test_dictionary_input_has_a_column_for_each_key(tmp_path):
    records = [dict(zip("dcba", row, strict=True)) for row in X]
    fitted = make_pipeline(DictVectorizer(sparse=False), Ridge()).fit(records, VALUE)
    vectorize = spec_of({"words": "dictionary"}, {"x": "dictionary"})
    vectorize.dictVectorizer.stringToIndex.vector.extend(fitted[0].feature_names_)
    spec = pipeline({"words": "dictionary"}, {"value": "double"}, vectorize, linear(fitted[1]))
    assert_matches(outputs_of(written(spec, tmp_path), X[:, ::-1]), fitted, records)


def test_extractor_and_mapping(tmp_path):
    extract, name = spec_of({"x": [2]}, {"code": "int64"}), spec_of({"code": "int64"}, {"name": "string"})
    extract.arrayFeatureExtractor.extractIndex.append(1)
    name.categoricalMapping.int64ToStringMap.map.update({3: "three", -1: "less"})
    name.categoricalMapping.strValue = "other"
    path = written(pipeline({"x": [2]}, {"name": "string"}, extract, name), tmp_path)
    assert outputs_of(path, np.array([[0.0, 3], [3, 0], [1, -1]]))["name"].tolist() == ["three", "other", "less"]


def test_pipeline_with_an_exact_network_takes_one_example(tmp_path):
    module, x = networks.built(lambda: nn.Linear(3, 4)), networks.numbers(3)
    network = networks.to_core_ml(module, x, "neuralnetwork", outputs=[ct.TensorType("hidden")]).get_spec()
    spec = pipeline({"x": [3]}, {"value": "double"}, network, linear(fitted := Ridge().fit(X, VALUE), "hidden"))
    (actual,) = networks.answers(written(spec, tmp_path), x.astype(np.float64))
    np.testing.assert_allclose(actual, fitted.predict(networks.torch_answer(module, x[None])), atol=1e-6)


@pytest.mark.old_runtime
@pytest.mark.parametrize("target", ["rs6", "onnxruntime:1.16"])
def test_classic_models_run_on_old_runtimes(target, tmp_path):
    trees = RandomForestClassifier(5, max_depth=4, random_state=0).fit(X, GRADE)
    for fitted, spec, rows in [(*table_pipeline("ignore"), ROWS), (trees, forest(trees), FRESH)]:
        model = onnxhub.convert(written(spec, tmp_path), target=target).model
        assert_matches(run_on(target, model, rows), fitted, rows, 1e-5)
