"""A pipeline with category_encoders's steps, for the runtime matrix."""

import category_encoders as ce
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from tests.library_tables import FRESH, TRAIN, YES
from tests.matrix.corpus import Entry

COLUMNS = ["price", "city", "port"]


def pipeline():
    steps = [ce.TargetEncoder(cols=["city"]), ce.OneHotEncoder()]
    return Entry(make_pipeline(*steps, LogisticRegression()).fit(TRAIN[COLUMNS], YES), FRESH[COLUMNS])


MODELS = {"pipeline": pipeline}
