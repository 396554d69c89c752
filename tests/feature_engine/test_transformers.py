import numpy as np
import pandas as pd
import pytest
from feature_engine import (
    creation,
    datetime,
    discretisation,
    encoding,
    imputation,
    outliers,
    preprocessing,
    scaling,
    selection,
    transformation,
)
from feature_engine.pipeline import make_pipeline
from feature_engine.text.text_features import TextFeatures
from feature_engine.wrappers import SklearnTransformerWrapper
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.library_tables import AMOUNT, FRESH, TRAIN, YES, pickled

WHOLE, GAPS = ["price", "size", "change"], ["price", "size", "age"]
TREE = {"cv": 2, "param_grid": {"max_depth": [2]}}
CLASSIFYING_TREE = {**TREE, "regression": False, "scoring": "accuracy"}
PLACES = {"lat1": "share", "lon1": "change", "lat2": "size", "lon2": "price"}
CASES = [
    (imputation.MeanMedianImputer(), GAPS),
    (imputation.EndTailImputer(), GAPS),
    (imputation.ArbitraryNumberImputer(), GAPS),
    (imputation.CategoricalImputer(), ["port", "city"]),
    (imputation.CategoricalImputer(imputation_method="frequent"), ["port"]),
    (make_pipeline(imputation.AddMissingIndicator(), selection.DropFeatures(["port"])), [*GAPS, "port"]),
    (encoding.OneHotEncoder(drop_last=True), ["city", "price"]),
    (encoding.OneHotEncoder(top_categories=2, variables=["size", "city"], ignore_format=True), ["size", "city"]),
    (encoding.OrdinalEncoder(unseen="encode", missing_values="ignore"), ["city", "port"]),
    (encoding.OrdinalEncoder("arbitrary", missing_values="ignore"), ["city", "port"]),
    (encoding.CountFrequencyEncoder("frequency", unseen="encode"), ["city"]),
    (encoding.MeanEncoder(unseen="encode", smoothing="auto"), ["city"]),
    (encoding.WoEEncoder(), ["city"]),
    (encoding.DecisionTreeEncoder(unseen="encode", fill_value=-1, **TREE), ["city"]),
    (encoding.RareLabelEncoder(tol=0.25, n_categories=1, missing_values="ignore"), ["city", "port"]),
    (encoding.RareLabelEncoder(tol=0.25, n_categories=1, ignore_format=True, replace_with=-1), ["size"]),
    (
        make_pipeline(
            encoding.RareLabelEncoder(tol=0.25, n_categories=1, ignore_format=True),
            encoding.MeanEncoder(ignore_format=True),
        ),
        ["size"],
    ),
    (preprocessing.MatchCategories(missing_values="ignore"), ["city", "port"]),
    (preprocessing.MatchVariables(match_dtypes=True, verbose=False), WHOLE),
    (outliers.Winsorizer("iqr", tail="both", fold=0.5, add_indicators=True), WHOLE),
    (outliers.ArbitraryOutlierCapper({"age": 30}, {"price": 1}, missing_values="ignore"), GAPS),
    (transformation.LogTransformer(["price"], base="10"), WHOLE),
    (transformation.LogCpTransformer(["price", "size"]), WHOLE),
    (transformation.PowerTransformer(["price"]), WHOLE),
    (transformation.ReciprocalTransformer(["size"]), WHOLE),
    (transformation.ArcsinTransformer(), ["share"]),
    (transformation.ArcSinhTransformer(loc=1, scale=2), WHOLE),
    (transformation.BoxCoxTransformer(["price"]), WHOLE),
    (transformation.YeoJohnsonTransformer(), WHOLE),
    (scaling.MeanNormalizationScaler(), WHOLE),
    (discretisation.EqualFrequencyDiscretiser(), WHOLE),
    (discretisation.EqualWidthDiscretiser(return_boundaries=True), WHOLE),
    (make_pipeline(discretisation.GeometricWidthDiscretiser(return_object=True), encoding.MeanEncoder()), WHOLE),
    (discretisation.ArbitraryDiscretiser({"size": [2, 3, 4]}), WHOLE),
    (discretisation.DecisionTreeDiscretiser(precision=2, **TREE), WHOLE),
    (discretisation.DecisionTreeDiscretiser(["price"], **CLASSIFYING_TREE), WHOLE),
    (discretisation.DecisionTreeDiscretiser(["price"], "bin_number", precision=3, **TREE), WHOLE),
    (creation.CyclicalFeatures(["size"], drop_original=True), WHOLE),
    (
        creation.MathFeatures(
            GAPS, ["sum", "prod", "mean", "min", "max", "median", "std", "var"], missing_values="ignore"
        ),
        GAPS,
    ),
    (creation.MathFeatures(GAPS, np.max, ["largest"], "ignore", drop_original=True), GAPS),
    (creation.RelativeFeatures(["price"], ["size"], ["add", "sub", "mul", "div", "floordiv", "mod", "pow"]), WHOLE),
    (creation.RelativeFeatures(["price"], ["change"], ["div"], fill_value=7, drop_original=True), WHOLE),
    (creation.DecisionTreeFeatures(["price", "size"], **CLASSIFYING_TREE), WHOLE),
    *((creation.GeoDistanceFeatures(**PLACES, method=way), [*WHOLE, "share"]) for way in ("haversine", "euclidean")),
    (datetime.DatetimeFeatures(features_to_extract="all"), ["price", "when"]),
    (datetime.DatetimeOrdinal(start_date="2020-02-02"), ["price", "when"]),
    (datetime.DatetimeSubtraction("when", "since", output_unit="h", drop_original=True), ["when", "since"]),
    (selection.DropCorrelatedFeatures(threshold=0.01), WHOLE),
    (selection.SelectByShuffling(LogisticRegression(), cv=2, random_state=0), WHOLE),
    (SklearnTransformerWrapper(StandardScaler(), ["change", "price"]), WHOLE),
    (SklearnTransformerWrapper(PolynomialFeatures(), ["price", "size"]), WHOLE),
    (SklearnTransformerWrapper(OneHotEncoder(sparse_output=False, handle_unknown="ignore"), "city"), ["city", "age"]),
    (SklearnTransformerWrapper(SelectKBest(k=1)), WHOLE),
]


def columns_of(frame, columns):
    return frame.assign(share=frame["size"] / 8, since=frame.when.to_numpy()[::-1])[columns]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("transformer", "columns"), CASES, ids=[type(case[0]).__name__ for case in CASES])
def test_transformer_from_a_pickle(transformer, columns, tmp_path):
    target = AMOUNT if getattr(transformer, "regression", False) else YES
    transformer.fit(columns_of(TRAIN, columns), pd.Series(target))
    assert_same_answers(pickled(transformer, tmp_path), columns_of(FRESH, columns))


def test_text_statistics():
    rows = pd.DataFrame({"note": ["Two words.", " so 42 é!  Yes? ", np.nan, "x X x y", " "]})
    assert_same_answers(TextFeatures("note", drop_original=True).fit(rows), rows)


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        ({}, ["city", "port"]),
        ({"missing_values": "ignore", "top_categories": 2, "keywords": {"city": ["Romeo", "ö"]}}, ["city", "port"]),
        ({"missing_values": "raise", "ignore_format": True}, ["size", "city"]),
    ],
)
def test_string_similarity(options, columns, tmp_path):
    model = encoding.StringSimilarityEncoder(**options).fit(TRAIN[columns])
    assert_same_answers(pickled(model, tmp_path), FRESH[columns])


@pytest.mark.parametrize(
    ("form", "options"),
    [("%d/%m/%Y", {"dayfirst": True}), ("%Y-%m-%d %H:%M", {"yearfirst": True, "utc": True})],
)
def test_dates_as_text_with_no_format(form, options):
    rows = pd.DataFrame({"day": FRESH.when.dt.strftime(form)})[FRESH.when.dt.day > 12]
    assert_same_answers(datetime.DatetimeFeatures("day", ["month", "hour"], **options).fit(rows), rows)


def test_dates_as_text():
    rows = pd.DataFrame({"day": FRESH.when.dt.strftime("%m/%d/%Y")})
    assert_same_answers(datetime.DatetimeFeatures("day", ["month", "weekend"], format="%m/%d/%Y").fit(rows), rows)


def test_pipeline_with_no_sample():
    steps = [imputation.CategoricalImputer(), imputation.MeanMedianImputer(), encoding.OneHotEncoder()]
    assert_same_answers(make_pipeline(*steps, LogisticRegression()).fit(TRAIN[[*GAPS, "port"]], YES))


@pytest.mark.parametrize(
    ("transformer", "column", "bad", "message"),
    [
        (encoding.OrdinalEncoder(unseen="raise"), "city", "Lima", "does not know"),
        (encoding.OneHotEncoder(), "city", None, "missing value"),
        (transformation.LogTransformer(), "price", 0.0, "no logarithm"),
        (outliers.Winsorizer(), "price", np.nan, "missing or infinite"),
    ],
)
def test_graph_fails_where_the_transformer_raises(transformer, column, bad, message):
    model = assert_same_answers(transformer.fit(TRAIN[[column]], YES), TRAIN[[column]]).model
    rows = pd.DataFrame({column: [TRAIN[column][0], bad]})
    with pytest.raises(ValueError):
        transformer.transform(rows)
    with pytest.raises(onnxhub.OnnxHubError, match=message):
        onnxhub.run(model, rows[1:])


@pytest.mark.parametrize(
    ("transformer", "message"),
    [
        (imputation.DropMissingData(), "drops rows"),
        (imputation.RandomSampleImputer(), "at random"),
        (creation.MathFeatures(WHOLE, ["skew"]), "func skew"),
    ],
)
def test_refusals(transformer, message):
    with pytest.raises(onnxhub.UnsupportedError, match=message):
        onnxhub.convert(transformer.fit(TRAIN[WHOLE]))
