"""Files that earlier releases of CatBoost and the encoder libraries saved give those releases' answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import onnxhub

FOLDER = Path(__file__).with_name("library_releases")
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


@pytest.mark.parametrize("name", ANSWERS)
def test_recorded_answers(name):
    rows = pd.read_csv(FOLDER / "rows.csv")
    model = onnxhub.convert(FOLDER / name, rows, verify=name.endswith((".pkl", "counts.cbm"))).model
    *labels, numbers = onnxhub.run(model, rows).values()
    assert [found.tolist() for found in labels] == ANSWERS[name][:-1]
    np.testing.assert_allclose(numbers, ANSWERS[name][-1], atol=1e-10)
