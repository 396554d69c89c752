"""Seeded random tables for forests and boosters. Small ones give the stumps and lone leaves that runtimes misread."""

import numpy as np
import pandas as pd


def large_table():
    """Rows enough for trees to take their form for batches, with gaps and categories, and three classes."""
    _, frame, classes = random_table(0, categories=True)
    return pd.concat([frame] * 2, ignore_index=True), np.tile(classes % 3, 2)


def random_table(seed, *, categories=False):
    """A generator for the model's settings, a frame with gaps, and classes from 0 on."""
    random = np.random.default_rng(seed)
    count = int(random.choice([30, 100, 600]))
    numbers = random.normal(size=(count, 3)).round(2)
    signal = numbers[:, 0] + random.choice([0, 0.5]) * random.normal(size=count)
    frame = pd.DataFrame(numbers, columns=["a", "b", "c"])
    frame.loc[random.random(count) < 0.1, "b"] = np.nan
    if categories:
        for name, levels in (("few", 5), ("many", int(random.choice([25, 40, 90])))):
            codes = random.integers(levels, size=count)
            signal = signal + random.normal(size=levels)[codes]
            texts = pd.Series([f"level {code}" for code in codes], dtype="category")
            frame[name] = texts.where(random.random(count) > 0.05)
    edges = np.quantile(signal, np.linspace(0, 1, random.integers(3, 6))[1:-1])
    return random, frame, np.digitize(signal, edges)
