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


def test_encoder_with_no_converter_is_refused_by_name():
    model = skrub.TableVectorizer(low_cardinality=skrub.GapEncoder(n_components=2)).fit(TRAIN[["city"]])
    with pytest.raises(onnxhub.UnsupportedError, match=r"(?s)GapEncoder.*use StringEncoder"):
        onnxhub.convert(model)


def test_dates_in_a_zone_are_refused():
    frame = TRAIN[["when"]].assign(when=TRAIN.when.dt.tz_localize("Asia/Tokyo"))
    with pytest.raises(onnxhub.UnsupportedError, match="Asia/Tokyo"):
        onnxhub.convert(skrub.TableVectorizer().fit(frame), frame)
