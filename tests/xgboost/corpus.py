"""XGBoost's models for the runtime matrix."""

from functools import partial

from sklearn.datasets import load_iris
from xgboost import XGBClassifier, XGBRegressor

from tests.matrix.corpus import Entry, split
from tests.matrix.tables import large_table, random_table


def on_iris(**settings):
    rows, classes = load_iris(return_X_y=True)
    return Entry(XGBClassifier(n_jobs=1, **settings).fit(rows, classes), rows)


def random_booster(seed):
    random, frame, classes = random_table(seed, categories=seed % 2)
    kind = random.choice([XGBClassifier, XGBRegressor])
    settings = {"max_depth": int(random.integers(1, 7)), "booster": str(random.choice(["gbtree", "dart"]))}
    return Entry(kind(n_estimators=12, enable_categorical=True, n_jobs=1, **settings).fit(frame, classes), frame)


def for_batches(columns, **settings):
    frame, classes = large_table()
    model = XGBClassifier(n_estimators=40, learning_rate=0.05, min_child_weight=0, n_jobs=1, **settings)
    return Entry(model.fit(frame[columns], classes), frame[columns], {"optimize_for": "batches"}, has_op="CumSum")


def explained():
    frame, classes = large_table()
    model = XGBClassifier(n_estimators=3, enable_categorical=True, n_jobs=1).fit(frame, classes)
    return Entry(model, frame[:300], {"outputs": ["label", "contributions"]})


MODELS, MORE = split({f"seed {seed}": partial(random_booster, seed) for seed in range(30)}, every=5)
MODELS["batches"] = partial(for_batches, ["a", "b", "c", "few", "many"], enable_categorical=True)
MORE["deep batches"] = partial(for_batches, ["a", "b", "c"], max_depth=8)
MODELS["contributions"] = explained
MODELS["iris"] = on_iris
MODELS["linear"] = partial(on_iris, booster="gblinear")
MODELS["vector leaves"] = partial(on_iris, n_estimators=10, multi_strategy="multi_output_tree")
