"""What needs a running Spark: whether one can be had, and a live model's saved form."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from typing import Any

from onnxhub import OnnxHubError, UnsupportedError
from onnxhub.plugins import install_hint
from onnxhub_spark.folders import Folder, fetched
from onnxhub_spark.standalone import cause

_LIBRARIES = ("pyspark.", "xgboost.spark.")


def what_is_lacking() -> str | None:
    if importlib.util.find_spec("pyspark") is None:
        return f"pyspark is not installed: {install_hint('spark[spark]')}"
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=os.path.join(home, "bin") if home else None):  # noqa: PTH118
        return "Spark needs Java: install a JDK, 17 or later"
    return None


def why_unreachable(*, is_live: bool) -> str | None:
    """Why the session that the user has open cannot run the model for us."""
    if (pyspark := sys.modules.get("pyspark")) is None:
        return None
    if os.environ.get("SPARK_REMOTE") or os.environ.get("SPARK_CONNECT_MODE_ENABLED"):
        return "the session is one of Spark Connect: compare with onnxhub_spark.verify"
    context = pyspark.SparkContext._active_spark_context
    if context and not is_live and not context.master.startswith("local"):
        return (
            "the cluster's executors cannot read a local folder: convert the loaded model, or use onnxhub_spark.verify"
        )
    return None


def leaves(model: Any) -> Iterator[Any]:
    """A live model's stages, out of any pipelines and tuned models."""
    pending = [model]
    while pending:
        stage = pending.pop()
        if type(stage).__module__.startswith("pyspark.") and hasattr(stage, "bestModel"):
            pending.append(stage.bestModel)
        elif type(stage).__module__.startswith("pyspark.") and hasattr(stage, "stages"):
            pending += reversed(stage.stages)
        else:
            yield stage


def saved(model: Any, scratch: str | None) -> Folder:
    """Executors write the model's data, so on a cluster it must go through storage that they share with the driver."""
    for stage in leaves(model):
        # The saved form of a subclass may name only its parent.
        own = [kind for kind in type(stage).__mro__ if not kind.__module__.startswith(_LIBRARIES)]
        if any({"transform", "_transform"} & vars(kind).keys() for kind in own):
            raise UnsupportedError(
                f"{type(stage).__name__} has a transform of its own in Python, which cannot be saved"
            )
    folder = Folder()
    uri = f"{scratch.rstrip('/')}/onnxhub-{uuid.uuid4().hex}" if scratch else (folder.path / "model").as_uri()
    try:
        model.write().save(uri)
        if scratch:
            return fetched(uri)
    except OnnxHubError:
        raise
    except Exception as error:
        raise OnnxHubError(
            f"Spark cannot save this {type(model).__name__}, so it cannot be converted: {cause(error)}. "
            "On a cluster, name shared storage with spark_scratch=URI"
        ) from error
    finally:
        if scratch:
            from pyarrow import fs

            with contextlib.suppress(OSError, ValueError):
                system, path = fs.FileSystem.from_uri(uri.replace("s3a:", "s3:", 1))
                system.delete_dir(path)
    folder.path /= "model"
    return folder
