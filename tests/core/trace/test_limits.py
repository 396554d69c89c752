"""What is refused, with its line and a way out, and what makes the file fail where it cannot answer."""

import concurrent.futures
import http.server
import sqlite3
import threading
import urllib.request

import numpy as np
import pandas as pd
import pytest

import onnxhub
from tests.core.trace.oracle import FRESH, SAMPLE, answers, assert_matches_python, by_row, defined, session_of

REFUSED = {
    "r.x + random.random()": "draws at random.*draw in fit",
    "r.x + np.random.default_rng().normal()": "draws at random",
    "hash(r.plan)": "hash",
    "eval('r.x')": "write the code out",
    "getattr(math, r.plan, 0)": "use a dict",
    "r.plan.encode('utf-16')": "can be traced only as",
    "np.nan_to_num(np.array([r.x]), copy=False)[0]": "copy=False",
    "pd.Series({'x': r.x}, dtype='Int64')['x']": "dtype=Int64",
}


@pytest.mark.parametrize("expression", REFUSED)
def test_a_refusal_gives_the_line_and_the_cause(expression):
    with pytest.raises(onnxhub.UnsupportedError, match=rf"rules\.py, line 2: .*{REFUSED[expression]}"):
        onnxhub.convert(by_row(expression), SAMPLE)


def test_a_generator_whose_cleanup_shows_is_not_left_early():
    source = """
    def rule(r):
        closed = []
        def steps():
            try:
                yield 1
                yield 2
            finally:
                closed.append(True)
        for step in steps():
            if step < r.n:
                break
        return len(closed)
    """
    with pytest.raises(onnxhub.UnsupportedError, match="line 6: a loop leaves this generator early"):
        onnxhub.convert(by_row(source), SAMPLE)


def test_an_answer_that_depends_on_earlier_calls_is_refused():
    source = """
    SEEN = []
    def rule(r):
        SEEN.append(r.x)
        return r.x - SEEN[0]
    """
    with pytest.raises(onnxhub.UnsupportedError, match=r"row to row|earlier call"):
        onnxhub.convert(by_row(source), SAMPLE)


def test_a_counter_between_calls_is_refused_and_left_as_it_is():
    names = defined("STATE = {'calls': 0}\ndef predict(X):\n    STATE['calls'] += 1\n    return X.x * STATE['calls']")
    with pytest.raises(onnxhub.UnsupportedError, match="an earlier call has changed"):
        onnxhub.convert(names["predict"], SAMPLE)
    assert names["STATE"] == {"calls": 0}


def test_nothing_is_written(tmp_path):
    def to_a_file(X):
        with (tmp_path / "log.txt").open("a") as file:
            file.write("called")
        return X.x

    with pytest.raises(onnxhub.UnsupportedError, match=r"test_limits.py, line \d+: .*changes files"):
        onnxhub.convert(to_a_file, SAMPLE)
    assert not list(tmp_path.iterdir())


def test_a_rate_from_a_database_is_not_frozen():
    database = sqlite3.connect(":memory:")

    def predict(X):
        return X.x * database.execute("select 1.5").fetchone()[0]

    with pytest.raises(onnxhub.UnsupportedError, match="takes what it fetches as an argument"):
        onnxhub.convert(predict, SAMPLE)
    database.close()


def test_a_rate_from_the_network_is_not_even_fetched():
    requests = []

    class Rates(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Rates) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def predict(X):
            try:
                rate = float(urllib.request.urlopen(f"http://127.0.0.1:{server.server_port}/euro").read())
            except Exception:
                rate = 1.0
            return X.x * rate

        with pytest.raises(onnxhub.UnsupportedError, match="uses the network"):
            onnxhub.convert(predict, SAMPLE)
        server.shutdown()
    assert requests == []


@pytest.mark.parametrize(
    ("expression", "column"),
    [
        ("r.n * r.n * r.n", np.array([3_000_000])),
        ("r.n << 40", np.array([2**30])),
        ("r.n + 2**62", np.array([2**62])),
    ],
)
def test_an_integer_never_wraps(expression, column):
    session = session_of(assert_matches_python(by_row(expression), FRESH[FRESH.n < 12]))
    with pytest.raises(Exception, match="beyond the file"):
        answers(session, pd.DataFrame({"n": column}))


def test_a_while_that_goes_on_for_too_long_fails():
    source = """
    def rule(r):
        left, turns = r.x, 0
        while left > 0:
            left, turns = left - 1, turns + 1
        return turns
    """
    session = session_of(assert_matches_python(by_row(source), FRESH[FRESH.x < 6000]))
    with pytest.raises(Exception, match="beyond the file"):
        answers(session, pd.DataFrame({"x": [1e6]}))


def test_floor_division_by_infinity():
    rows = pd.DataFrame({"x": [-1.0, 1.0, 0.0, -0.0]})
    for function in (by_row("r.x // math.inf"), lambda X: X.x // np.inf):
        assert answers(session_of(onnxhub.convert(function, SAMPLE)), rows) == [-1.0, 0.0, 0.0, 0.0]


def test_threads_trace_side_by_side():
    def convert(limit):
        session = session_of(onnxhub.convert(by_row(f"min(r.n, {limit}) if r.plan != 'pro' else -1"), SAMPLE))
        return max(answers(session, FRESH))

    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        assert list(pool.map(convert, [2, 3, 4])) == [2, 3, 4]


def test_the_verdict_gives_the_share_of_lines_that_probes_from_the_code_reached():
    source = """
    class Rules:
        BLOCKED = {"mallory"}
    def rule(r):
        if r.plan in Rules.BLOCKED:
            return 1
        if r.n * r.n == 2:
            return 2
        return 3
    """
    lines = onnxhub.convert(by_row(source), SAMPLE).report.verification.code_lines
    assert (lines.lines, lines.reached) == (6, 5)


def test_iso_times_with_offsets():
    def function(X):
        return pd.to_datetime(X.t, format="ISO8601", utc=True, errors="coerce").dt.hour

    session = session_of(onnxhub.convert(function, pd.DataFrame({"t": ["2024-01-15T10:00:00Z"]})))
    texts = ["2024-03-01T23:30:00+02:00", "2024-03-01 01:15:00.25-0530", "2024-03-01", "2024-02-30T00:00Z"]
    rows = pd.DataFrame({"t": texts})
    np.testing.assert_array_equal(answers(session, rows), function(rows))


def test_a_spelling_that_only_pandas_reads_fails_and_is_no_gap():
    conversion = onnxhub.convert(
        lambda X: pd.to_datetime(X.t, errors="coerce").dt.month, pd.DataFrame({"t": ["2024-01-15"]})
    )
    with pytest.raises(Exception, match="beyond the file"):
        answers(session_of(conversion), pd.DataFrame({"t": ["3 March 2024"]}))
