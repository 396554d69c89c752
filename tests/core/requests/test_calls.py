"""How a function's requests are shown, how the leaves are named and typed, and what is refused."""

import datetime
import json
import logging
import sqlite3

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import onnxhub
from tests.core.requests.oracle import NUMBERS, REGRESSOR, TRAIN, assert_serves
from tests.core.trace.oracle import session_of


def amount(age, income, debt, unit="EUR"):
    return {"amount": REGRESSOR.predict([[age, income, debt]])[0], "unit": unit}


def ports(ports):
    return {port.name: port.dtype for port in ports}


def run(conversion, **columns):
    feeds = {name: np.array(cells).reshape(len(cells), -1) for name, cells in columns.items()}
    return [output.tolist() for output in session_of(conversion).run(None, feeds)]


@pytest.mark.parametrize("how", ["list", "frame", "sample", "csv", "jsonl", "json"])
def test_each_way_to_give_calls(how, tmp_path):
    rows = TRAIN[[*NUMBERS, "city"]][:9]
    rows.to_csv(tmp_path / "calls.csv", index=False, sep=";")
    rows.to_json(tmp_path / "calls.jsonl", orient="records", lines=True)
    rows.to_json(tmp_path / "calls.json", orient="records")
    given = {"list": rows.to_dict("records"), "frame": rows, "sample": rows}.get(how, tmp_path / f"calls.{how}")
    conversion = onnxhub.convert(amount, **{"sample" if how == "sample" else "calls": given})
    assert ports(conversion.report.inputs) == dict.fromkeys(NUMBERS, "float64")
    ours = run(conversion, age=[40.5], income=[20.0], debt=[3.0])
    assert ours == [[pytest.approx(amount(40.5, 20, 3)["amount"])], ["EUR"]]


def test_a_frame_for_a_function_of_one_request_says_what_to_type():
    with pytest.raises(onnxhub.OnnxHubError, match=r'--calls FILE.jsonl.*\{"age": \.\.\., "income": \.\.\.'):
        onnxhub.convert(amount, TRAIN[["age", "city"]])


def test_a_function_of_one_record_that_is_given_a_frame_says_so_too():
    def predict(record):
        return REGRESSOR.predict([[float(record["age"]), 1, 2]])[0]

    with pytest.raises(onnxhub.OnnxHubError, match="--calls"):
        onnxhub.convert(predict, TRAIN[NUMBERS])


@pytest.mark.parametrize(
    ("calls", "message"),
    [
        ([{"age": 1, "income": 2, "dept": 3}], "no parameter 'dept': it takes age, income, debt"),
        ([{"age": 1, "income": 2, "debt": 3}, {"age": "1", "income": 2, "debt": 3}], "age is of different kinds"),
        ([{"age": 1, "income": 2}], "parameter debt, which the calls do not give"),
        ([(1, 2, 3)], "a list of dicts"),
        ([], "a list of dicts"),
        ("absent.jsonl", "absent.jsonl"),
    ],
)
def test_bad_calls(calls, message):
    with pytest.raises(onnxhub.OnnxHubError, match=message):
        onnxhub.convert(amount, calls=calls)


def test_calls_for_a_model_are_refused():
    with pytest.raises(onnxhub.OnnxHubError, match="--calls is for a function"):
        onnxhub.convert(REGRESSOR, calls=[{"x": 1}])


def test_a_whole_number_is_still_an_int_to_the_code():
    conversion = onnxhub.convert(lambda age, k: f"{age} {'abc'[k]}", calls=[{"age": 30, "k": 1}])
    assert run(conversion, age=[41.0, 41.5], k=[0.0, -1.0]) == [["41 a", "41.5 c"]]
    with pytest.raises(Exception, match="TypeError"):
        run(conversion, age=[41.0], k=[0.5])


def test_leaves_of_one_name_are_told_apart_and_the_nesting_is_kept():
    def compare(order):
        moved = order["home"]["city"] != order["work"]["city"]
        return json.dumps(
            {"home": {"n": len(order["home"]["city"])}, "work": {"n": order["work"]["km"]}, "moved": moved}
        )

    call = {"order": {"home": {"city": "Graz", "zip": "8010"}, "work": {"city": "Lyon", "km": 9}}}
    conversion = onnxhub.convert(compare, calls=[call])
    assert list(ports(conversion.report.inputs)) == ["home.city", "work.city", "km"]
    assert ports(conversion.report.outputs) == {"home.n": "int64", "work.n": "float64", "moved": "bool"}
    metadata = {item.key: item.value for item in conversion.model.metadata_props}
    assert json.loads(metadata["request"])["record"]["order"]["record"]["work"]["record"]["city"] == {
        "tensor": "work.city"
    }
    assert json.loads(metadata["answer"])["json"]["record"]["home"] == {
        "record": {"n": {"tensor": "home.n", "gap": None, "type": "int"}}
    }


def test_dates_and_flags():
    def days(born: datetime.date, seen: datetime.datetime, is_new: bool, /):
        return {"days": (seen.date() - born).days + is_new, "next": seen + datetime.timedelta(days=7)}

    def call(row):
        seen = datetime.datetime.fromisoformat(row["start"])
        return {"born": datetime.date(2024 - row["age"], 2, 3), "seen": seen, "is_new": row["debt"] > 9}

    assert_serves(days, call, answer=lambda function, call: function(*call.values()))


def test_an_empty_text_is_no_missing_one_to_a_model():
    cities = pd.DataFrame({"city": pd.Series(["Graz", "Lyon", np.nan, "Graz"], dtype=object)})
    steps = SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"), Ridge()
    model = make_pipeline(*steps).fit(cities, [1, 9, 1, 2])

    def predict(city: str):
        return model.predict(pd.DataFrame({"city": [city]}))[0] + len(city)

    (ours,) = run(onnxhub.convert(predict), city=["", "Graz"])
    assert ours == pytest.approx([predict(""), predict("Graz")])


def test_an_error_in_the_place_of_a_text_is_a_guard_too():
    def grade(score, cap):
        try:
            if score > cap:
                raise ValueError("the score is above its cap")
            return "pass" if score / cap > 0.5 else "fail"
        except Exception as error:
            return f"Error: {error}"

    conversion = onnxhub.convert(grade, calls=[{"score": 3, "cap": 5}, {"score": 7, "cap": 5}])
    assert run(conversion, score=[1.0, 4.0], cap=[5.0, 5.0]) == [["fail", "pass"]]
    with pytest.raises(Exception, match="Error: the score is above its cap"):
        run(conversion, score=[9.0], cap=[5.0])


def test_logging_and_printing_are_muted(caplog, capsys):
    def noisy(age: float):
        logging.getLogger("app").error("got %s", age)
        print(age)
        return age + 1

    assert onnxhub.convert(noisy).report.verification.status == "same"
    assert not caplog.records
    assert not capsys.readouterr().out


def test_a_database_is_refused_with_the_function_that_converts():
    database = sqlite3.connect(":memory:")
    database.execute("create table served (amount)")

    def view(age, income):
        result = amount(age, income, 0)
        database.execute("insert into served values (?)", (result["amount"],))
        return result

    with pytest.raises(
        onnxhub.UnsupportedError, match=r"test_calls.py, line \d+: .*outside the process.*such as amount"
    ):
        onnxhub.convert(view, calls=[{"age": 30, "income": 9}])
    assert database.execute("select count(*) from served").fetchone() == (0,)
    database.close()


def test_no_answer_may_depend_on_a_context():
    class Context:
        memory = 128

    with pytest.raises(onnxhub.UnsupportedError, match="it uses context, but a file cannot take a Context"):
        onnxhub.convert(lambda x, context: x * context.memory, calls=[{"x": 1, "context": Context()}])
