"""Flask's views and FastAPI's endpoints, with each framework's own test client as the oracle."""

import typing

import fastapi
import flask
import numpy as np
import pandas as pd
import pydantic
import pytest
from fastapi.responses import JSONResponse
from fastapi.testclient import TestClient
from flask import jsonify, request

import onnxhub
from tests.core.requests.oracle import CLASSIFIER, KINDS, NUMBERS, REGRESSOR, WORDS, assert_serves, pick, pipeline
from tests.core.trace.oracle import session_of


def through_flask(app, path="/predict"):
    app.json.sort_keys = False

    def answer(_, call):
        sent = {"json": call.get("json"), "data": call.get("form"), "query_string": call.get("args")}
        response = app.test_client().open(path.format(**call), method="GET" if "args" in call else "POST", **sent)
        return (response.json if response.is_json else response.text) if response.status_code == 200 else None

    return answer


def through_fastapi(app, body=None):
    def answer(_, call):
        query = {name: value for name, value in call.items() if name != body}
        response = TestClient(app).post("/predict", json=call.get(body), params=query)
        return response.json() if response.status_code == 200 else None

    return answer


def test_the_values_of_a_form_in_their_order():
    app, model = flask.Flask(__name__), CLASSIFIER

    @app.route("/predict", methods=["GET", "POST"])
    def predict():
        if request.method == "POST":
            features = [np.array([float(x) for x in request.form.values()])]
            return f"The class is {KINDS[model.predict(features)[0]]}"
        return flask.render_template("index.html")

    assert_serves(predict, lambda row: {"form": {x: str(row[x]) for x in NUMBERS}}, answer=through_flask(app))


def test_json_with_errors_of_each_kind():
    app, model = flask.Flask(__name__), pipeline()

    @app.post("/predict")
    def predict():
        data = request.get_json(force=True)
        app.logger.info("got %s", data)
        if not data or "age" not in data:
            return jsonify({"error": "no age"}), 400
        if data["age"] > 72:
            flask.abort(422, description=f"{data['age']} is too old")
        if data["city"] == "Turku":
            return flask.make_response(jsonify(error="no service there"), 404)
        try:
            if data["debt"] > 27:
                raise ValueError("the debt is too high")
            response = jsonify(success=True, chance=model.predict_proba(pd.DataFrame([data]))[0].tolist())
        except Exception as error:
            return jsonify({"success": False, "error": f"failed: {error}"})
        response.headers.add("Access-Control-Allow-Origin", "*")
        return response, 200

    conversion = assert_serves(
        predict,
        lambda row: {"json": pick(row, NUMBERS + WORDS)},
        answer=through_flask(app),
        fails=lambda answer: not answer["success"],
    )
    usual = {"age": 30.0, "income": 9.0, "debt": 1.0, "plan": "team", "city": "Graz"}
    changes = {
        "is too old": {"age": 99.0},
        "no service there": {"city": "Turku"},
        "failed: the debt is": {"debt": 50.0},
    }
    for message, change in changes.items():
        with pytest.raises(Exception, match=message):
            session_of(conversion).run(None, {name: np.array([[x]]) for name, x in (usual | change).items()})


def test_a_query_and_a_part_of_the_path():
    app = flask.Flask(__name__)

    @app.get("/predict/<plan>")
    def predict(plan):
        age, debt = request.args.get("age", type=int), request.args.get("debt", 3, type=float)
        return {"amount": REGRESSOR.predict([[age, len(plan), debt]])[0]}

    def call(row):
        return {"plan": row["plan"], "args": {name: str(row[name]) for name in NUMBERS[:: 2 + row["age"] % 2]}}

    assert_serves(predict, call, answer=through_flask(app, "/predict/{plan}"))


def test_a_template_is_refused_with_its_line_and_what_to_return():
    def predict():
        amount = REGRESSOR.predict([[float(request.form[name]) for name in NUMBERS]])[0]
        return flask.render_template("index.html", prediction_text=f"It costs {amount:.2f}")

    with pytest.raises(onnxhub.UnsupportedError, match=r"test_views.py, line \d+: .*template.*returns prediction_text"):
        onnxhub.convert(predict, calls=[{"form": dict.fromkeys(NUMBERS, "1")}])


def test_a_view_without_calls_says_what_to_type():
    def predict():
        return jsonify(request.json["x"] + 1)

    with pytest.raises(onnxhub.OnnxHubError, match=r'--calls FILE.jsonl.*\{"json": \.\.\.\}'):
        onnxhub.convert(predict)


class Note(pydantic.BaseModel):
    age: int = pydantic.Field(..., ge=21)
    income: float
    debt: float = 0


class Reply(pydantic.BaseModel):
    prediction: str
    chance: float


@pytest.mark.parametrize("shown", [True, False])
def test_a_body_a_response_model_and_an_exception(shown):
    app = fastapi.FastAPI()

    def get_model():
        return CLASSIFIER

    @app.post("/predict", response_model=Reply)
    async def predict(data: Note, tasks: fastapi.BackgroundTasks, model=fastapi.Depends(get_model)):  # noqa: B008
        if data.debt > data.income:
            raise fastapi.HTTPException(status_code=400, detail="the debt is above the income")
        chance = model.predict_proba([list(data.model_dump().values())])[0][1]
        tasks.add_task(print, chance)
        return {"prediction": "fake" if chance > 0.5 else "real", "chance": chance, "secret": data.income}

    call = lambda row: {"data": pick(row, NUMBERS)}  # noqa: E731
    conversion = assert_serves(predict, call, answer=through_fastapi(app, "data"), shown=shown)
    assert [port.name for port in conversion.report.outputs] == ["prediction", "chance"]


def test_constraints_of_a_query_and_a_json_response():
    app = fastapi.FastAPI()

    @app.post("/predict")
    def predict(
        age: typing.Annotated[int, fastapi.Query(le=70)], income: float = fastapi.Query(gt=15), debt: float = 2
    ):
        if debt > 25:
            return JSONResponse(status_code=409, content={"message": "too much debt"})
        return JSONResponse(status_code=200, content={"amount": REGRESSOR.predict([[age, income, debt]])[0]})

    assert_serves(predict, lambda row: pick(row, NUMBERS), answer=through_fastapi(app))


def test_the_json_of_a_raw_request():
    app = fastapi.FastAPI()

    @app.post("/predict")
    async def predict(request: fastapi.Request):
        body = await request.json()
        return {"label": int(CLASSIFIER.predict([body["features"]])[0])}

    call = lambda row: {"json": {"features": [row[name] for name in NUMBERS]}}  # noqa: E731
    assert_serves(predict, call, answer=through_fastapi(app, "json"))
