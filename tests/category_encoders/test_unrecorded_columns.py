"""A pickle that lacks `feature_names_in_`."""

import pickle

import category_encoders
import numpy as np
import pandas as pd
import pytest

import onnxhub

ROWS = pd.DataFrame({"size": [1.0, 2.0, 3.0], "town": ["Ely", "Rye", "Wick"]})


def saved(encoder, rows, folder):
    expected = encoder.fit(rows).transform(rows)
    del encoder.feature_names_in_
    (folder / "encoder.pkl").write_bytes(pickle.dumps(encoder))
    return folder / "encoder.pkl", expected


def test_the_columns_are_found_from_the_outputs(tmp_path):
    path, expected = saved(category_encoders.OneHotEncoder(), ROWS, tmp_path)
    (ours,) = onnxhub.run(onnxhub.convert(path, ROWS).model, ROWS).values()
    np.testing.assert_array_equal(ours, expected)


def test_outputs_that_do_not_show_them_are_refused(tmp_path):
    path, _ = saved(category_encoders.CountEncoder(), ROWS, tmp_path)
    encoder = pickle.loads(path.read_bytes())
    del encoder.feature_names_out_
    path.write_bytes(pickle.dumps(encoder))
    with pytest.raises(onnxhub.UnsupportedError, match="does not record its columns"):
        onnxhub.convert(path, ROWS)
