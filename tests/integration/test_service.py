"""The HTTP service, in a process of its own, against the model's and the handler's own answers."""

import base64
import concurrent.futures
import io
import json
import runpy
import signal
import socket
import subprocess
import sys
from pathlib import Path

import flask
import jsonschema
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import onnxhub
from onnxhub.serving.packaging import write_package
from tests.servers import running

random = np.random.default_rng(0)
ROWS = pd.DataFrame({"age": random.uniform(18, 90, 200).round(1), "city": random.choice(["Graz", "Köln"], 200)})
RECORDS = ROWS.to_dict("records")
COLUMNS = make_column_transformer((StandardScaler(), ["age"]), (OneHotEncoder(), ["city"]))
MODEL = make_pipeline(COLUMNS, LogisticRegression()).fit(ROWS, np.where(ROWS.age > 50, "yes", "no"))
WITHOUT_ONNXHUB = "import runpy, sys; sys.modules['onnxhub'] = None; runpy.run_path('app.py', run_name='__main__')"


def packaged(folder, conversion):
    conversion.save(folder / "model.onnx")
    write_package(folder / "model.onnx", "http", folder / "served")
    return folder / "served"


def served(folder, conversion):
    return running([sys.executable, "-c", WITHOUT_ONNXHUB, "--port", "{port}"], cwd=packaged(folder, conversion))


def assert_described(server, record, answer):
    _, description = server.ask("GET", "/openapi.json")
    for name, value in (("Record", record), ("Answer", answer)):
        jsonschema.validate(value, description["components"]["schemas"][name])
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({}, description["components"]["schemas"]["Record"])


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    with served(tmp_path_factory.mktemp("table"), onnxhub.convert(MODEL, ROWS)) as server:
        yield server


def test_a_record_and_a_list_are_answered_in_kind(table):
    status, answers = table.predict(RECORDS)
    assert status == 200
    assert [answer["label"] for answer in answers] == MODEL.predict(ROWS).tolist()
    np.testing.assert_allclose([answer["probabilities"] for answer in answers], MODEL.predict_proba(ROWS))
    as_curl_sends_it = {"Content-Type": "application/x-www-form-urlencoded"}
    status, answer = table.predict(json.dumps(RECORDS[3]).encode(), as_curl_sends_it)
    assert (status, answer["probabilities"]) == (200, pytest.approx(answers[3]["probabilities"]))
    assert table.predict([]) == (200, [])
    assert_described(table, RECORDS[3], answer)


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ({"age": "old", "city": "Graz"}, 422, "age is 'old'"),
        ({"age": 30}, 422, "lacks city"),
        ({"age": None, "city": "Graz"}, 422, "missing"),
        ({"age": 30, "city": "Oslo"}, 422, "city"),
        ({"age": 30, "city": "\ud800"}, 422, "cannot score"),
        (7, 422, "must be a JSON object"),
        (b"{", 400, "not JSON"),
        (b"\xff\xfe\xfd", 400, "not JSON"),
        (b"[" * 100_000, 400, "nested too deeply"),
        ([{}] * 10_001, 413, "10,000 records"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_named_with_no_traceback_or_path(table, body, status, words):
    found, reply = table.predict(body)
    assert (found, list(reply)) == (status, ["error"])
    assert words in reply["error"]
    assert ".py" not in reply["error"] and ".cc" not in reply["error"]


def test_a_body_that_is_too_large_is_refused_before_it_is_read(table):
    with socket.create_connection(("127.0.0.1", table.port), timeout=30) as connection:
        connection.sendall(b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 40000000\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_bad_record_leaves_the_others_of_its_list_their_answers(table):
    status, reply = table.predict([RECORDS[0], {"age": 30, "city": "Oslo"}, RECORDS[1]])
    assert (status, [error["record"] for error in reply["errors"]]) == (422, [2])
    first, lacking, last = reply["answers"]
    assert lacking is None
    np.testing.assert_allclose([first["probabilities"], last["probabilities"]], MODEL.predict_proba(ROWS[:2]))


def test_callers_at_once_each_get_their_own_answer(table):
    bodies = [record | {"city": "Oslo"} if place % 7 == 0 else record for place, record in enumerate(RECORDS)]
    with concurrent.futures.ThreadPoolExecutor(16) as callers:
        replies = list(callers.map(table.predict, bodies))
    for place, ((status, answer), expected) in enumerate(zip(replies, MODEL.predict_proba(ROWS), strict=True)):
        assert status == (422 if place % 7 == 0 else 200)
        assert status == 422 or answer["probabilities"] == pytest.approx(expected)


def test_a_row_of_nan_is_no_answer(tmp_path):
    model = LinearRegression().fit(ROWS[["age"]], ROWS.age * 2)
    with served(tmp_path, onnxhub.convert(model, ROWS[["age"]])) as server:
        assert server.predict({"age": 4}) == (200, {"prediction": pytest.approx(8)})
        assert server.predict({"age": None})[0] == 422


def test_a_full_queue_is_refused_at_once(tmp_path):
    folder = packaged(tmp_path, onnxhub.convert(MODEL, ROWS, verify=False))
    scoring = folder / "scoring.py"
    scoring.write_text(scoring.read_text().replace("MOST_WAITING = 50_000", "MOST_WAITING = 5"))
    with running([sys.executable, "app.py", "--port", "{port}"], cwd=folder) as server:
        assert [server.predict(RECORDS[:count])[0] for count in (5, 6, 5)] == [200, 503, 200]


def test_it_does_not_start_unless_its_self_test_passes(tmp_path):
    folder = packaged(tmp_path, onnxhub.convert(MODEL, ROWS, verify=False))
    test = json.loads((folder / "self_test.json").read_text())
    test["answers"][0]["label"] = "other"
    (folder / "self_test.json").write_text(json.dumps(test))
    done = subprocess.run([sys.executable, "app.py", "--port", "0"], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert "differs in row 1" in done.stderr


def test_a_view_keeps_its_json_and_its_errors(tmp_path):
    app = flask.Flask(__name__)

    @app.post("/predict")
    def predict():
        person = flask.request.get_json()["person"]
        if person["age"] < 18:
            return {"error": "too young"}, 403
        chance = MODEL.predict_proba(pd.DataFrame([person]))[0][1]
        return {"result": {"approved": bool(chance > 0.5), "chance": round(chance, 3)}, "city": person["city"].upper()}

    calls = [{"json": {"person": record}} for record in RECORDS[:5]]
    with served(tmp_path, onnxhub.convert(predict, calls=calls)) as server:
        body = {"person": RECORDS[9]}
        expected = app.test_client().post("/predict", json=body).get_json()
        assert server.predict(body) == (200, expected)
        assert server.predict([body, body]) == (200, [expected, expected])
        assert server.predict({"person": {"age": 3, "city": "Graz"}}) == (403, {"error": "too young"})
        assert "'city'" in server.predict({"person": {"age": 30}})[1]["error"]
        assert_described(server, body, expected)


def test_an_image_comes_as_an_upload_and_never_as_a_path(tmp_path):
    def brightness(photo):
        return {"mean": float(np.asarray(Image.open(io.BytesIO(photo)).convert("L").resize((4, 4))).mean())}

    Image.fromarray(random.integers(0, 255, (9, 7, 3), np.uint8)).save(path := tmp_path / "photo.png")
    photo = path.read_bytes()
    part = b'--cut\r\nContent-Disposition: form-data; name="photo"; filename="a.png"\r\n\r\n' + photo + b"\r\n--cut--"
    as_form = {"Content-Type": "multipart/form-data; boundary=cut"}
    with served(tmp_path, onnxhub.convert(brightness, calls=[{"photo": photo}])) as server:
        assert server.predict(part, as_form) == (200, brightness(photo))
        assert server.predict(photo, {"Content-Type": "image/png"}) == (200, brightness(photo))
        assert server.predict({"photo": base64.b64encode(photo).decode()}) == (200, brightness(photo))
        assert server.predict({"photo": str(path)})[0] == 422
        assert "photo" in server.predict(b"no picture", {"Content-Type": "image/png"})[1]["error"]
        assert server.predict(b"no form", as_form)[0] == 400

    write_package(tmp_path / "model.onnx", "mlflow", folder := tmp_path / "for mlflow")
    predictor = runpy.run_path(str(folder / "code/onnxhub_pyfunc.py"))["_load_pyfunc"](folder / "data")
    assert predictor.predict([{"photo": base64.b64encode(photo).decode()}]).to_dict("records") == [brightness(photo)]
    with pytest.raises(ValueError, match="base64"):
        predictor.predict([{"photo": str(path)}])


def test_serve_finishes_its_requests_on_sigterm_and_leaves_nothing(tmp_path, monkeypatch):
    onnxhub.convert(MODEL, ROWS, verify=False).save(tmp_path / "model.onnx")
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    command = [sys.executable, "-m", "onnxhub", "serve", tmp_path / "model.onnx", "--port"]
    body = json.dumps(RECORDS[0]).encode()
    with running([*command, "{port}"], stdout=subprocess.PIPE) as server:
        assert f"http://127.0.0.1:{server.port}/predict" in server.process.stdout.readline().decode()
        second = subprocess.run([*command, str(server.port)], capture_output=True, text=True)
        assert (second.returncode, "give another --host or --port" in second.stderr) == (1, True)
        with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
            head = f"POST /predict HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n"
            connection.sendall(head.encode())
            assert connection.recv(100).startswith(b"HTTP/1.1 100")
            server.process.send_signal(signal.SIGTERM)
            connection.sendall(body)
            assert b"probabilities" in connection.makefile("rb").read()
        assert server.process.wait(30) == 0
    assert not [path for path in Path(temporary).iterdir() if path.name.startswith("onnxhub-")]


def test_mlflows_own_server(tmp_path):
    import mlflow

    onnxhub.convert(MODEL, ROWS, verify=False).save(tmp_path / "model.onnx")
    write_package(tmp_path / "model.onnx", "mlflow", folder := tmp_path / "served")
    rows = ROWS[:3]
    bodies = [
        {"dataframe_records": rows.to_dict("records")},
        {"dataframe_split": rows.to_dict("split", index=False)},
        {"instances": rows.to_dict("records")},
        {"inputs": rows.to_dict("list")},
    ]
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", folder, "--env-manager", "local"]
    with running([*command, "--host", "127.0.0.1", "--port", "{port}"], "/ping", cwd=tmp_path) as server:
        replies = [server.ask("POST", "/invocations", body) for body in bodies]
        replies.append(
            server.ask("POST", "/invocations", rows.to_csv(index=False).encode(), {"Content-Type": "text/csv"})
        )
        example = json.loads((folder / "serving_input_example.json").read_text())
        assert server.ask("POST", "/invocations", example)[0] == 200
    for status, reply in replies:
        assert status == 200, reply
        np.testing.assert_allclose([row["probabilities"] for row in reply["predictions"]], MODEL.predict_proba(rows))
    model = mlflow.pyfunc.load_model(str(folder))
    assert len(model.predict(model.input_example)) == 2
