"""Runs under any release of scikit-learn from 0.20, on Python 3.7 or later: `save_models.py JOBS ARCHIVE`.

Fits each case in JOBS that this release can fit. The zip ARCHIVE gets each model's pickle, and the release's answers.
"""

import importlib
import json
import pickle
import pkgutil
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
import sklearn
from sklearn.base import BaseEstimator, clone

METHODS = ("predict", "predict_proba", "decision_function", "score_samples", "transform")


def public_names():
    for name in ("enable_hist_gradient_boosting", "enable_iterative_imputer", "enable_halving_search_cv"):
        if (sklearn.__version__ >= "0.21" and "halving" not in name) or sklearn.__version__ >= "0.24":
            importlib.import_module("sklearn.experimental." + name)
    packages = [found.name for found in pkgutil.iter_modules(sklearn.__path__) if found.name in sklearn.__all__]
    names = {}
    for package in [*packages, "feature_extraction.text", "gaussian_process.kernels"]:
        names.update(vars(importlib.import_module("sklearn." + package)))
    names.update(np=np, pd=pd, pipe=names["make_pipeline"], columns=names["make_column_transformer"])
    names["LOG_LOSS"] = "log_loss" if "log_loss" in names["SGDClassifier"].loss_functions else "log"
    names["selector"] = names.get("make_column_selector")
    return {name: value for name, value in names.items() if not name.startswith("_")}


def default_cases(names):
    """Every estimator of this release, as it comes."""
    for name, kind in sorted(names.items()):
        if isinstance(kind, type) and issubclass(kind, BaseEstimator):
            for target in ("two", "amount", "amounts"):
                is_classifier = hasattr(kind, "predict_proba") or "Classifier" in name or name.endswith("SVC")
                if (target == "two") == is_classifier and (target == "amounts") == name.startswith("MultiTask"):
                    yield [name + "()", "positive", target]


def restored(form, content):
    """Data comes as plain lists, since no other form is read by every release of NumPy and pandas."""
    if form == "frame":
        return pd.DataFrame({name: pd.Series(values, dtype=dtype) for name, (values, dtype) in content.items()})
    if form == "sparse":
        return scipy.sparse.csr_matrix(content)
    return content if form == "list" else np.array(content, form)


def plain(answer):
    if isinstance(answer, list):
        return [plain(part) for part in answer]
    return np.asarray(answer.toarray() if scipy.sparse.issparse(answer) else answer).tolist()


def fit_and_ask(model, x, y, train, asked):
    seeds = {name: 0 for name, value in model.get_params().items() if name.endswith("random_state") and value is None}
    model.set_params(**seeds).fit(x[:train], *([] if y is None else [y[:train]]))
    saved = pickle.dumps(model, 4)
    answers = {}
    for method in METHODS:
        try:
            answer = getattr(model, method)(x[-asked:])
        except Exception:
            continue
        if np.prod(getattr(answer, "shape", 1)) < 100_000:
            answers[method] = plain(answer)
    return saved, answers


def main(jobs_path, archive_path):
    jobs = json.loads(Path(jobs_path).read_text("utf-8"))
    names = public_names()
    cases = jobs["cases"] + (list(default_cases(names)) if jobs["defaults"] else [])
    index = []
    with zipfile.ZipFile(archive_path, "w") as archive:
        for source, inputs, target in cases:
            x, y = restored(*jobs["inputs"][inputs]), restored(*jobs["targets"][target])
            try:
                saved, answers = fit_and_ask(clone(eval(source, names)), x, y, jobs["train"], jobs["asked"])
            except Exception:
                continue  # this release lacks the class, a parameter, or support for such data
            if answers:
                archive.writestr(zipfile.ZipInfo(f"{len(index)}.pkl"), saved, zipfile.ZIP_DEFLATED)
                index.append({"source": source, "inputs": inputs, "target": target, "answers": answers})
        archive.writestr(zipfile.ZipInfo("answers.json"), json.dumps(index), zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
