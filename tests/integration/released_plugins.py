"""Converts a model with each plugin in the folder given, which must come first on the path."""

import importlib
import pkgutil
import sys
from pathlib import Path

import onnxhub
from onnxhub.plugins.discovery import plugins
from tests.matrix import test_main_job

FOLDER = Path(sys.argv[1])

for source in FOLDER.glob("plugins/*/src/*"):
    package = importlib.import_module(source.name)
    assert Path(package.__file__).is_relative_to(FOLDER)
    for module in pkgutil.walk_packages(package.__path__, f"{source.name}."):
        importlib.import_module(module.name)
released = {path.name for path in FOLDER.glob("plugins/*")}
assert not [plugin for plugin in plugins().found.values() if plugin.fault and plugin.package in released]

for name in ("sklearn", "xgboost", "lightgbm", "catboost", "category_encoders", "feature_engine", "skrub"):
    entry = next(iter(importlib.import_module(f"tests.{name}.corpus").MODELS.values()))()
    result = onnxhub.convert(entry.model, entry.rows, **entry.options)
    assert "same answers" in result.report.summary(name)

test_main_job.test_a_saved_spark_pipeline()
test_main_job.test_a_saved_keras_model()
test_main_job.test_a_saved_tensorflow_model()
