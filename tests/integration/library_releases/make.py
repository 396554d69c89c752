"""Saves models and their answers with earlier releases. Run it in this folder, on Python 3.7, after

pip install catboost==0.22 category_encoders==2.6.1 feature-engine==1.4.0
"""

import json
import pickle
from pathlib import Path

import category_encoders
import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from feature_engine import discretisation, encoding
from sklearn.pipeline import make_pipeline

random = np.random.RandomState(0)
rows = pd.DataFrame({"price": random.rand(60).round(2), "city": random.choice(list("abcde"), 60)})
score = rows.price + (rows.city > "b")
rows.to_csv("rows.csv", index=False)
answers = {}

for name, target in (
    ("words.cbm", np.where(score > 1, "yes", "no")),
    ("grades.cbm", np.digitize(score, [0.7, 1.4]) * 2),
):
    model = CatBoostClassifier(iterations=5, depth=3, cat_features=[1], verbose=0, allow_writing_files=False)
    model.fit(rows, target).save_model(name)
    answers[name] = [model.predict(rows).ravel().tolist(), model.predict_proba(rows).round(12).tolist()]

counts = CatBoostRegressor(5, depth=3, loss_function="Poisson", cat_features=[1], verbose=0, allow_writing_files=False)
counts.fit(rows, score).save_model("counts.cbm")
answers["counts.cbm"] = [counts.predict(rows).round(12).tolist()]

for name, steps in {
    "category_encoders.pkl": category_encoders.TargetEncoder(),
    "feature_engine.pkl": make_pipeline(discretisation.EqualWidthDiscretiser(), encoding.MeanEncoder()),
}.items():
    Path(name).write_bytes(pickle.dumps(steps.fit(rows, score)))
    answers[name] = [steps.transform(rows).round(12).to_numpy().tolist()]

Path("answers.json").write_text(json.dumps(answers))
