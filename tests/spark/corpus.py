"""The pipelines that Spark 4 saved, for the runtime matrix. They need no Java."""

import tarfile
import tempfile
from functools import cache, partial
from pathlib import Path

from tests.matrix.corpus import Entry, split
from tests.spark import tables, xgboost_pipelines
from tests.spark.conftest import FIXTURES
from tests.spark.test_saved_scores import scored_models


@cache
def unpacked():
    folder = tempfile.TemporaryDirectory()
    with tarfile.open(FIXTURES / "spark4.tar.xz") as archive:
        archive.extractall(folder.name, filter="data")
    return folder


def saved(name):
    return Entry(Path(unpacked().name, name), tables.scoring(), tables.options(name), verify=False)


def with_xgboost():
    folder = xgboost_pipelines.unpack(Path(unpacked().name, "xgboost"))
    return Entry(folder / "three classes", xgboost_pipelines.scoring(), verify=False)


MODELS, MORE = split({name: partial(saved, name) for major, name in scored_models() if major == 4}, every=5)
MORE["xgboost"] = with_xgboost
