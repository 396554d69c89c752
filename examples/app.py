"""The README's handler. It loads the model that `python examples/train.py demo` saves."""

import joblib
import pandas as pd

model = joblib.load("demo/model.pkl")


def predict(wine):
    if not 5 <= wine["alcohol"] <= 20:
        raise ValueError("alcohol is in percent")
    chances = model.predict_proba(pd.DataFrame([wine]))[0]
    return {"cultivar": model.classes_[chances.argmax()], "chance": round(chances.max(), 2)}
