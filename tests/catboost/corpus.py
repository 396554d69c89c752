"""CatBoost's models for the runtime matrix."""

import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor

from tests.catboost.models import AMOUNT, FRESH, GRADE, NUMBERS, YES, on_categories, on_numbers
from tests.matrix.corpus import Entry

MODELS = {
    "numbers": lambda: Entry(on_numbers(CatBoostClassifier, GRADE), FRESH[NUMBERS]),
    "many trees": lambda: Entry(on_numbers(CatBoostRegressor, AMOUNT, iterations=290), FRESH[NUMBERS]),
    "counters": lambda: Entry(on_categories(CatBoostRegressor, AMOUNT), FRESH),
}


def for_batches():
    model = on_numbers(CatBoostRegressor, AMOUNT, iterations=600)
    return Entry(model, pd.concat([FRESH[NUMBERS]] * 8), {"optimize_for": "batches"}, has_op="MatMulInteger")


MORE = {
    "batches": for_batches,
    "leaf-wise": lambda: Entry(on_numbers(CatBoostClassifier, YES, grow_policy="Lossguide"), FRESH[NUMBERS]),
}
