"""Trains a small pipeline on scikit-learn's wine data, and saves it with a few rows: `python train.py FOLDER`."""

import pickle
import sys
from pathlib import Path

import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

wine = load_wine(as_frame=True)
frame = wine.data[["alcohol", "proline"]].assign(
    colour=pd.cut(wine.data["color_intensity"], 3, labels=["pale", "medium", "deep"]).astype(object)
)
frame.loc[::11, "proline"] = frame.loc[::13, "colour"] = float("nan")

numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
words = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"))
prepare = ColumnTransformer([("numbers", numbers, ["alcohol", "proline"]), ("words", words, ["colour"])])
model = Pipeline([("prepare", prepare), ("forest", RandomForestClassifier(50, random_state=0))])
model.fit(frame, wine.target_names[wine.target])

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
(folder / "model.pkl").write_bytes(pickle.dumps(model))
frame[::20].to_csv(folder / "rows.csv", index=False)
print(f"wrote {folder / 'model.pkl'} and {folder / 'rows.csv'}")
