"""A function of one request through the command line and the clients, with the function itself as the oracle."""

import gzip
import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import onnxhub
from tests.runtimes import FOLDER

APP = """
import json
import pydantic

def loan(applicant):
    if not 18 <= applicant["age"] <= 99 or applicant["income"] < 5000:
        raise ValueError("no loan")
    share = (applicant["debt"] or 0) / applicant["income"]
    answer = {"limit": {"amount": applicant["income"] * applicant.get("years", 3)}, "pair": [share, "of income"]}
    answer |= {"note": "" if share else "no debt", "is_old": True if applicant["age"] > 24 else None}
    if share > 0.1:
        answer["warning"] = applicant["city"].upper()
    return answer

def basket(event, context):
    order = json.loads(event["body"])
    total = sum(item["price"] * item["count"] for item in event["items"])
    best = [{"rank": rank, "share": total / rank} for rank in (1, 2)]
    return {"statusCode": 200, "body": json.dumps({"loud": [tag.upper() for tag in order["tags"]], "best": best})}

class House(pydantic.BaseModel):
    year: int = pydantic.Field(ge=1990, le=2030)
    score: float = pydantic.Field(ge=300, le=850)
    rate: float = pydantic.Field(gt=0, lt=1)
    rooms: int = 2

def price(house: House):
    return house.year + house.score * house.rate * house.rooms
"""


def loan(number):
    applicant = {"age": 20 + number, "income": 9000.5 + number, "debt": 400.5 * number or None, "city": "Köln"}
    return {"applicant": applicant | {"name": "Ann"} | ({"years": number} if number % 2 else {})}


def basket(number):
    items = [{"price": 1.5 * place, "count": number} for place in range(1 + number % 3)]
    return {"event": {"items": items, "body": json.dumps({"tags": ["a", "bé"][: number % 3]})}, "context": None}


CALLS = {"loan": list(map(loan, range(9))), "basket": list(map(basket, range(9)))}
RENAMED = {"loan": ["--rename-inputs", "name,b,c,d,e"], "basket": ["--rename-outputs", "a,b,c,d"]}
REFUSED = [
    ({"age": 30, "debt": None, "city": "x"}, "income.* is left out"),
    ({"age": None, "income": 9000, "debt": None, "city": "x"}, "age.* is null"),
    ({"age": 30, "income": 9000, "debt": None, "city": "x", "years": None}, "years.* is null"),
    ({"age": [30, 31], "income": 9000, "debt": None, "city": "x"}, "age.* has 2 items"),
    ({"age": 30, "income": 9000, "debt": None, "city": "x", "yaers": 1}, "the key 'yaers'"),
]


@pytest.fixture
def app(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shop.py").write_text(APP)
    for name, calls in CALLS.items():
        write_lines(f"{name}.jsonl", calls[:4])
    yield runpy.run_path("shop.py")
    sys.modules.pop("shop", None)


def write_lines(name, calls):
    Path(name).write_text("".join(json.dumps(call) + "\n" for call in calls))


def plain(answer):
    """JavaScript spells a JSON text in its own way."""
    return answer | {"body": json.loads(answer["body"])} if "body" in answer else answer


def output_of(*words, given=None, folder="served"):
    done = subprocess.run(words, input=json.dumps(given), capture_output=True, text=True, cwd=folder)
    assert done.returncode == 0, done.stderr
    return done.stdout


PYTHON_CLIENT = """
import json, sys
from handler import Handler
handler, (calls, refused) = Handler(), json.load(sys.stdin)
errors = []
for call in refused:
    try:
        errors.append(handler.call(call))
    except ValueError as error:
        errors.append(str(error))
print(json.dumps([handler.call_many(calls), list(map(handler.call, calls)), errors]))
"""
NODE_CLIENT = """
import { readFileSync } from "node:fs";
import { Handler } from "./handler.js";
const [handler, [calls, refused]] = [await Handler.load(), JSON.parse(readFileSync(0, "utf8"))];
const each = (all) => Promise.all(all.map((call) => handler.call(call).catch((error) => error.message)));
console.log(JSON.stringify([await handler.callMany(calls), await each(calls), await each(refused)]));
"""


@pytest.mark.parametrize("host", ["python", pytest.param("node", marks=pytest.mark.old_runtime)])
@pytest.mark.parametrize("name", CALLS)
def test_a_client_takes_and_gives_the_functions_own_shapes(host, name, app, cli):
    if host == "node" and not (FOLDER / "node").exists():
        pytest.skip("onnxruntime-node is not installed: `nox -s runtimes` does that")
    cli("convert", f"shop.py:{name}", "--calls", f"{name}.jsonl", "--no-verify", *RENAMED[name])
    cli("package", "shop.onnx", "--for", host, "-o", "served")
    if host == "node":
        Path("served/node_modules").symlink_to(FOLDER / "node" / "node_modules")
        client, self_test = ["node", "--input-type=module", "-e", NODE_CLIENT], ["node", "self_test.js"]
    else:
        client, self_test = [sys.executable, "-c", PYTHON_CLIENT], [sys.executable, "self_test.py"]
    assert "same answers on 24 rows" in output_of(*self_test)

    refused = REFUSED if name == "loan" else []
    given = [CALLS[name], [{"applicant": fields} for fields, _ in refused]]
    together, singly, errors = json.loads(output_of(*client, given=given))
    expected = [plain(app[name](**call)) for call in CALLS[name]]
    assert list(map(plain, together)) == list(map(plain, singly)) == expected
    for error, (_, pattern) in zip(errors, refused, strict=True):
        assert re.search(pattern, error)


def test_run_takes_calls_in_each_form(app, cli):
    assert "same answers as the function" in cli("convert", "shop.py:loan", "--calls", "loan.jsonl").output
    assert "same answers" in cli("verify", "shop.py:loan", "shop.onnx", "--calls", "loan.jsonl").output
    assert "years float64[N,1]" in cli("inspect", "shop.py:loan", "--calls", "loan.jsonl").output
    calls = CALLS["loan"]
    fields = [call["applicant"] for call in calls]
    write_lines("nested.jsonl", calls)
    write_lines("flat.jsonl", fields)
    pd.DataFrame(fields).to_csv("flat.csv", sep=";", index=False)
    expected = [app["loan"](**call)["limit"]["amount"] for call in calls]
    for data in (calls, fields, "nested.jsonl", "flat.jsonl", "flat.csv", pd.DataFrame(fields), pd.DataFrame(calls)):
        assert onnxhub.run("shop.onnx", data)["amount"].tolist() == expected

    table = pd.DataFrame(fields).drop(columns="years")
    table.to_csv("fewer.csv", index=False)
    for data in (table, "fewer.csv"):
        np.testing.assert_array_equal(onnxhub.run("shop.onnx", data)["amount"], table["income"] * 3)

    for given, pattern in REFUSED:
        write_lines("bad.jsonl", [calls[0], {"applicant": given}])
        assert re.search(rf"row 2 \(line 2\): .*{pattern}", cli("run", "shop.onnx", "bad.jsonl", status=1).output)
    with pytest.warns(UserWarning, match="does not read 'yaers'"):
        onnxhub.run("shop.onnx", [fields[0] | {"yaers": 9}])


def test_run_joins_batches_whose_lists_differ_in_length(app, cli):
    Path("basket.jsonl.gz").write_bytes(gzip.compress(Path("basket.jsonl").read_bytes()))
    cli("convert", "shop.py:basket", "--calls", "basket.jsonl.gz", "--no-verify")
    calls = [basket(1)] * 2500 + [basket(2)]
    write_lines("many.jsonl", calls)
    for data in ("many.jsonl", pd.DataFrame([call["event"] for call in calls[-2:]])):
        answers = onnxhub.run("shop.onnx", data)
        assert answers["loud"][-2:].tolist() == [["A", ""], ["A", "BÉ"]]
        assert answers["share"][-2:].tolist() == [[1.5, 0.75], [9.0, 4.5]]


def test_a_column_that_is_annotated_as_text_keeps_its_zeros(tmp_path):
    def area(code: str, size: float):
        return f"{code}: {size:.2f}"

    (table := tmp_path / "calls.csv").write_text("code;size\n007;2,5\n010;0,25\n")
    answers = onnxhub.run(onnxhub.convert(area, calls=table).model, table)
    assert answers["prediction"].tolist() == ["007: 2.50", "010: 0.25"]


def test_a_parameter_that_is_fixed_takes_no_other_value():
    file = onnxhub.convert(lambda x, days=4: x * days, calls=[{"x": 1.5}]).model
    assert onnxhub.run(file, [{"x": 2, "days": 4}])["prediction"].tolist() == [8]
    for data in ([{"x": 2, "days": 7}], pd.DataFrame({"x": [2], "days": [7]})):
        with pytest.raises(onnxhub.OnnxHubError, match="row 1: days is always 4"):
            onnxhub.run(file, data)


def test_a_default_is_filled_in_and_narrow_constraints_get_a_self_test(app, cli):
    cli("convert", "shop.py:price")
    house = {"year": 2000, "score": 400.0, "rate": 0.5}
    for data in ([house], pd.DataFrame([house]), [app["House"](**house)]):
        assert onnxhub.run("shop.onnx", data)["prediction"].tolist() == [app["price"](app["House"](**house))]
    cli("package", "shop.onnx", "--for", "python", "-o", "served")
    assert "same answers on 24 rows" in output_of(sys.executable, "self_test.py")
    assert len(set(map(str, json.loads(Path("served/self_test.json").read_text())["answers"]))) > 10
