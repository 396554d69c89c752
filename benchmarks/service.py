"""`onnxhub serve` beside Flask under gunicorn with the pickle, each as one process on loopback."""

import asyncio
import json
import pickle
import re
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import onnxhub
from tests.servers import running

FLASK_APP = """
import pickle

import flask
import pandas as pd

app = flask.Flask(__name__)
with open("model.pkl", "rb") as file:
    model = pickle.load(file)


@app.post("/predict")
def predict():
    chances = model.predict_proba(pd.DataFrame([flask.request.get_json()]))[0]
    return {"label": int(chances.argmax()), "probabilities": chances.tolist()}


@app.get("/health")
def health():
    return {}
"""
MANY_REQUESTS = 100_000


def fitted():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.uniform(18, 90, (1000, 4)).round(2), columns=["age", "income", "debt", "visits"])
    rows = rows.assign(plan=random.choice(["basic", "plus", "team"], 1000), city=random.choice(["Graz", "Lyon"], 1000))
    columns = make_column_transformer((StandardScaler(), list(rows)[:4]), (OneHotEncoder(), ["plan", "city"]))
    target = rows["debt"] / rows["income"] + (rows["plan"] == "team") + random.normal(0, 0.3, 1000) > 1.5
    return make_pipeline(columns, xgboost.XGBClassifier(n_jobs=1)).fit(rows, target.astype(int)), rows


async def _caller(port, places, bodies, expected, seconds):
    """Asks over one connection for as long as the server keeps it, and holds each answer to its own row's."""
    writer = None
    for place in places:
        body = bodies[place % len(bodies)]
        start = time.perf_counter()
        if writer is None:
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
        head = f"POST /predict HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
        writer.write(f"{head}\r\n\r\n".encode() + body)
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        answer = json.loads(await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1])))
        seconds.append(time.perf_counter() - start)
        assert abs(answer["probabilities"][1] - expected[place % len(bodies)]) < 1e-5
        if b"connection: close" in head:
            writer.close()
            writer = None
    if writer is not None:
        writer.close()


def _process_ids(server):
    own = server.process.pid
    return [own, *map(int, Path(f"/proc/{own}/task/{own}/children").read_text().split())]


def _processor_seconds(server):
    threads = [path for pid in _process_ids(server) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def _megabytes(server):
    states = [Path(f"/proc/{pid}/status").read_text() for pid in _process_ids(server)]
    return max(int(re.search(r"VmRSS:\s+(\d+)", state)[1]) for state in states) / 1e3


def _load(server, bodies, expected, count, callers):
    """The server's processor time for a request, and the time of the slowest hundredth, in milliseconds."""
    places, seconds = iter(range(count)), []

    async def run():
        await asyncio.gather(*(_caller(server.port, places, bodies, expected, seconds) for _ in range(callers)))

    before = _processor_seconds(server)
    asyncio.run(run())
    assert len(seconds) == count
    return (_processor_seconds(server) - before) / count * 1e3, np.quantile(seconds, 0.99) * 1e3


def service(folder):
    """HTTP service: one-hot, scaler and XGBoost, beside Flask under gunicorn"""
    model, rows = fitted()
    (folder / "model.pkl").write_bytes(pickle.dumps(model))
    (folder / "flask_app.py").write_text(FLASK_APP)
    onnxhub.convert(model, rows).save(folder / "model.onnx")
    bodies = [json.dumps(record).encode() for record in rows.to_dict("records")]
    expected = model.predict_proba(rows)[:, 1].tolist()
    ours = [sys.executable, "-m", "onnxhub", "serve", "model.onnx", "--port", "{port}"]
    theirs = [sys.executable, "-m", "gunicorn", "--log-level", "error", "--bind", "127.0.0.1:{port}", "flask_app:app"]
    with running(ours, cwd=folder) as first, running(theirs, cwd=folder) as second:
        sides = first, second
        for side in sides:
            _load(side, bodies, expected, 100, 1)
        alone = [_load(side, bodies, expected, 1000, 1) for side in sides]
        yield "One request at a time: processor time (ms)", alone[0][0], alone[1][0]
        together = [_load(side, bodies, expected, 2000, 32) for side in sides]
        yield "32 callers: processor time for a request (ms)", together[0][0], together[1][0]
        yield "32 callers: the slowest hundredth (ms)", together[0][1], together[1][1]
        before = _megabytes(first)
        yield "Memory (MB)", before, _megabytes(second)
        _load(first, bodies, expected, MANY_REQUESTS, 32)
        yield f"Our memory after {MANY_REQUESTS:,} more requests, and before (MB)", _megabytes(first), before
