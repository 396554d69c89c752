import runpy
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from onnxhub.cli import main

ROOT = Path(__file__).parents[2]


@pytest.fixture
def demo(tmp_path, monkeypatch):
    """A working folder with the README's model.pkl and rows.csv."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["train.py", "."])
    runpy.run_path(str(ROOT / "examples" / "train.py"))
    return tmp_path


@pytest.fixture
def cli():
    def invoke(*words, status=0):
        result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        assert "Traceback" not in result.output or "--debug" in words
        return result

    return invoke


@pytest.fixture
def wrong_scaler(demo):
    """A script for --import, with a converter that forgets the mean."""
    (script := demo / f"wrong_{demo.name}.py").write_text(
        "from sklearn.preprocessing import StandardScaler\n"
        "from onnxhub.plugins import Registry, register\n"
        "register(registry := Registry('wrong', api=1))\n"
        "registry.converter(StandardScaler, override=True)(lambda op, model, x: x / model.scale_)\n"
    )
    yield script
    from onnxhub.plugins import unregister

    unregister(sys.modules.pop(script.stem).registry)
