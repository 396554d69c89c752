"""A seeded table with gaps, rare values and dates, for the plugins of the encoder libraries."""

import pickle

import numpy as np
import pandas as pd


def table(seed, count=120):
    """Each seed adds a city and a size that the earlier ones lack."""
    random = np.random.default_rng(seed)
    cities = ["Köln", "Rome", "Rome", "Rome", "Oslo", "Oslo", "Lima", "Pune"][: 6 + seed]
    frame = pd.DataFrame(
        {
            "price": random.lognormal(size=count).round(2) + 0.01,
            "city": random.choice(cities, count),
            "port": pd.Series(random.choice(list("SSSCCQ"), count)).mask(random.random(count) < 0.15),
            "size": random.integers(1, 5 + seed, count),
            "age": np.where(random.random(count) < 0.2, np.nan, random.integers(1, 60, count)),
            "change": random.normal(0, 9, count).round(1),
            "when": pd.Timestamp("2023-12-01") + pd.to_timedelta(random.integers(0, 10**7, count), unit="s"),
        }
    )
    signal = np.log(frame.price) + (frame.city == "Rome") - frame["size"] / 3 + random.normal(size=count)
    return frame, signal.to_numpy(float)


TRAIN, AMOUNT = table(0)
FRESH = table(1)[0]
YES = (AMOUNT > 0) * 1
GRADE = np.digitize(AMOUNT, [-1, 0.5])


def pickled(model, folder):
    (path := folder / "model.pkl").write_bytes(pickle.dumps(model))
    return path
