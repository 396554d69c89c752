"""LightGBM's models for the runtime matrix."""

from functools import partial

from lightgbm import LGBMClassifier, LGBMRegressor

from tests.matrix.corpus import Entry, split
from tests.matrix.tables import large_table, random_table


def random_booster(seed, **settings):
    random, frame, classes = random_table(seed, categories=seed % 2)
    kind = random.choice([LGBMClassifier, LGBMRegressor])
    settings |= {"num_leaves": int(random.choice([2, 3, 31])), "min_child_samples": int(random.choice([2, 20]))}
    model = kind(n_estimators=12, min_data_per_group=2, cat_smooth=1, n_jobs=1, verbose=-1, **settings)
    return Entry(model.fit(frame, classes), frame)


def large(trees, **options):
    frame, classes = large_table()
    model = LGBMRegressor(n_estimators=trees, min_data_per_group=2, n_jobs=1, verbose=-1).fit(frame, classes)
    return Entry(model, frame, options, has_op="ScatterElements")


MODELS, MORE = split({f"seed {seed}": partial(random_booster, seed) for seed in range(30)}, every=5)
MODELS["batches"] = partial(large, 100, optimize_for="batches")
MORE["contributions"] = partial(large, 5, outputs=["contributions"])
MODELS["linear leaves"] = partial(random_booster, 2, linear_tree=True)
