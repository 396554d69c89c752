"""XGBoost's models for the runtime matrix."""

from functools import partial

from sklearn.datasets import load_iris
from xgboost import XGBClassifier, XGBRegressor

from tests.matrix.corpus import Entry, split
from tests.matrix.tables import random_table


def on_iris(**settings):
    rows, classes = load_iris(return_X_y=True)
    return Entry(XGBClassifier(n_jobs=1, **settings).fit(rows, classes), rows)


def random_booster(seed):
    random, frame, classes = random_table(seed, categories=seed % 2)
    kind = random.choice([XGBClassifier, XGBRegressor])
    settings = {"max_depth": int(random.integers(1, 7)), "booster": str(random.choice(["gbtree", "dart"]))}
    return Entry(kind(n_estimators=12, enable_categorical=True, n_jobs=1, **settings).fit(frame, classes), frame)


MODELS, MORE = split({f"seed {seed}": partial(random_booster, seed) for seed in range(30)}, every=5)
MODELS["iris"] = on_iris
MODELS["linear"] = partial(on_iris, booster="gblinear")
MODELS["vector leaves"] = partial(on_iris, n_estimators=10, multi_strategy="multi_output_tree")
