"""LightGBM's models for the runtime matrix."""

from functools import partial

from lightgbm import LGBMClassifier, LGBMRegressor

from tests.matrix.corpus import Entry, split
from tests.matrix.tables import random_table


def random_booster(seed, **settings):
    random, frame, classes = random_table(seed, categories=seed % 2)
    kind = random.choice([LGBMClassifier, LGBMRegressor])
    settings |= {"num_leaves": int(random.choice([2, 3, 31])), "min_child_samples": int(random.choice([2, 20]))}
    model = kind(n_estimators=12, min_data_per_group=2, cat_smooth=1, n_jobs=1, verbose=-1, **settings)
    return Entry(model.fit(frame, classes), frame)


MODELS, MORE = split({f"seed {seed}": partial(random_booster, seed) for seed in range(30)}, every=5)
MODELS["linear leaves"] = partial(random_booster, 2, linear_tree=True)
