"""Frames that pandas 1.x pickled."""

from pathlib import Path

import pytest

from onnxhub.loading.trust import Trust
from onnxhub.loading.unpickle import load_pickle
from tests.core.old_frames.make import frame


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).with_name("old_frames").glob("*.pkl")), ids=lambda path: path.stem
)
def test_frame_loads_with_no_trust(path):
    loaded, _ = load_pickle(path, Trust(lambda module, name: False), lambda pickled: None)
    assert loaded.to_csv() == frame().to_csv()
    assert [dtype.kind for dtype in loaded.dtypes] == [dtype.kind for dtype in frame().dtypes]
