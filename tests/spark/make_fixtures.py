"""Saves every pipeline with its scores: `python -m tests.spark.make_fixtures`, once under each release of pyspark.

With a folder and names as arguments, it saves only those, and packs all that the folder holds.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import pyspark

from tests.spark import pipelines, tables

FIXTURES = Path(__file__).with_name("fixtures")


def save(folder, names):
    spark = pipelines.session()
    with tempfile.TemporaryDirectory() as scratch:
        train = pipelines.frame(spark, tables.training(), Path(scratch, "train"))
        test = pipelines.frame(spark, tables.scoring(), Path(scratch, "test"))
        for name, stages in pipelines.pipelines().items():
            if not names or name in names:
                model = pipelines.fitted(stages, train)
                model.write().overwrite().save(str(folder / name))
                if not name.startswith("refused"):
                    (folder / f"{name}.json").write_text(pipelines.scores(model, test))
                print(name, flush=True)


def pack(folder):
    for path in [*folder.rglob(".*.crc"), *folder.rglob("_SUCCESS")]:
        path.unlink()
    major = pyspark.__version__.partition(".")[0]
    shutil.make_archive(str(FIXTURES / f"spark{major}"), "xztar", folder, owner="root", group="root")
    if major == "4":
        shutil.rmtree(FIXTURES / "churn", ignore_errors=True)
        shutil.copytree(folder / "churn", FIXTURES / "churn")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as default:
        target = Path(sys.argv[1] if sys.argv[1:] else default).resolve()
        save(target, sys.argv[2:])
        pack(target)
