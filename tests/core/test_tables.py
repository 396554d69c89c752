import gzip
import io
import random
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from onnxhub.data.frames import as_frame
from onnxhub.data.readers.batches import Request
from onnxhub.data.readers.files import read_batches
from onnxhub.data.times import as_shown
from onnxhub.errors import OnnxHubError
from onnxhub.options import TableFormat
from onnxhub.verify import Sample

CLEAN = "age,income,zip,city\n31,1200.5,01234,Köln\n45,,00501,\n"
NAMES = {"names": ["age", "income"], "text_columns": ["zip", "city"]}
FRAME = pd.DataFrame({"age": [31, 45], "income": [1200.5, None], "zip": ["01234", "00501"], "city": ["Köln", None]})


def read_sample(path, names=(), text_columns=(), **flags):
    (batch,) = read_batches(path, Request([*names, *text_columns], text_columns, format=TableFormat.of(flags)))
    columns = {key: as_shown(column) for key, column in batch.columns.items()}
    return columns.get(0, columns)


def read(tmp_path, content, name="sample.csv", **options):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_sample(path, **options)


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


SAME_TABLE = {
    "clean": CLEAN,
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 with no mark": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows code page": CLEAN.encode("cp1252"),
    "end mark of DOS": CLEAN.encode("cp1252") + b"\x1a",
    "spreadsheet": saved(lambda file: pl.from_pandas(FRAME).write_excel(file, position="A3")),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "grouped decimal commas": CLEAN.replace(",", ";").replace("1200.5", "1.200,50"),
    "grouped thousands": CLEAN.replace("1200.5", '"1,200.50"'),
    "stated delimiter": "sep=|\n" + CLEAN.replace(",", "|"),
    "title": "Customers, by town\n\n" + CLEAN,
    "padded title": "Customers,,,\n,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "spaces": CLEAN.replace(",", ", "),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "word for missing": CLEAN.replace("45,,", "45,N/A,"),
    "index": FRAME.to_csv(),
    "gzip": gzip.compress(CLEAN.encode()),
    "json lines": FRAME.to_json(orient="records", lines=True),
    "parquet": FRAME.to_parquet(),
}


@pytest.mark.parametrize("options", [NAMES, {}], ids=["names known", "names unknown"])
@pytest.mark.parametrize("form", SAME_TABLE)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form, options):
    columns = read(tmp_path, SAME_TABLE[form], **options)
    assert list(columns) == ["age", "income", "zip", "city"]
    np.testing.assert_array_equal(columns["age"], np.array([31, 45]), strict=True)
    np.testing.assert_array_equal(columns["income"], np.array([1200.5, np.nan]), strict=True)
    assert columns["zip"].tolist() == ["01234", "00501"]
    assert columns["city"].tolist() == ["Köln", None]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["TRUE", "false"], np.array([True, False])),
        (["True", ""], np.array([1.0, np.nan])),
        (["007", "12"], np.array([7, 12])),
        (["−1.5e3", "inf"], np.array([-1500.0, np.inf])),
        (["1,500", "2,25"], np.array([1.5, 2.25])),
        (["1 500", "2"], np.array([1500.0, 2.0])),
        (["2024-02-01 10:30:00+01:00", ""], np.array(["2024-02-01T10:30", "NaT"], "datetime64[us]")),
        (["5 Mar 2024", "March 6, 2024 9:30"], np.array(["2024-03-05", "2024-03-06T09:30"], "datetime64[us]")),
        (["01/02/2024", "13/02/2024"], np.array(["2024-02-01", "2024-02-13"], "datetime64[us]")),
        (["2/13/2024 1:05 PM", "2/1/2024"], np.array(["2024-02-13T13:05", "2024-02-01"], "datetime64[us]")),
    ],
    ids=str,
)
def test_a_column_gets_its_type(tmp_path, cells, expected):
    text = "id;x\n" + "".join(f"a;{cell}\n" for cell in cells)
    np.testing.assert_array_equal(read(tmp_path, text, names=["x"])["x"], expected, strict=True)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.csv", "1.5,2\n3,4\n"),
        ("x.csv", "1,5;2\n3;4\n"),
        ("x.csv", "0,1\n1.5,2\n3,4\n"),
        ("x.txt", "1.5e+00 2.0e+00\n3.0e+00 4.0e+00\n"),
        ("x.jsonl", "[1.5, 2]\n[3, 4]\n"),
        ("x.bin", saved(np.save, np.asfortranarray([[1.5, 2], [3, 4]]))),
        ("x.npz", saved(np.savez_compressed, np.array([[1.5, 2], [3, 4]]))),
    ],
    ids=lambda value: str(value)[:12],
)
def test_numbers_with_no_names_are_one_array(tmp_path, name, content):
    np.testing.assert_array_equal(read(tmp_path, content, name), np.array([[1.5, 2], [3, 4]]), strict=True)


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        ("x;y\n1,500;2\n", {"decimal": ","}, 1.5),
        ("x;y\n1,500;2\n", {"decimal": "."}, 1500),
        ("x:y\n1:2\n", {"delimiter": ":"}, 1),
        ("x,y\nмир,2\n".encode("cp1251"), {"encoding": "cp1251"}, "мир"),
        ("x,y\n-999,2\n", {"na_values": "-999,?"}, np.nan),
        ("x,y\n€5 ½,2\n", {}, "€5 ½"),
    ],
)
def test_flags_settle_an_ambiguous_file(tmp_path, content, flags, expected):
    np.testing.assert_equal(read(tmp_path, content, names=["x"], **flags)["x"].tolist(), [expected])


def spreadsheet(*rows):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as workbook:
        sheet = workbook.add_worksheet()
        for place, row in enumerate(rows):
            sheet.write_row(place, 0, row)
    return file.getvalue()


@pytest.mark.parametrize(("text", "number"), [("1234,5", 1234.5), ("1.234,5", 1234.5), ("1,234.5", 1234.5)])
def test_a_spreadsheet_holds_a_number_as_text(tmp_path, text, number):
    content = spreadsheet(["x", "y", "version"], [text, 1.234, "1.2"], [], [0.125, 7, "3,4"])
    columns = read(tmp_path, content, names=["x", "y"])
    assert (columns["x"].tolist(), columns["y"].tolist()) == ([number, 0.125], [1.234, 7])


def test_a_spreadsheets_own_numbers_do_not_settle_its_texts(tmp_path):
    content = spreadsheet(["x"], ["1,500"], [0.5])
    with pytest.raises(OnnxHubError, match="'1,500' could mark decimals or thousands"):
        read(tmp_path, content, names=["x"])
    assert read(tmp_path, content, names=["x"], decimal=",")["x"].tolist() == [1.5, 0.5]


def test_the_sheet_with_the_models_columns_is_read(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "rows.xlsx") as workbook:
        workbook.add_worksheet().write(0, 0, "Exported today")
        workbook.add_worksheet().write_column(0, 0, ["x", 1, 2])
    assert read_sample(tmp_path / "rows.xlsx", names=["x"])["x"].tolist() == [1, 2]


def test_a_column_of_texts_may_have_an_index(tmp_path):
    texts = ["good, really", "bad"]
    assert read(tmp_path, pd.DataFrame({"text": texts}).to_csv(), text_columns=["X"])["text"].tolist() == texts


def test_a_sample_leaves_its_totals_row_out(tmp_path):
    columns = read(tmp_path, "x,y\n1,2\n3,4\nTotal,6\n", names=["x", "y"])
    assert (columns["x"].tolist(), columns["y"].tolist()) == ([1, 3], [2, 4])
    assert as_frame(tmp_path / "sample.csv", TableFormat(), []).to_dict("list") == {"x": [1, 3], "y": [2, 4]}


def scored_rows(tmp_path, content):
    (tmp_path / "rows.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return sum(len(batch.lines) for batch in read_batches(tmp_path / "rows.csv", Request(["x", "y"], streams=True)))


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (spreadsheet(["id", "x", "y"], ["a", 1, 0.1], ["b", 2, 0.2], ["Total", 3, 0.3]), 4),
        ("id,x,y\na,1,4\nb,2,6\n,,\nGrand Total:,3,5\nSource: ours,,\n", 5),
        ("id,x,y\n" + "a,1,2\n" * 5000 + "SUM,5000,\n", 5002),
        ("x,y\n1,2\n3,4\nTotal,6\n", 4),
    ],
    ids=["spreadsheet", "with a mean and a note", "many batches", "label among numbers"],
)
def test_a_totals_row_is_not_scored(tmp_path, content, line):
    with pytest.raises(OnnxHubError, match=f"line {line}.* totals row"):
        scored_rows(tmp_path, content)


@pytest.mark.parametrize("rows", ["BP,1,4\nEni,2,6\nTotal,5,2", "a,1,4\nb,2,6\nc,3,10", "a,1,4\nb,0,0\nTotal,1,4"])
def test_a_row_that_only_resembles_totals_is_scored(tmp_path, rows):
    assert scored_rows(tmp_path, f"id,x,y\n{rows}\n") == 3


def test_plain_text_is_one_text_a_line(tmp_path):
    assert read(tmp_path, 'Hello, you\n"Well, no\n', "x.txt").tolist() == ["Hello, you", '"Well, no']


def test_a_lone_column_keeps_its_decimal_commas_and_missing_values(tmp_path):
    np.testing.assert_array_equal(read(tmp_path, 'x\n1,5\n""\n2,25\n', names=["x"])["x"], [1.5, np.nan, 2.25])


def test_a_column_that_the_model_does_not_read_cannot_stop_it(tmp_path):
    assert read(tmp_path, "x,when\n1,01/02/2024\n", names=["x"])["x"].tolist() == [1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n", "is a Git LFS pointer"),
        ("x,y\n", "no rows"),
        ("x,y\n1,2\n3\n", "line 3: 1 cells where the table has 2"),
        ('x,y\n1,"2\n3,4\n', "line 2: a quotation mark"),
        ("x,x\n1,2\n", "2 columns named 'x'"),
        ("x;y\n1,500;2\n", "line 2, column x: the comma in '1,500'"),
        ("x,y\n1,a\n2,b\nTotal,c\n", "line 4, column x: 'Total' is not a number"),
        ("x,y\n12%,a\n", "not a plain number"),
        ("x,y\n01/02/2024,a\n", "more than one way"),
        (b"x,y\n" + b"1,a\n" * 300_000 + "1,Köln\n".encode("cp1252"), "name its encoding with --encoding"),
        ('{"x": ' + "[" * 200 + "]" * 200 + "}", "nested over 100 deep"),
        ('{"x": 1}\n{"x": \n', "not valid JSON"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a sample"),
        (saved(np.save, np.array([{}])), "pickled objects"),
        (saved(np.save, np.ones(99))[:-9], "cut short"),
        (FRAME.to_parquet()[:-9], "cut short"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_names_its_cause(tmp_path, content, message):
    with pytest.raises(OnnxHubError, match=message):
        read(tmp_path, content, names=["x"])


@pytest.mark.parametrize("writer", ["to_csv", "to_parquet"])
def test_a_time_with_a_zone_is_its_local_time_in_a_file_as_in_a_frame(tmp_path, writer):
    frame = pd.DataFrame({"when": pd.to_datetime(["2024-01-05 23:30", "2024-07-05 00:10"]).tz_localize("Europe/Oslo")})
    expected = np.array(["2024-01-05T23:30", "2024-07-05T00:10"], "datetime64[us]")
    np.testing.assert_array_equal(Sample(frame).arrays["when"], expected)
    np.testing.assert_array_equal(read(tmp_path, getattr(frame, writer)(index=False), names=["when"])["when"], expected)


@pytest.mark.parametrize(
    "form", sorted(SAME_TABLE.keys() - {"spreadsheet", "parquet", "json lines", "grouped thousands"})
)
def test_a_function_gets_the_frame_that_pandas_reads_from_the_clean_file(tmp_path, form):
    content = SAME_TABLE[form]
    (tmp_path / "rows.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    frame = as_frame(tmp_path / "rows.csv", TableFormat(), [])
    pd.testing.assert_frame_equal(frame[list(FRAME)], pd.read_csv(io.StringIO(CLEAN)))


def test_a_function_gets_grouped_numbers_as_text_unless_the_decimal_mark_is_given(tmp_path):
    (path := tmp_path / "rows.csv").write_text(SAME_TABLE["grouped thousands"], encoding="utf-8")
    assert as_frame(path, TableFormat(), notices := [])["income"][0] == "1,200.50"
    assert "--decimal" in notices[0]
    assert as_frame(path, TableFormat(decimal="."), [])["income"][0] == 1200.5


def test_a_line_past_the_limit_is_refused_without_reading_on(monkeypatch):
    class Endless(io.RawIOBase):
        served = 0

        def readable(self):
            return True

        def readinto(self, buffer):
            buffer[:] = (b"1," * len(buffer))[: len(buffer)]
            self.served += len(buffer)
            return len(buffer)

    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(stream := Endless())))
    with pytest.raises(OnnxHubError, match="line 1 has over 16,777,216 characters, the limit"):
        list(read_batches(Path("-"), Request(streams=True)))
    assert stream.served < 20 << 20


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(OnnxHubError, match="No such file"):
        read_sample(tmp_path / "none.csv")


@pytest.mark.parametrize("form", ["clean", "grouped decimal commas", "utf-16", "gzip", "json lines", "parquet", "npz"])
def test_a_damaged_file_is_read_or_refused(tmp_path, form):
    whole = SAME_TABLE.get(form) or saved(np.savez, age=np.arange(3))
    whole = whole.encode() if isinstance(whole, str) else whole
    rng, refused = random.Random(0), 0
    for _ in range(200):
        data = bytearray(whole[: rng.choice([len(whole), rng.randrange(1, len(whole))])])
        data[rng.randrange(len(data))] = rng.choice([rng.randrange(256), *b'\n,;"[.'])
        try:
            read(tmp_path, bytes(data), **rng.choice([NAMES, {}]))
        except OnnxHubError:
            refused += 1
    assert refused
