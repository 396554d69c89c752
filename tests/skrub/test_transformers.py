import numpy as np
import pandas as pd
import pytest
import skrub
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skrub import selectors

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.library_tables import AMOUNT, FRESH, TRAIN, YES, pickled

pytestmark = pytest.mark.filterwarnings("ignore")
NUMBERS = ["price", "size", "change"]


def untidy(frame):
    """With the columns that TableVectorizer is for."""
    rows = np.arange(len(frame))
    return frame.assign(
        port=frame.port.mask(rows % 11 == 0, "N/A").mask(rows % 13 == 0, "  "),
        when=frame.when.mask(rows % 17 == 0),
        paid=frame.price > 1,
        grade=frame["size"].astype("category"),
        empty=np.nan,
        note=frame.city + " " + frame.age.astype(str),
        total=frame.price.astype(str).mask(rows % 7 == 0, "?"),
        day=frame.when.dt.strftime("%Y-%m-%d"),
    )


CASES = {
    "numbers and categories": (skrub.TableVectorizer(), [*NUMBERS, "age", "city", "port", "paid", "grade", "empty"]),
    "dates": (skrub.TableVectorizer(), ["price", "when"]),
    "long texts": (skrub.TableVectorizer(), ["note"]),
    "numbers as text": (skrub.TableVectorizer(), ["total"]),
    "dates as text": (skrub.TableVectorizer(), ["day"]),
    "chosen parts": (
        skrub.TableVectorizer(
            numeric=StandardScaler(),
            low_cardinality="drop",
            datetime=skrub.DatetimeEncoder("second", add_weekday=True, periodic_encoding="circular"),
            specific_transformers=[("passthrough", ["size"])],
        ),
        [*NUMBERS, "city", "when"],
    ),
    "cleaner": (skrub.Cleaner(), ["city", "port"]),
    "categories by target": (skrub.TableVectorizer(low_cardinality=skrub.CatEncoder()), ["city", "port"]),
    "similar columns": (skrub.DropSimilar(threshold=0.1), NUMBERS),
    "least hashes": (skrub.ApplyToCols(skrub.MinHashEncoder(n_components=3)), ["city", "port", "note"]),
    "both extremes": (skrub.ApplyToCols(skrub.MinHashEncoder(ngram_range=(1, 6), minmax_hash=True)), ["city"]),
    "murmur": (skrub.ApplyToCols(skrub.MinHashEncoder(n_components=3, hashing="murmur")), ["city", "port"]),
    "similarity": (skrub.SimilarityEncoder(), ["city", "port"]),
    "similarity of words": (skrub.SimilarityEncoder(analyzer="char_wb", dtype=np.float32), ["note", "size"]),
    "topics": (skrub.TableVectorizer(high_cardinality=skrub.GapEncoder(3, random_state=0)), ["note"]),
    "hashed topics": (
        skrub.ApplyToCols(skrub.GapEncoder(3, hashing=True, add_words=True, rescale_W=False, random_state=0)),
        ["city"],
    ),
    "few terms": (skrub.ApplyToCols(skrub.StringEncoder(ngram_range=(1, 1)), "city"), ["city", "price"]),
    "sub-frame": (skrub.ApplyToCols(PCA(1), selectors.glob("*e") & selectors.float(), keep_original=True), NUMBERS),
    "selection": (make_pipeline(skrub.DropCols("size"), skrub.SelectCols(selectors.regex("p.*"))), NUMBERS),
    "squashing": (skrub.SquashingScaler(), [*NUMBERS, "age", "paid", "empty"]),
    "linear pipeline": (skrub.tabular_pipeline(Ridge()), [*NUMBERS, "age", "port", "when"]),
}


@pytest.mark.parametrize("name", CASES)
def test_from_a_pickle(name, tmp_path):
    model, columns = CASES[name]
    assert_same_answers(pickled(model.fit(untidy(TRAIN)[columns], AMOUNT), tmp_path), untidy(FRESH)[columns])


@pytest.mark.parametrize("sample", [untidy(FRESH), None], ids=["sample", "no sample"])
def test_default_pipeline(sample):
    model = skrub.tabular_pipeline("classifier")
    model[-1].set_params(max_iter=5, min_samples_leaf=3)
    assert_same_answers(model.fit(untidy(TRAIN)[["age", "city", "port", "when"]], YES), sample)


def test_trees_behind_components_that_are_only_rounding():
    random = np.random.default_rng(0)
    words = ["great", "boring", "film", "plot", "café"]
    texts = pd.DataFrame({"text": [" ".join(random.choice(words, 6)) for _ in range(2 * len(YES))]})
    model = skrub.tabular_pipeline("classifier")
    model[-1].set_params(max_iter=5, min_samples_leaf=3)
    assert_same_answers(model.fit(texts[: len(YES)], YES), texts)


CITIES = pd.DataFrame(
    {
        "name": ["Köln", "Roma", "Oslo", "Lima", "Lisboa"],
        "floors": [1, 2, 3, 4, 9],
        "people": [1.1, 2.8, 0.7, np.nan, 0.5],
        "coast": ["no", "no", "yes", "yes", "yes"],
    }
)
VISITS = TRAIN[["city", "size", "change"]].rename(columns={"city": "town"})
JOINERS = {
    "aggregates": skrub.AggJoiner(VISITS, ["mean", "count"], main_key=["city", "size"], aux_key=["town", "size"]),
    "target": skrub.AggTarget("city", ["mean", "std"]),
    "several tables": skrub.MultiAggJoiner(
        [VISITS, "X"], [["max"], ["min"]], keys=[["size"], ["city"]], cols=[["change"], ["size"]]
    ),
    "interpolation": skrub.InterpolationJoiner(VISITS, key="size", suffix="_guess"),
    "nearest text": skrub.Joiner(CITIES, main_key="city", aux_key="name"),
    "near enough": skrub.Joiner(CITIES, main_key="city", aux_key="name", max_dist=0.9, ref_dist="second_neighbor"),
    "text and number": skrub.Joiner(
        CITIES, main_key=["city", "size"], aux_key=["name", "floors"], ref_dist="self_join_neighbor", suffix="_x"
    ),
    "cosine": skrub.Joiner(CITIES, main_key="city", aux_key="name", metric="cosine", ref_dist="no_rescaling"),
    "manhattan": skrub.Joiner(CITIES, main_key="change", aux_key="floors", metric="l1", add_match_info=False),
}


@pytest.mark.parametrize("name", JOINERS)
def test_joiner_from_a_pickle(name, tmp_path):
    columns = ["city", "size", "change"]
    model = make_pipeline(JOINERS[name], skrub.TableVectorizer()).fit(TRAIN[columns], AMOUNT)
    assert_same_answers(pickled(model, tmp_path), FRESH[columns])


@pytest.mark.parametrize("first", range(4))
def test_a_missing_key_joins_the_row_that_skrub_picks(first):
    names = np.roll(["Köln", "Roma", "Oslo", "Lima"], first)
    cities = pd.DataFrame({"name": names, "people": [1.0, 2.0, 3.0, 4.0]})
    model = make_pipeline(skrub.Joiner(cities, main_key="city", aux_key="name"), skrub.SelectCols("people"))
    file = onnxhub.convert(model.fit(TRAIN[["city"]]), TRAIN[["city"]]).model
    rows = pd.DataFrame({"city": [None, " ", "Oslo"]})
    np.testing.assert_array_equal(onnxhub.run(file, rows)["transformed"], model.transform(rows))


def test_a_metric_with_no_converter_is_refused_by_name():
    model = skrub.Joiner(CITIES, main_key="size", aux_key="floors", metric="chebyshev").fit(TRAIN[["size"]])
    with pytest.raises(onnxhub.UnsupportedError, match="metric='chebyshev'"):
        onnxhub.convert(model, TRAIN[["size"]])


@pytest.mark.parametrize(("option", "value"), [("handle_unknown", "Lund"), ("handle_missing", np.nan)])
def test_similarity_fails_where_skrub_raises(option, value):
    model = skrub.SimilarityEncoder(**{option: "error"}).fit(TRAIN[["city"]])
    file = assert_same_answers(model, TRAIN[["city"]]).model
    with pytest.raises(onnxhub.OnnxHubError, match="column 0 holds"):
        onnxhub.run(file, pd.DataFrame({"city": ["Rome", value]})[1:])


def test_dates_in_a_zone_are_refused():
    frame = TRAIN[["when"]].assign(when=TRAIN.when.dt.tz_localize("Asia/Tokyo"))
    with pytest.raises(onnxhub.UnsupportedError, match="Asia/Tokyo"):
        onnxhub.convert(skrub.TableVectorizer().fit(frame), frame)
