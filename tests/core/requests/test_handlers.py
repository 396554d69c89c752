"""Functions of one request, with the shapes that people's apps have."""

import datetime
import functools
import json
import logging
import pickle
import time

import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import LabelEncoder, StandardScaler

from tests.core.requests.oracle import (
    AMOUNT,
    CLASSIFIER,
    CODE,
    KINDS,
    NUMBERS,
    REGRESSOR,
    TRAIN,
    WORDS,
    YES,
    assert_serves,
    by_name,
    pick,
    pipeline,
)

logger = logging.getLogger(__name__)


def test_choices_of_a_form_coded_by_branches():
    def prediction(plan, city, income, debt):
        plan = 0 if plan == "basic" else 1
        if city == "Lyon":
            city = 40
        elif city == "Graz":
            city = 50
        else:
            city = 60
        if CLASSIFIER.predict([[city + plan, income, debt / 2]]) == 0:
            return "Rejected"
        return "Approved"

    assert_serves(prediction, by_name("plan", "city", "income", "debt"))


def test_a_price_in_a_sentence():
    model = GradientBoostingRegressor(n_estimators=8).fit(TRAIN[NUMBERS].to_numpy(), AMOUNT - 2)

    def predict(age, income, debt):
        output = round(model.predict([[2024 - (2024 - age), np.log(income) * 10, debt]])[0], 2)
        if output < 0:
            return "Sorry, you cannot sell this car"
        return "You can sell the car at {} after {} years".format(output, age)  # noqa: UP032

    assert_serves(predict, by_name(*NUMBERS))


def test_parts_of_a_date_in_a_text():
    def fare(start, income):
        day = int(pd.to_datetime(start, format="%Y-%m-%dT%H:%M").day)
        hour = datetime.datetime.fromisoformat(start).hour
        return {"fare": round(float(REGRESSOR.predict([[day, income, abs(hour - 12)]])[0]), 2)}

    assert_serves(fare, by_name("start", "income"))


def test_a_tuple_of_texts_as_an_array():
    scaler = StandardScaler().fit(TRAIN[NUMBERS].to_numpy())

    def diagnose(input_data):
        row = np.asarray(input_data, dtype=float).reshape(1, -1)
        prediction = CLASSIFIER.predict(scaler.transform(row) * 20 + 30)
        print(prediction)
        return "healthy" if prediction[0] == 0 else "at risk"

    assert_serves(diagnose, lambda row: {"input_data": [str(row[name]) for name in NUMBERS]})


def test_a_gateway_handler_with_statuses():
    model = pipeline()

    def handler(event, context):
        logger.info("request %s: %s", context.aws_request_id if context else "", json.dumps(event))
        try:
            body = json.loads(event["body"]) if isinstance(event.get("body"), str) else event
            missing = [name for name in NUMBERS + WORDS if name not in body]
            if missing or body["age"] > 70:
                return {"statusCode": 400, "body": json.dumps({"error": "too old"})}
            chance = model.predict_proba(pd.DataFrame([body]))[0, 1]
            answer = {"churn": bool(chance >= 0.5), "chance": float(chance)}
            return {"statusCode": 200, "headers": {"Content-Type": "application/json"}, "body": json.dumps(answer)}
        except Exception as error:
            return {"statusCode": 500, "body": json.dumps({"error": str(error)})}

    def call(row):
        return {"event": {"body": json.dumps(pick(row, NUMBERS + WORDS)), "httpMethod": "POST"}, "context": None}

    conversion = assert_serves(handler, call, fails=lambda answer: answer["statusCode"] != 200)
    assert [port.name for port in conversion.report.inputs] == NUMBERS + WORDS


def test_input_predict_and_output_functions():
    def input_fn(body, content_type):
        if content_type == "application/json":
            return np.array(json.loads(body)["instances"])
        raise ValueError(f"unsupported content type {content_type}")

    def invoke(body, content_type="application/json"):
        return json.dumps({"predictions": CLASSIFIER.predict_proba(input_fn(body, content_type)).tolist()})

    assert_serves(invoke, lambda row: {"body": json.dumps({"instances": [[row[name] for name in NUMBERS]]})})


def test_a_scoring_script_that_answers_with_its_error():
    cities = LabelEncoder().fit(TRAIN.city)

    def run(raw_data):
        try:
            data = json.loads(raw_data)
            return REGRESSOR.predict(np.array([[cities.transform([data["city"]])[0], *data["values"]]])).tolist()
        except Exception as error:
            return str(error)

    def call(row):
        return {"raw_data": json.dumps({"city": row["city"], "values": [row["income"], row["debt"]]})}

    assert_serves(run, call, fails=lambda answer: isinstance(answer, str))


def test_a_message_through_a_vectoriser():
    counts = CountVectorizer().fit(TRAIN.text)
    model = MultinomialNB().fit(counts.transform(TRAIN.text), TRAIN.text.str.contains("FREE"))

    def predict(message: str):
        data = [message.strip().lower()]
        vector = counts.transform(data).toarray()
        return {"label": "spam" if model.predict(vector)[0] else "ham", "sure": max(model.predict_proba(vector)[0])}

    assert_serves(predict, lambda row: {"message": row["text"]})


def test_dummies_brought_to_the_fitted_columns():
    X = pd.get_dummies(TRAIN[NUMBERS + WORDS])
    model, columns = LogisticRegression(max_iter=500).fit(X, YES), list(X.columns)

    def predict(payload):
        query = pd.get_dummies(pd.DataFrame([payload])).reindex(columns=columns, fill_value=0)
        return {"prediction": list(model.predict(query))}

    assert_serves(predict, lambda row: {"payload": pick(row, NUMBERS + WORDS)})


def test_classes_for_the_data_and_the_pipeline(tmp_path):
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(pipeline()))

    class CustomData:
        def __init__(self, age, income, debt, plan, city):
            self.age, self.income, self.debt, self.plan, self.city = age, income, debt, plan, city

        def as_frame(self):
            return pd.DataFrame({name: [value] for name, value in vars(self).items()})

    class PredictPipeline:
        def predict(self, features):
            try:
                with (tmp_path / "model.pkl").open("rb") as file:
                    model = pickle.load(file)
                return model.predict_proba(features)
            except Exception as error:
                raise RuntimeError(error) from error

    def predict(**fields):
        started = time.time()
        results = PredictPipeline().predict(CustomData(**fields).as_frame())
        logger.debug(f"took {time.time() - started:.3f} s")
        return results[0]

    assert_serves(predict, by_name(*NUMBERS, *WORDS))


def test_the_best_two_as_records():
    model = pipeline(np.array(KINDS)[CODE])

    def recommend(request):
        chances = model.predict_proba(pd.DataFrame(request, index=[0]))[0]
        best = np.argsort(chances)[-2:][::-1]
        return [{"kind": model.classes_[k], "chance": round(float(chances[k]) * 100, 2)} for k in best]

    assert_serves(recommend, lambda row: {"request": pick(row, NUMBERS + WORDS)})


def test_a_dict_of_chances_and_pairs_in_order():
    model = RandomForestClassifier(7, random_state=0, min_samples_leaf=9).fit(TRAIN[NUMBERS], np.array(KINDS)[CODE])

    def classify(age, income, debt):
        frame = pd.DataFrame([[age, income, debt]], columns=NUMBERS)
        chances = dict(zip(model.classes_, map(float, model.predict_proba(frame)[0]), strict=True))
        ranked = sorted(chances.items(), key=lambda pair: -pair[1])
        return {"chances": chances, "best": max(chances, key=chances.get), "ranked": ranked[:2]}

    assert_serves(classify, by_name(*NUMBERS))


def test_a_frame_that_is_encoded_column_by_column_and_given_back():
    encoder = LabelEncoder().fit(TRAIN.plan)

    def predict(record):
        frame = pd.DataFrame.from_dict([record])
        frame["city"] = frame["city"].map({"Lyon": 1, "Graz": 2}).fillna(0)
        for column in ["plan"]:
            frame[column] = encoder.transform(frame[column].astype(str))
        frame["score"] = REGRESSOR.predict(frame[["plan", "income", "city"]].values)
        frame["band"] = pd.cut(frame["income"], [0, 30, 60, 100], labels=KINDS).astype(str)
        return frame[["score", "band"]].to_dict(orient="records")[0]

    assert_serves(predict, lambda row: {"record": pick(row, ["income", *WORDS])})


def test_a_service_that_loads_on_first_use_and_counts(tmp_path):
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(REGRESSOR))

    class Service:
        def __init__(self):
            self._model, self.served = None, 0

        @property
        def model(self):
            if self._model is None:
                self._model = pickle.loads((tmp_path / "model.pkl").read_bytes())
            return self._model

        async def predict(self, features, *, scale=2):
            self.served += 1
            return self.model.predict(np.array([features])).item() * scale

    assert_serves(functools.partial(Service().predict, scale=3), lambda row: {"features": [row[x] for x in NUMBERS]})


def test_texts_and_numbers_in_one_array():
    encoder = LabelEncoder().fit(TRAIN.plan)

    def price(plan, age, income):
        X = np.array([[plan, age, income]])
        X[:, 0] = encoder.transform(X[:, 0])
        return f"${REGRESSOR.predict(X.astype(float))[0]:,.2f}"

    assert_serves(price, by_name("plan", "age", "income"))


def test_a_frame_of_zeros_filled_by_name():
    X = pd.get_dummies(TRAIN[["age", "city"]])
    model = Ridge().fit(X, AMOUNT)

    def predict(age, city):
        frame = pd.DataFrame(0, index=[0], columns=X.columns)
        frame["age"] = age
        if f"city_{city}" in frame.columns:
            frame.loc[0, f"city_{city}"] = 1
        return frame.assign(amount=model.predict(frame))[["amount"]].to_json(orient="records")

    assert_serves(predict, by_name("age", "city"))


def test_a_line_of_values():
    def predict(line):
        values = np.array([float(value) for value in line.split(",")])
        return {"label": CLASSIFIER.predict((values * 2).reshape(1, -1))[0], "centred": values - values.mean()}

    assert_serves(predict, lambda row: {"line": ",".join(str(row[x]) for x in NUMBERS[: 2 + (row["age"] > 25)])})


def test_a_series_of_chances_and_an_interval():
    model = pipeline(np.array(KINDS)[CODE])

    def classify(record):
        chances = pd.Series(model.predict_proba(pd.Series(record).to_frame().T)[0], index=model.classes_)
        best = chances.sort_values(ascending=False).head(2)
        return {"kinds": best.index.tolist(), "chances": best.values, "range": np.percentile(chances.values, [10, 90])}

    assert_serves(classify, lambda row: {"record": pick(row, NUMBERS + WORDS)})
