"""A pipeline with skrub's steps, for the runtime matrix."""

import pandas as pd
import skrub
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from tests.library_tables import FRESH, TRAIN, YES
from tests.matrix.corpus import Entry

COLUMNS = ["price", "city", "port"]


def pipeline():
    steps = [skrub.TableVectorizer(), skrub.SquashingScaler()]
    return Entry(make_pipeline(*steps, LogisticRegression()).fit(TRAIN[COLUMNS], YES), FRESH[COLUMNS])


def encoder(model):
    return lambda: Entry(skrub.ApplyToCols(model, "city").fit(TRAIN[["city"]]), FRESH[["city"]])


def joiner():
    cities = pd.DataFrame({"name": ["Köln", "Roma", "Oslo", "Lima"], "people": [1.1, 2.8, 0.7, 9.7]})
    steps = [skrub.Joiner(cities, main_key="city", aux_key="name", max_dist=0.9), skrub.SelectCols("people")]
    return Entry(make_pipeline(*steps).fit(TRAIN[["city"]]), FRESH[["city"]])


MODELS = {"pipeline": pipeline, "similarity": encoder(skrub.SimilarityEncoder())}
MORE = {
    "topics": encoder(skrub.GapEncoder(3, random_state=0)),
    "murmur": encoder(skrub.MinHashEncoder(n_components=3, hashing="murmur")),
    "joiner": joiner,
}
