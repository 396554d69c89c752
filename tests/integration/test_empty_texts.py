"""The empty text and a missing value stay apart, with the source as the oracle."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from category_encoders import HashingEncoder, TargetEncoder
from feature_engine.imputation import CategoricalImputer
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import onnxhub


def texts(*items):
    return pd.DataFrame({"s": pd.Series(items, dtype=object)})


GAPS = texts(*["gold", "silver coin", np.nan, "gold"] * 15)
WORDS = texts("gold", "silver coin")
SENTENCES = texts("this is a whole sentence", "and so is this one")
ROWS = texts("", np.nan, "gold", " ", "onnxhub empty missing")
Y = np.tile([1.0, 5.0, 20.0, 1.0], 15)


def fitted(*steps):
    return make_pipeline(*steps, Ridge()).fit(GAPS, Y)


def flat(X):
    return X[:, 0]


MODELS = {
    "imputed": lambda: fitted(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")),
    "imputed with the empty text": lambda: fitted(
        SimpleImputer(strategy="constant", fill_value=""), OneHotEncoder(handle_unknown="ignore")
    ),
    "a missing category": lambda: fitted(OneHotEncoder(handle_unknown="ignore")),
    "imputed, then taken apart": lambda: fitted(
        SimpleImputer(strategy="most_frequent"), FunctionTransformer(flat), TfidfVectorizer(analyzer="char")
    ),
    "target encoding": lambda: fitted(TargetEncoder(min_samples_leaf=1)),
    "hashed": lambda: fitted(HashingEncoder(max_process=1)),
    "feature-engine": lambda: fitted(CategoricalImputer(), OneHotEncoder(handle_unknown="ignore")),
}
FUNCTIONS = {
    "length": lambda X: X.s.str.len(),
    "is missing": lambda X: X.s.isna(),
    "is empty": lambda X: X.s == "",
    "among": lambda X: X.s.isin(["", "gold"]),
    "mapped": lambda X: X.s.map({"": 1.0, "gold": 2.0}),
    "filled": lambda X: X.s.fillna("none"),
    "joined": lambda X: (X.s + "!").str.len(),
    "both ways": lambda X: X.s.str.len().fillna(-1) + 100 * X.s.isna(),
    "one by one": lambda X: X.s.apply(lambda s: len(s) if isinstance(s, str) else -1),
}


def only(outputs):
    (array,) = outputs.values()
    return array.ravel()


@pytest.mark.parametrize("marker", [None, "?"])
@pytest.mark.parametrize("name", MODELS)
def test_estimators(name, marker):
    model = MODELS[name]()
    file = onnxhub.convert(model, missing_string=marker).model
    np.testing.assert_allclose(only(onnxhub.run(file, ROWS)), model.predict(ROWS))


def test_a_cleaned_text_may_be_empty_and_not_missing_for_a_vectoriser():
    vectoriser = TfidfVectorizer().fit(["aa bb", "cc dd"])

    def counts(frame):
        return vectoriser.transform(frame["review"].str.strip()).toarray()

    model = onnxhub.convert(counts, pd.DataFrame({"review": ["aa bb", "cc"]})).model
    fresh = pd.DataFrame({"review": ["", " dd aa "]})
    np.testing.assert_allclose(onnxhub.run(model, fresh)["prediction"], counts(fresh))
    assert np.isnan(onnxhub.run(model, pd.DataFrame({"review": [None, "aa"]}))["prediction"][0]).all()


def test_a_categorical_column():
    model = LGBMRegressor(min_child_samples=1, min_data_per_group=1, verbose=-1).fit(GAPS.astype("category"), Y)
    answers = onnxhub.run(onnxhub.convert(model).model, ROWS)
    np.testing.assert_allclose(only(answers), model.predict(ROWS.astype("category")))


@pytest.mark.parametrize("sample", [WORDS, SENTENCES, texts("gold", "")], ids=["words", "sentences", "empty"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_no_answer_of_a_function_hangs_on_its_sample(name, sample):
    function = FUNCTIONS[name]
    np.testing.assert_array_equal(only(onnxhub.run(onnxhub.convert(function, sample).model, ROWS)), function(ROWS))


@pytest.mark.parametrize(
    ("sample", "declared", "length"),
    [
        (WORDS, {"missing": "", "empty": "<onnxhub:empty>"}, np.nan),
        (SENTENCES, {"missing": "<onnxhub:missing>", "empty": ""}, 0),
    ],
)
def test_the_bare_empty_string_keeps_its_meaning_and_the_metadata_declares_the_other(sample, declared, length):
    file = onnxhub.convert(FUNCTIONS["length"], sample).model
    assert json.loads({item.key: item.value for item in file.metadata_props}["string_inputs"]) == {"s": declared}
    (answer,) = onnxruntime.InferenceSession(file.SerializeToString()).run(None, {"s": np.array([[""]], object)})
    np.testing.assert_equal(answer.item(), length)


def test_a_renamed_input_keeps_its_spelling():
    file = onnxhub.convert(FUNCTIONS["length"], WORDS, rename_inputs="text").model
    np.testing.assert_array_equal(only(onnxhub.run(file, ROWS.rename(columns={"s": "text"}))), ROWS.s.str.len())


def test_a_vectoriser_takes_no_missing_text():
    model = make_pipeline(make_column_transformer((TfidfVectorizer(), "s")), Ridge()).fit(WORDS, [0, 1])
    metadata = {item.key: item.value for item in onnxhub.convert(model).model.metadata_props}
    assert json.loads(metadata["string_inputs"]) == {"s": {"missing": None, "empty": ""}}
