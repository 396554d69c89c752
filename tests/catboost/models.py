"""Small CatBoost models on a seeded table with gaps and categories."""

import numpy as np
import pandas as pd

NUMBERS, CATEGORIES = ["price", "age"], ["shop", "city", "paid", "size"]


def table(seed, count=300):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"shop": random.choice([f"shop {n}" for n in range(12 + seed)], count)})
    frame["price"] = random.lognormal(size=count).round(2)
    frame["city"] = random.choice(["Köln", "東京", "Rome", "a city whose name goes on " * 3], count)
    frame["age"] = np.where(random.random(count) < 0.2, np.nan, random.integers(1, 60, count))
    frame["paid"] = random.choice(["yes", "no"], count)
    frame["size"] = random.integers(-2, 4 + seed, count)
    crossed = (frame.city == "Rome") ^ (frame.paid == "yes") ^ (frame["size"] > 1)
    signal = 2 * crossed + np.log(frame.price) * (frame.shop < "shop 4") + frame.age.isna()
    return frame, (signal + random.normal(size=count) / 3).to_numpy(float)


TRAIN, AMOUNT = table(0)
FRESH = table(2)[0]
"""It has shops and sizes that training did not see."""
YES, GRADE = (AMOUNT > 1) * 1, np.digitize(AMOUNT, [0.3, 2])


def unfitted(kind, **settings):
    return kind(**{"iterations": 12, "depth": 4} | settings, verbose=0, thread_count=1, allow_writing_files=False)


def on_numbers(kind, target, **settings):
    return unfitted(kind, **settings).fit(TRAIN[NUMBERS], target)


def on_categories(kind, target, **settings):
    return unfitted(kind, cat_features=CATEGORIES, **settings).fit(TRAIN, target)
