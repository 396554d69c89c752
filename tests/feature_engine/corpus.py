"""A pipeline with feature_engine's steps, for the runtime matrix."""

from feature_engine import encoding, imputation, outliers
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from tests.library_tables import FRESH, TRAIN, YES
from tests.matrix.corpus import Entry

COLUMNS = ["price", "city", "port"]


def pipeline():
    steps = [imputation.CategoricalImputer(), outliers.Winsorizer(), encoding.OneHotEncoder()]
    return Entry(make_pipeline(*steps, LogisticRegression()).fit(TRAIN[COLUMNS], YES), FRESH[COLUMNS])


MODELS = {"pipeline": pipeline}
