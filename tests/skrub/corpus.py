"""A pipeline with skrub's steps, for the runtime matrix."""

import skrub
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from tests.library_tables import FRESH, TRAIN, YES
from tests.matrix.corpus import Entry

COLUMNS = ["price", "city", "port"]


def pipeline():
    steps = [skrub.TableVectorizer(), skrub.SquashingScaler()]
    return Entry(make_pipeline(*steps, LogisticRegression()).fit(TRAIN[COLUMNS], YES), FRESH[COLUMNS])


MODELS = {"pipeline": pipeline}
