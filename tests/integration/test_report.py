"""The HTML report, as headless Chromium shows it."""

import html
import os
import pickle
import re
import shutil
import subprocess

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = "</pre></svg><img src=x onerror=\"document.title='run'\">'\\"


def shown(page):
    """The document after the browser has parsed and run it."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser and not os.environ.get("CI"):
        pytest.skip("install chromium to test the report")
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        browser,
        "--headless",
        *QUIET,
        *as_root,
        f"--user-data-dir={page.parent / 'profile'}",
        "--dump-dom",
        page.as_uri(),
    ]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


def test_page_of_a_failed_verification(demo, cli, wrong_scaler):
    cli("convert", "model.pkl", "--import", wrong_scaler, "--report", "page.html", status=3)
    page = shown(demo / "page.html")
    assert re.findall("<h2>(.*?)</h2>", page) == [
        "Inputs and outputs",
        "Differences",
        "Worst rows",
        "Latency",
        "Operators",
        "Run it",
    ]
    assert 'class="verdict different"' in page
    assert re.search(r'prepare/numbers/standardscaler[^<]*</title><rect[^>]*class="box bad"', page)
    assert not re.search(r"src=|href=|url\(|<script", page)


def test_names_stay_text_and_the_snippet_runs(demo, cli):
    frame = pd.DataFrame({MARKUP: ["", "b"]}).replace("", MARKUP)
    model = Pipeline([(MARKUP, OneHotEncoder(handle_unknown="ignore")), ("model", LogisticRegression())]).fit(
        frame, [MARKUP, "b"]
    )
    (demo / "odd.pkl").write_bytes(pickle.dumps(model))
    cli("convert", "odd.pkl", "--report", "page.html")
    page = shown(demo / "page.html")
    assert "<img" not in page
    assert "<title>onnxhub: odd.pkl</title>" in page
    assert MARKUP in map(html.unescape, re.findall("<td>(.*?)</td>", page))
    exec(html.unescape(re.search("<pre>(.*)</pre>", page, re.DOTALL)[1]), names := {})
    assert names["outputs"][1].shape == (1, 2)
