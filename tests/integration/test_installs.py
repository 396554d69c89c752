"""Installs into empty environments: from built wheels, from a git URL, and as the Dockerfile does."""

import json
import pickle
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

pytestmark = pytest.mark.install
ROOT = Path(__file__).parents[2]
FRAMEWORKS = {"scikit-learn", "xgboost", "xgboost-cpu", "lightgbm", "keras", "tensorflow", "jax", "torch", "pyspark"}
TRANSFORMERS = ("category-encoders", "feature-engine", "skrub")
"""The plugins that bring their library, since its models are pickles."""
FRAMEWORKS |= {"catboost", "h2o", "libsvm-official", "nltk", "flask", "fastapi", "pydantic", *TRANSFORMERS}
FRAMEWORKS |= {"coremltools"}
XGBOOST_FILE = ROOT / "tests/xgboost/fixtures/2.1/softprob.ubj"


def uv(*words):
    return subprocess.run(
        [sys.executable, "-m", "uv", "-q", *words], stdout=subprocess.PIPE, text=True, check=True
    ).stdout


class Environment:
    def __init__(self, folder, *requirements):
        self.folder = folder
        uv("venv", "-p", sys.executable, folder)
        self.install(*requirements)

    def install(self, *requirements):
        uv("pip", "install", "-p", self.folder, "-c", ROOT / "constraints.txt", *requirements)

    def run(self, program, *words, status=0):
        done = subprocess.run([self.folder / "bin" / program, *words], capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    for package in (ROOT / "onnxhub-core", *(ROOT / "plugins").iterdir()):
        uv("build", "--wheel", "-o", folder, package)
    return {path.name.split("-")[0].removeprefix("onnxhub_").replace("_", "-"): path for path in folder.glob("*.whl")}


def fitted_transformer(plugin):
    import skrub
    from category_encoders import OrdinalEncoder
    from feature_engine.encoding import OneHotEncoder

    steps = {
        "category-encoders": OrdinalEncoder(),
        "feature-engine": OneHotEncoder(),
        "skrub": skrub.ApplyToCols(skrub.ToCategorical()),
    }
    # Otherwise the pickle would need pyarrow, as pandas keeps its strings there if it can.
    with pd.option_context("mode.string_storage", "python"):
        return steps[plugin].fit(pd.DataFrame({"city": ["Oslo", "Rome"]}))


def saved_model(plugin, folder):
    if plugin == "lightgbm":
        import lightgbm

        lightgbm.train({"verbose": -1}, lightgbm.Dataset(np.eye(50).cumsum(0), np.arange(50.0)), 2).save_model(
            folder / "model.txt"
        )
    if plugin in TRANSFORMERS:
        (folder / "step.pkl").write_bytes(pickle.dumps(fitted_transformer(plugin)))
        return "step.pkl"
    if plugin == "catboost":
        from catboost import CatBoostClassifier

        from tests.catboost.models import GRADE, on_categories

        on_categories(CatBoostClassifier, GRADE).save_model(str(folder / "model.cbm"))
    if plugin == "coreml":
        return ROOT / "tests/coreml/fixtures/tiny.mlmodel"
    if plugin == "h2o":
        from tests.h2o import mojos

        return mojos.zipped(mojos.stack("Binomial"), folder / "model.zip")
    if plugin == "statsmodels":
        import statsmodels.formula.api as smf

        from tests.statsmodels.tables import TRAIN

        smf.ols("y ~ city * bs(x, df=4)", TRAIN).fit().save(folder / "results.pickle")
        return "results.pickle"
    if plugin == "libsvm":
        from tests.libsvm.models import GRADE, saved, trained

        return saved(trained("-b 1", GRADE), folder)
    if plugin in ("keras", "tf"):
        import keras

        model = keras.Sequential(
            [keras.Input((8, 8, 3)), keras.layers.Conv2D(2, 3), keras.layers.GlobalAveragePooling2D()]
        )
        model.save(folder / "model.keras")
        model.export(folder / "saved", verbose=False)
    if plugin == "spark":
        return min((ROOT / "tests/spark/fixtures").rglob("stages")).parent
    return {
        "sklearn": "model.pkl",
        "xgboost": XGBOOST_FILE,
        "lightgbm": "model.txt",
        "catboost": "model.cbm",
        "keras": "model.keras",
        "tf": "saved",
    }[plugin]


PLUGINS = [path.name.removeprefix("onnxhub-") for path in sorted((ROOT / "plugins").iterdir())]


# The plugins that bring PyTorch have their own such test, in tests/transformers.
@pytest.mark.parametrize("plugin", [name for name in PLUGINS if name not in ("torch", "transformers")])
def test_plugin_alone_converts_its_file_and_brings_no_other_framework(plugin, wheels, demo):
    alone = Environment(demo / "env", wheels["core"], wheels[plugin])
    megabytes = (
        sum(path.stat().st_size for path in alone.folder.rglob("*") if path.is_file() and not path.is_symlink()) / 1e6
    )
    print(f"\ncore with {plugin}: {megabytes:.0f} MB")
    installed = {item["name"] for item in json.loads(uv("pip", "list", "-p", alone.folder, "--format", "json"))}
    brought = {"sklearn": {"scikit-learn"}} | {name: {name, "scikit-learn"} for name in TRANSFORMERS}
    assert plugin != "statsmodels" or "statsmodels" not in installed
    assert installed & FRAMEWORKS == brought.get(plugin, set())
    assert plugin != "keras" or megabytes < 300
    uv("pip", "check", "-p", alone.folder)  # which holds the plugin's declared range of core to this core
    assert [item["state"] for item in json.loads(alone.run("onnxhub", "plugins", "--json"))] == ["ok"]
    if plugin == "nltk":
        alone.install("nltk", "pandas")
        (demo / "app.py").write_text("import nltk\nstems = lambda X: X['word'].apply(nltk.PorterStemmer().stem)")
        (demo / "words.csv").write_text("word\nhoping\nparcels\n")
        assert "same answers" in alone.run("onnxhub", "convert", "app.py:stems", "--sample", "words.csv")
        return
    if plugin == "media":
        alone.install("pillow")
        (demo / "app.py").write_text(
            "import numpy, PIL.Image\nsmall = lambda x: numpy.array(PIL.Image.open(x).resize((2, 2)))"
        )
        (demo / "photos").mkdir()
        Image.new("RGB", (5, 4), "teal").save(demo / "photos/teal.png")
        assert "same answers" in alone.run("onnxhub", "convert", "app.py:small", "--sample", "photos")
        return
    if plugin == "web":
        alone.install("flask")
        (demo / "app.py").write_text("import flask\ndef view(): return flask.jsonify(y=flask.request.json['x'] * 2)")
        (demo / "calls.jsonl").write_text('{"json": {"x": 1.5}}')
        assert "same answers" in alone.run("onnxhub", "convert", "app.py:view", "--calls", "calls.jsonl")
        return
    summary = alone.run("onnxhub", "convert", saved_model(plugin, demo), "-o", "out.onnx")
    if plugin in TRANSFORMERS:
        assert "same answers" in summary
    elif plugin == "coreml":
        assert re.search("not compared: the file loads and runs, but .*(only on macOS|pip install)", summary)
    else:
        assert re.search("not compared: the file loads and runs, but .*pip install", summary)


def test_install_hint_works_from_a_git_url(demo):
    core = Environment(demo / "env", f"onnxhub-core @ git+{ROOT.as_uri()}#subdirectory=onnxhub-core", "pandas")
    hint = re.search("pip install (.*)", core.run("onnxhub", "convert", "model.pkl", status=1))[1]
    assert hint.count("git+file://") == 2
    core.install(*shlex.split(hint))
    assert "same answers as scikit-learn" in core.run("onnxhub", "convert", "model.pkl")


def test_plugin_from_the_template_works_inside_a_pipeline(wheels, demo):
    fresh = Environment(
        demo / "env", wheels["core"], f"{wheels['sklearn']}[xgboost]", "--find-links", wheels["core"].parent, "pandas"
    )
    assert "same answers as scikit-learn" in fresh.run("onnxhub", "convert", "model.pkl")
    fresh.install(*shlex.split(re.search("pip install (.*)", fresh.run("onnxhub", "new-plugin", "acme-geo"))[1]))
    assert "4 passed" in fresh.run("pytest", "onnxhub-acme-geo")
    assert [item["name"] for item in json.loads(fresh.run("onnxhub", "plugins", "--json"))] == [
        "acme-geo",
        "sklearn",
        "xgboost",
    ]
    fresh.run("python", "-c", TRAIN)
    assert "same answers as scikit-learn" in fresh.run("onnxhub", "convert", "own.pkl")


TRAIN = """
import pickle
from onnxhub_acme_geo.estimator import Winsorizer
from sklearn import datasets, linear_model, pipeline
model = pipeline.make_pipeline(Winsorizer(), linear_model.Ridge()).fit(*datasets.load_diabetes(return_X_y=True))
open("own.pkl", "wb").write(pickle.dumps(model))
"""


def test_dockerfiles_install_line(tmp_path):
    """Runs the line itself in an empty environment, since a test machine need not have a Docker engine."""
    line = re.search(r"target=/source (.*?)\nWORKDIR", (ROOT / "Dockerfile").read_text(), re.DOTALL)[1]
    uv("venv", "-p", sys.executable, folder := tmp_path / "env")
    installer = shlex.join([sys.executable, "-m", "uv", "-q", "pip", "install", "-p", str(folder)])
    line = line.replace("pip install --no-cache-dir", installer).replace("/source", str(ROOT))
    subprocess.run(["sh", "-c", f"PLUGINS='xgboost lightgbm'; {line}"], check=True)
    listed = subprocess.run([folder / "bin/onnxhub", "plugins", "--json"], capture_output=True, check=True).stdout
    assert [item["name"] for item in json.loads(listed)] == ["lightgbm", "xgboost"]
