"""`onnxhub run` on tables as people have them, against the model's own answers for what pandas reads."""

import io
import json
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import onnxhub

RUN = [sys.executable, "-m", "onnxhub", "run", "model.onnx"]
random = np.random.default_rng(0)
COUNT = 20_000
ROWS = pd.DataFrame(
    {
        "id": [f"{number:06}" for number in range(COUNT)],
        "age": np.where(random.random(COUNT) < 0.1, np.nan, random.integers(18, 80, COUNT)),
        "town": random.choice(np.array(["Köln", "Oslo", np.nan], object), COUNT),
    }
)


def fitted(rows, last=None, y=None, unknown="ignore"):
    columns = make_column_transformer((SimpleImputer(), ["age"]), (OneHotEncoder(handle_unknown=unknown), ["town"]))
    y = rows.town.isna() * 50 + rows.age.fillna(0) + (rows.town == "NA") * 9 if y is None else y
    model = make_pipeline(columns, last or Ridge()).fit(rows[["age", "town"]], y)
    onnxhub.convert(model, verify=False).save("model.onnx")
    return model


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def model():
    return fitted(ROWS[:300])


def predictions(result):
    return pd.read_csv(io.StringIO(result.stdout))["prediction"]


WRITE = {
    "csv": lambda rows, name: rows.to_csv(name, index=False),
    "jsonl": lambda rows, name: rows.to_json(name, orient="records", lines=True),
    "parquet": lambda rows, name: rows.to_parquet(name),
}
READ = {
    "csv": lambda name: pd.read_csv(name, dtype={"id": str, "town": object}),
    "jsonl": lambda name: pd.read_json(name, lines=True, dtype={"id": str}),
    "parquet": pd.read_parquet,
}


@pytest.mark.parametrize("given", WRITE)
@pytest.mark.parametrize("wanted", READ)
def test_several_batches_from_each_format_to_each(model, cli, given, wanted):
    WRITE[given](ROWS, f"rows.{given}")
    cli("run", "model.onnx", f"rows.{given}", "--keep", "id", "-o", f"scores.{wanted}")
    scores = READ[wanted](f"scores.{wanted}")
    assert scores["id"].tolist() == ROWS["id"].tolist()
    np.testing.assert_allclose(scores["prediction"], model.predict(ROWS))


@pytest.mark.parametrize("given", WRITE)
def test_standard_input(model, given):
    WRITE[given](ROWS, "rows")
    done = subprocess.run([*RUN, "--json"], input=Path("rows").read_bytes(), capture_output=True, check=True)
    np.testing.assert_allclose(json.loads(done.stdout)["prediction"], model.predict(ROWS))


def test_python_function_batches_too(model):
    np.testing.assert_allclose(onnxhub.run("model.onnx", ROWS)["prediction"], model.predict(ROWS))


def test_a_graph_whose_rows_depend_on_each_other_gets_them_all_at_once():
    graph = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 13]> g (double[N, 1] x) => (double[N, 1] y)'
        "{ mean = ReduceMean<axes = [0]>(x)  y = Sub(x, mean) }"
    )
    x = np.arange(20_000.0)[:, None]
    np.testing.assert_allclose(onnxhub.run(graph, x)["y"], x - x.mean())


@pytest.mark.parametrize("word", ["NA", "N/A", "None", "null"])
def test_a_word_for_missing_is_missing_unless_the_model_knows_it(model, cli, word):
    Path("rows.csv").write_text(f"age,town\n30,{word}\n")
    assert predictions(cli("run", "model.onnx", "rows.csv"))[0] == pytest.approx(model.predict(READ["csv"]("rows.csv")))
    knowing = fitted(ROWS[:300].replace("Oslo", word))
    as_written = pd.read_csv("rows.csv", keep_default_na=False)
    assert predictions(cli("run", "model.onnx", "rows.csv"))[0] == pytest.approx(knowing.predict(as_written))


def test_the_training_file_serves_as_a_sample_with_its_words_for_missing():
    ROWS[:50].to_csv("rows.csv", index=False, na_rep="NA")
    assert onnxhub.convert(fitted(ROWS[:50], unknown="error"), "rows.csv").report.verification.status == "same"


def test_a_row_of_empty_cells_is_a_row_wherever_it_stands(model, cli):
    Path("rows.csv").write_text("age,town\n,\n30,Oslo\n\n,\n40,Köln\n,\n\n", encoding="utf-8")
    result = cli("run", "model.onnx", "rows.csv")
    np.testing.assert_allclose(predictions(result), model.predict(pd.read_csv("rows.csv")))
    assert "all cells are empty in row 1 and 2 more" in result.stderr


def unnamed(width):
    x = random.normal(size=(20, width))
    model = make_pipeline(SimpleImputer(), Ridge()).fit(x, x @ np.arange(1, width + 1))
    onnxhub.convert(model, verify=False).save("model.onnx")
    return model


@pytest.mark.parametrize(
    ("text", "flags", "rows"),
    [
        (",\n1,2\n", [], [[np.nan, np.nan], [1, 2]]),
        ("1,\n2,\n", [], [[1, np.nan], [2, np.nan]]),
        ("Title,\n,\n1,2\n3,4\n", [], [[1, 2], [3, 4]]),
        ("0,1\n1.5,1.0\n1.0,0.5\n", [], [[1.5, 1], [1, 0.5]]),
        (",0,1\n0,1,1\n", [], [[1, 1]]),
        ("0,1\n1,1\n", ["--header"], [[1, 1]]),
        ("0,1\n1,1\n", ["--no-header"], [[0, 1], [1, 1]]),
        ("2019,2020\n1,1\n", ["--header"], [[1, 1]]),
        ("0\n1.5\n2.5\n", [], [[1.5], [2.5]]),
        ("a\n1\n\n2\n\n", [], [[1], [np.nan], [2]]),
    ],
)
def test_the_first_row_is_data_or_names(cli, text, flags, rows):
    model = unnamed(len(rows[0]))
    Path("rows.csv").write_text(text)
    np.testing.assert_allclose(predictions(cli("run", "model.onnx", "rows.csv", *flags)), model.predict(rows))


def test_a_first_row_that_could_be_either_is_refused(cli):
    unnamed(2)
    Path("rows.csv").write_text("about 1,2\n1,1\n1,0\n")
    assert "give --header or --no-header" in cli("run", "model.onnx", "rows.csv", status=1).stderr
    Path("rows.csv").write_text("0,1\n1,1\n1,0\n")
    assert "give --header or --no-header" in cli("run", "model.onnx", "rows.csv", status=1).stderr
    assert len(onnxhub.run("model.onnx", "rows.csv", header=False)["prediction"]) == 3


@pytest.mark.parametrize(
    ("name", "text", "texts"),
    [
        ("rows.txt", "\ngood\n\nNA\r\n", ["", "good", "", "NA"]),
        ("rows.csv", "opinion\ngood film\n\nNA\nbad film\n", ["good film", "", "NA", "bad film"]),
        ("rows.csv", "good\nbad\ngood\n", ["good", "bad", "good"]),
        ("rows.csv", "good film\nbad film\n", None),
        ("rows.jsonl", '"good"\n""\n', ["good", ""]),
    ],
)
def test_no_text_is_lost(cli, name, text, texts):
    model = make_pipeline(TfidfVectorizer(), Ridge()).fit(["good", "bad", "NA"], [1, 2, 7])
    onnxhub.convert(model, verify=False).save("model.onnx")
    Path(name).write_text(text)
    if texts is None:
        assert "--no-header" in cli("run", "model.onnx", name, status=1).stderr
    else:
        np.testing.assert_allclose(predictions(cli("run", "model.onnx", name)), model.predict(texts))


def test_kept_cells_go_from_csv_to_csv_as_they_stood(model, cli):
    ids = ["-NxQ3f", "+49 30 1234567", "=1+1", "007", "NA", " a ", 'two\r\n"lines"', "12345678901234567890123", ""]
    pd.DataFrame({"@id": ids, "age": 30, "town": "Oslo"}).to_csv("rows.csv", index=False)
    cli("run", "model.onnx", "rows.csv", "--keep", "@id", "-o", "out.csv")
    assert pd.read_csv("out.csv", dtype=str, keep_default_na=False)["@id"].tolist() == ids


def test_unseen_values_are_counted_with_examples(model, cli):
    Path("rows.csv").write_text("age,town\n1,oslo\n1,Oslo \n1,oslo\n1,Oslo\n1,\n")
    note = "note: town has 3 values that the model has never seen, such as 'oslo', 'Oslo '\n"
    assert cli("run", "model.onnx", "rows.csv").stderr == note


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"town": "Bern"}, "row 19001 (line 19002) of this data: columntransformer/onehotencoder: column 'town'"),
        ({"age": "old"}, "line 19002, column age: 'old' is not a number"),
    ],
)
def test_a_late_failure_names_row_and_column_and_leaves_the_old_output(cli, change, message):
    fitted(ROWS[:300], unknown="error")
    rows = ROWS.astype(object)
    rows.loc[19_000, list(change)] = list(change.values())
    rows.to_csv("rows.csv", index=False)
    Path("scores.csv").write_text("old")
    assert message in cli("run", "model.onnx", "rows.csv", "-o", "scores.csv", status=1).stderr
    assert Path("scores.csv").read_text() == "old"
    assert not list(Path().glob(".*"))


def test_cells_that_a_spreadsheet_would_evaluate_are_escaped(cli):
    fitted(ROWS[:300], LogisticRegression(), np.where(ROWS.age[:300] > 0, "=1+1", "+"))
    ids = ["@SUM(A1)", "-2+3", "\t=1", "+", "-1", "-", "+1.5e3", "a=b", "x\r=1"]
    pd.DataFrame({"=id": ids, "age": 30, "town": "Oslo"}).to_json("rows.jsonl", orient="records", lines=True)
    result = cli("run", "model.onnx", "rows.jsonl", "--keep", "=id", "-o", "out.csv")
    scores = pd.read_csv("out.csv", dtype=str)
    assert scores["'=id"].tolist() == [*(f"'{text}" for text in ids[:3]), *ids[3:]]
    assert set(scores["label"]) == {"'=1+1"}
    assert "--no-escape" in result.stderr
    assert "'" not in cli("run", "model.onnx", "rows.jsonl", "--keep", "=id", "--no-escape").output


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_nothing_behind(model, number):
    def listen():  # under nohup, the signal would be ignored
        signal.signal(number, signal.SIG_DFL)

    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*RUN, "-o", "out.csv"], preexec_fn=listen, **pipes) as process:
        process.stdin.write(ROWS.to_csv(index=False).encode() * 5)  # more than a pipe holds, so it is being read
        while not list(Path().glob(".onnxhub-*")):
            time.sleep(0.05)
        process.send_signal(number)
        assert (process.wait(60), process.stderr.read()) == (128 + number, b"error: terminated\n")
    assert [path.name for path in Path().iterdir()] == ["model.onnx"]


def test_a_closed_pipe_ends_quietly_and_a_full_disk_is_named(model):
    ROWS.to_csv("rows.csv", index=False)
    with subprocess.Popen([*RUN, "rows.csv"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (141, b"")
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run([*RUN, "rows.csv"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "the disk is full" in done.stderr


def test_batches_are_scored_together_in_order_and_few_ahead():
    from onnxhub.serving.parallel import in_order

    both_running, read = threading.Barrier(2, timeout=30), []

    def items():
        for item in range(8):
            read.append(item)
            yield item
        raise onnxhub.OnnxHubError("a bad row")

    def doubled(item):
        both_running.wait()
        return item * 2

    found = []
    with pytest.raises(onnxhub.OnnxHubError, match="a bad row"):
        for item, result in in_order(doubled, items(), 2):
            assert len(read) <= item + 3
            found.append(result())
    assert found == list(range(0, 16, 2))
