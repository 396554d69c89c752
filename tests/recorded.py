"""Archives of files that an earlier release saved, each with an `expected.json` of that release's answers."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import onnxhub


def recorded_files(folder):
    """One test case, `(archive, name)`, for each saved file."""
    cases = []
    for path in sorted(folder.glob("*.zip")):
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if name != "expected.json"]
        cases += [pytest.param(path, name, id=f"{path.stem}/{name}") for name in names]
    return cases


def extracted(archive, name, folder):
    (path := folder / name).write_bytes(zipfile.Path(archive, name).read_bytes())
    return path


def assert_recorded_answers(archive, name, folder, **options):
    """Converts one file, holds it to the recorded answers, and gives the conversion's result."""
    expected = json.loads(zipfile.Path(archive, "expected.json").read_text())[name]
    rows = expected.pop("rows")
    result = onnxhub.convert(extracted(archive, name, folder), **options)
    answers = onnxhub.run(result.model, pd.DataFrame(rows) if isinstance(rows, dict) else np.array(rows))
    for actual, wanted in zip(answers.values(), expected.values(), strict=True):
        if actual.dtype.kind == "f":
            np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-6)
        else:
            assert actual.tolist() == wanted
    return result
