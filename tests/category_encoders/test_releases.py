"""Encoders that earlier releases pickled, held to the answers that those releases gave."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import onnxhub

ARCHIVES = sorted(Path(__file__).with_name("releases").glob("*.zip"))
CASES = [(path, member.stem) for path in ARCHIVES for member in zipfile.Path(path).iterdir() if member.suffix == ".pkl"]


@pytest.mark.parametrize(("path", "name"), CASES, ids=[f"{path.stem}-{name}" for path, name in CASES])
def test_old_encoder_gives_its_releases_answers(tmp_path, path, name):
    with zipfile.ZipFile(path) as archive:
        recorded = json.loads(archive.read("answers.json"))
        pickled = archive.extract(f"{name}.pkl", tmp_path)
    rows = pd.DataFrame(recorded["rows"])
    (ours,) = onnxhub.run(onnxhub.convert(pickled, rows[:3], verify=name == "Sum").model, rows).values()
    np.testing.assert_allclose(ours, recorded["answers"][name], rtol=1e-12)
