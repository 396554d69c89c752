"""CatBoost's models for the runtime matrix."""

from catboost import CatBoostClassifier, CatBoostRegressor

from tests.catboost.models import AMOUNT, FRESH, GRADE, NUMBERS, YES, on_categories, on_numbers
from tests.matrix.corpus import Entry

MODELS = {
    "numbers": lambda: Entry(on_numbers(CatBoostClassifier, GRADE), FRESH[NUMBERS]),
    "many trees": lambda: Entry(on_numbers(CatBoostRegressor, AMOUNT, iterations=290), FRESH[NUMBERS]),
    "counters": lambda: Entry(on_categories(CatBoostRegressor, AMOUNT), FRESH),
}
MORE = {"leaf-wise": lambda: Entry(on_numbers(CatBoostClassifier, YES, grow_policy="Lossguide"), FRESH[NUMBERS])}
