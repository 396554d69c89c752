"""Functions of one request, beside their files. Each side takes the same calls, and gives the same nested answers."""

import importlib
import itertools
import sys
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import onnxhub
from benchmarks.contest import one_at_a_time, runner, session
from benchmarks.timing import medians
from onnxhub.serving.packaging import write_package

NUMBERS, WORDS = ["age", "income", "debt"], ["plan", "city"]
KINDS = ["low", "mid", "top"]


def customers(seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.uniform(18, 90, (1000, 3)).round(2), columns=NUMBERS)
    return frame.assign(plan=random.choice(["basic", "plus", "team"], 1000), city=random.choice(["Graz", "Lyon"], 1000))


def with_scikit_learn(last, frame, target):
    columns = make_column_transformer((StandardScaler(), [*NUMBERS, "burden"]), (OneHotEncoder(), WORDS))
    model = make_pipeline(columns, last).fit(frame.assign(burden=frame["debt"] / frame["income"]), target)

    def predict(request):
        if request["income"] <= 0:
            raise ValueError("the income must be positive")
        row = pd.DataFrame([request])
        row["burden"] = row["debt"] / row["income"]
        chances = model.predict_proba(row)[0]
        return {"kind": KINDS[chances.argmax()], "chance": float(chances.max())}

    return predict


def with_keras(frame, target, *, calls_predict):
    import keras

    keras.utils.set_random_seed(0)
    scaler = StandardScaler().fit(frame[NUMBERS].to_numpy())
    layers = [keras.layers.Dense(64, "relu"), keras.layers.Dense(32, "relu"), keras.layers.Dense(3, "softmax")]
    model = keras.Sequential([keras.Input((3,)), *layers])
    model.compile("adam", "sparse_categorical_crossentropy")
    model.fit(scaler.transform(frame[NUMBERS].to_numpy()), target, epochs=2, verbose=0)

    def predict(request):
        row = scaler.transform(np.array([[request[name] for name in NUMBERS]]))
        chances = (model.predict(row, verbose=0) if calls_predict else np.asarray(model(row)))[0]
        return {"kind": KINDS[int(np.argmax(chances))], "chance": float(np.max(chances))}

    return predict


def _client(path, loaded):
    """The one that `onnxhub package` writes, on this session."""
    write_package(path, "python", path.with_suffix(""))
    with mock.patch("sys.path", [str(path.with_suffix("")), *sys.path]):
        client = importlib.import_module("handler").Handler()
    for module in ("handler", "model", "nesting"):
        del sys.modules[module]
    client.model.session = loaded
    return client


def _in_turn(function, calls):
    turns = itertools.cycle(calls)
    return lambda: function(next(turns))


def _measured(title, predict, frame, path):
    calls = frame.to_dict("records")
    onnxhub.convert(predict, calls=calls[:20], verify=False).save(path)
    loaded = session(path.read_bytes(), 1)
    client = _client(path, loaded)
    for ours, theirs in zip(client.call_many(calls[-50:]), map(predict, calls[-50:]), strict=True):
        if ours["kind"] != theirs["kind"] or not np.isclose(ours["chance"], theirs["chance"], rtol=1e-5):
            raise RuntimeError("the file gives other answers than the function")
    sides = [_in_turn(predict, calls), one_at_a_time(loaded, frame), _in_turn(client.call, calls)]
    sides += [runner(loaded, frame), lambda: client.call_many(calls)]
    python, file, by_client, batch, batch_by_client = (1000 * seconds for seconds in medians(sides, seconds=0.2))
    yield f"{title}: one request, ms", file, python
    yield "through the client, ms", by_client, python
    yield "1,000 requests, ms", batch, python * len(calls)
    yield "through the client, ms", batch_by_client, python * len(calls)


def handlers(folder):
    """Handlers of one request, beside the function"""
    frame = customers(0)
    target = np.digitize(frame["income"] - frame["debt"] + 10 * (frame["plan"] == "team"), [-10, 15])
    handlers = {
        "pandas, logistic": with_scikit_learn(LogisticRegression(), frame, target),
        "pandas, forest of 100 trees": with_scikit_learn(RandomForestClassifier(random_state=0), frame, target),
        "Keras, model.predict(row)": with_keras(frame, target, calls_predict=True),
        "Keras, model(row)": with_keras(frame, target, calls_predict=False),
    }
    for number, (title, predict) in enumerate(handlers.items()):
        yield from _measured(title, predict, customers(1), folder / f"handler{number}.onnx")
