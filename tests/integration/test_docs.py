"""The docs' code runs, their links lead somewhere, and their tables are complete."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from onnxhub.cli import main
from onnxhub.plugins import hookspecs
from onnxhub.targets.profiles import BUILT_IN
from onnxhub_xgboost.objectives import LINKS
from tools import api_reference, own_code

ROOT = Path(__file__).parents[2]


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_plugin_tutorial_runs():
    blocks = re.findall(r"```python\n(.*?)```", page("plugins.md"), re.DOTALL)
    assert len(blocks) >= 4
    subprocess.run([sys.executable, "-c", "\n".join(blocks)], check=True)


def test_the_readmes_handler_converts_as_shown(tmp_path, monkeypatch, cli):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1] in (ROOT / "examples/app.py").read_text()
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    subprocess.run([sys.executable, "examples/train.py", "demo"], check=True)
    for command, shown in re.findall(r"\$ onnxhub (.*)\n([^$`]*)", readme)[:2]:
        assert re.sub(r"\d[\d,.]*", "0", cli(*command.split()).output) == re.sub(r"\d[\d,.]*", "0", shown)
    sys.modules.pop("app", None)


def test_api_reference_is_current():
    assert page("api.md") == api_reference.page(), "run: python -m tools.api_reference > docs/api.md"


def test_no_message_points_to_a_page_that_an_installed_user_lacks():
    sources = [*ROOT.glob("onnxhub-core/src/**/*.py"), *ROOT.glob("plugins/*/src/**/*.py")]
    assert not [path for path in sources if re.search(r"docs/\w+\.md(?! of github)", path.read_text(encoding="utf-8"))]


def test_links_lead_to_files():
    for path in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for link in re.findall(r"\]\(([\w./-]+\.md)", path.read_text(encoding="utf-8")):
            assert (path.parent / link).exists(), f"{path.name} links to {link}"


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("plugins.md", [name for name in vars(hookspecs) if name.startswith("onnxhub_")]),
        (
            "usage.md",
            [
                *main.commands,
                *(p.opts[0] for p in main.commands["convert"].params if p.name != "verify" and p.opts[0][0] == "-"),
            ],
        ),
        ("targets.md", [target.name for target in BUILT_IN]),
        ("xgboost.md", list(LINKS)),
    ],
)
def test_page_names_everything(name, words):
    assert not [word for word in words if word not in page(name)]


def test_the_tables_of_traced_code_are_current():
    assert page("own-code.md") == own_code.page(), "run: python -m tools.own_code"
