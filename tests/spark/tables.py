"""The rows that the pipelines are fitted on, and the odder rows that they score. Needs no pyspark."""

import numpy as np
import pyarrow as pa

WORDS = ["The", "quick", "Brown", "fox", "is", "good,", "bad", "a", "café", "ΟΔΟΣ", "42", "I", "😀", "x😀"]
ODD_TEXTS = ["", " ", "  two  gaps  ", "tab\there\nnext", "one", "a , b,,c ,", "never seen words", "THE İs\x0bfox"]


def columns(count, seed):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=count).round(2), (random.normal(size=count) * 3 + 1).round(2)
    shop, k = random.choice(list("pqrst"), count), random.integers(0, 4, count)
    signal = a + b / 3 + 2 * np.isin(shop, ["q", "t"]) - (k == 2) + random.normal(size=count)
    texts = [" ".join(random.choice(WORDS, random.integers(2, 9))) for _ in range(count)]
    found = {"a": a, "b": b, "shop": shop.tolist(), "k": k * 1.0, "n": random.integers(-3, 6, count), "flag": a > b}
    found |= {"single": a.astype(np.float32), "text": texts, "words": [text.split() for text in texts]}
    found |= {"vector": np.c_[a, b, k, np.ones(count)].tolist(), "counts": random.integers(0, 3, (count, 4)) * 1.0}
    found |= {"label": (signal > 0.8) * 1.0, "grade": np.digitize(signal, [0, 1.5]) * 1.0, "amount": np.exp(signal / 4)}
    found["counts"][:, 0] += found["counts"].sum(axis=1) == 0
    found |= {"counts": found["counts"].tolist(), "answer": np.where(signal > 0.8, "yes", "no").tolist()}
    found |= {"gaps": np.where(random.random(count) < 0.2, np.nan, b), "new_shop": shop.tolist(), "new_k": k * 1.0}
    found |= {"nulls": [None if i % 5 == 1 else x for i, x in enumerate(a.tolist())], "new_n": found["n"].copy()}
    return found | {"holes": [None if i % 4 == 1 else x for i, x in enumerate(found["n"].tolist())]}


def training():
    return pa.table(columns(120, 0))


def scoring():
    found = columns(24, 1)
    found["text"][: len(ODD_TEXTS)] = ODD_TEXTS
    found["new_shop"][2:4] = ["new", None]
    found["new_k"][4:6] = [4, 9]
    found["new_n"][6] = 77
    found["a"][:3] = [0, -0.0, 0.5]
    return pa.table(found)


def options(name):
    """`holes` is an integer column with nulls, which a sample shows as floats."""
    reads_holes = name in ("imputer", "feature_hasher", "sql_logic", "target_continuous")
    found = {"integer_columns": ["holes"]} if reads_holes else {}
    # This one reads the empty text, which must then not stand for null.
    return found | ({"missing_string": "<null>"} if name == "sql_logic" else {})
