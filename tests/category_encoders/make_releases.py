"""Saves encoders and their answers with an earlier release: `python make_releases.py`, in this folder.

The archives come from Python 3.8 and scikit-learn 0.24: 2.0.0, 2.2.2 and 2.5.1, with pandas 0.25, 1.0 and 1.3.
"""

import json
import pickle
import zipfile

import category_encoders
import numpy as np
import pandas as pd

random = np.random.RandomState(0)
rows = pd.DataFrame({"town_size": random.rand(40).round(2), "town": random.choice(["Ely", "Rye", "Wick", None], 40)})
rows = rows.fillna(np.nan).assign(land="UK")
fresh = pd.DataFrame({"town_size": 0.5, "town": ["Ely", "Rye", "Wick", "Looe", np.nan], "land": "UK"})
target = pd.Series(random.randint(0, 2, 40))
OPTIONS = {
    "Binary": {},
    "CatBoost": {},
    "Count": {"cols": list(rows)},
    "Hashing": {},
    "Helmert": {"drop_invariant": True},
    "OneHot": {"use_cat_names": True, "drop_invariant": True},
    "Ordinal": {},
    "Sum": {},
    "Summary": {},
    "Target": {},
}

with zipfile.ZipFile(f"releases/{category_encoders.__version__}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
    answers = {}
    for name, options in OPTIONS.items():
        if kind := getattr(category_encoders, f"{name}Encoder", None):
            encoder = kind(**options).fit(rows, target)
            archive.writestr(f"{name}.pkl", pickle.dumps(encoder, 4))
            answers[name] = encoder.transform(fresh).to_numpy(float).tolist()
    archive.writestr("answers.json", json.dumps({"rows": fresh.to_dict("list"), "answers": answers}))
