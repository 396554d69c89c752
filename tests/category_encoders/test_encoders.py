import category_encoders as ce
import numpy as np
import pandas as pd
import pytest
from category_encoders.wrapper import NestedCVWrapper, PolynomialWrapper
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.library_tables import FRESH, GRADE, TRAIN, YES, pickled

COLUMNS = ["city", "price", "port", "size"]
ENCODED = ["city", "port", "size"]


@pytest.mark.parametrize("name", [name for name in ce.__all__ if name.endswith("Encoder")])
def test_every_encoder_from_a_pickle(name, tmp_path):
    encoder = getattr(ce, name)(cols=ENCODED).fit(TRAIN[COLUMNS], YES)
    assert_same_answers(pickled(encoder, tmp_path), FRESH[COLUMNS])


@pytest.mark.parametrize(
    "encoder",
    [
        ce.OneHotEncoder(handle_unknown="indicator", handle_missing="indicator", use_cat_names=True),
        ce.OneHotEncoder(handle_unknown="return_nan", handle_missing="return_nan", return_df=False),
        ce.OrdinalEncoder(handle_unknown=-7, handle_missing="return_nan"),
        ce.OrdinalEncoder(cols=["city"], mapping=[{"col": "city", "mapping": {"Rome": 5, "Oslo": 9}}]),
        ce.BaseNEncoder(base=3, drop_invariant=True),
        ce.CountEncoder(normalize=True, min_group_size=25, handle_unknown={"city": 3, "port": "return_nan"}),
        ce.TargetEncoder(cols=ENCODED, min_group_size=28),
        ce.TargetEncoder(cols=["city"], hierarchy={"city": {"north": ("Köln", "Oslo"), "south": ("Rome",)}}),
        ce.TargetEncoder(cols=["port"], composite_cols=[("city", "size")]),
        ce.MEstimateEncoder(composite_cols=[("city", "port")], keep_components=True),
        NestedCVWrapper(ce.TargetEncoder(), cv=2),
    ],
    ids=lambda encoder: " ".join(repr(encoder).split())[:60],
)
def test_settings(encoder):
    columns = [name for name in COLUMNS if name != "port" or getattr(encoder, "cols", None) != ["city"]]
    encoder.fit_transform(TRAIN[columns], YES)
    assert_same_answers(encoder, FRESH[columns])


@pytest.mark.parametrize("encoder", [PolynomialWrapper(ce.TargetEncoder()), ce.CountTargetEncoder()], ids=repr)
def test_several_classes(encoder):
    assert_same_answers(encoder.fit(TRAIN[COLUMNS], GRADE), FRESH[COLUMNS])


@pytest.mark.parametrize("rule", ["value", "indicator", "return_nan"])
def test_cells_that_list_items(rule):
    seen = pd.DataFrame({"tags": ["a|b", " b | c", np.nan, "a||"]})
    encoder = ce.MultiHotEncoder(delimiter="|", handle_unknown=rule, handle_missing=rule).fit(seen)
    assert_same_answers(encoder, pd.DataFrame({"tags": [*seen.tags, "c|new", "|"]}))


def test_hashing_of_every_length():
    frame = pd.DataFrame({"text": ["é" * (length // 2) + "x" * (length % 2) for length in range(1, 135)]})
    assert_same_answers(ce.HashingEncoder(n_components=97).fit(frame), frame)


@pytest.mark.parametrize(("city", "message"), [("Lima", "does not know"), (None, "missing value|does not know")])
def test_error_rules_make_the_graph_fail(city, message):
    encoder = ce.WOEEncoder(handle_unknown="error", handle_missing="error").fit(TRAIN[["city"]], YES)
    model = assert_same_answers(encoder, TRAIN[["city"]]).model
    with pytest.raises(onnxhub.OnnxHubError, match=message):
        onnxhub.run(model, pd.DataFrame({"city": [city]}))


def test_pipeline_with_no_sample():
    assert_same_answers(make_pipeline(ce.OneHotEncoder(cols=ENCODED), LogisticRegression()).fit(TRAIN[COLUMNS], YES))


def test_array():
    rows = TRAIN[["price", "size"]].to_numpy()
    assert_same_answers(make_pipeline(ce.TargetEncoder(cols=[1]), LogisticRegression()).fit(rows, YES), rows)


@pytest.mark.parametrize(
    ("encoder", "message"),
    [(ce.HashingEncoder(hash_method="sha1"), "sha1"), (ce.OrdinalEncoder(handle_unknown=lambda *_: 0), "function")],
)
def test_refusals(encoder, message):
    with pytest.raises(onnxhub.UnsupportedError, match=message):
        onnxhub.convert(encoder.fit(TRAIN[COLUMNS]))
