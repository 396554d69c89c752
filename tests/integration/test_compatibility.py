"""Plugins and core have versions of their own, so each must work with other releases of the other."""

import ast
import io
import os
import re
import subprocess
import sys
import tarfile
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from tests.integration.test_public_surface import ROOT, core_version, first_releases

LAST_RELEASE = "190199b"
NAMESAKES = {"onnxhub-keras": {"assign"}, "onnxhub-skrub": {"drop", "subset"}, "onnxhub-spark": {"drop"}}
"""Members of a framework's own objects that are spelled like newer ones of core."""


def dotted_name(node, imported):
    """What `text.strip` stands for after `from onnxhub.ml import text`. None for what does not come from an import."""
    if isinstance(node, ast.Name):
        return imported.get(node.id)
    if isinstance(node, ast.Attribute) and (owner := dotted_name(node.value, imported)):
        return f"{owner}.{node.attr}"
    return None


def words_of(source):
    """The dotted names that the code reaches through its imports, and every attribute and keyword that it spells."""
    nodes, imported = list(ast.walk(ast.parse(source))), {}
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            imported |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Import):
            imported |= {alias.asname or alias.name: alias.name for alias in node.names}
    dotted = {dotted_name(node, imported) for node in nodes}
    attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    keywords = {node.arg for node in nodes if isinstance(node, ast.keyword)}
    return dotted | attributes | keywords


def releases_by_word():
    """The release of core that a word needs. A member's owner is not known from the code, so its oldest one counts."""
    names = {line.partition("(")[0]: Version(release) for line, release in first_releases().items()}
    releases = {name: release for name, release in names.items() if name.startswith("onnxhub.")}
    for name, release in names.items():
        owner, _, member = name.rpartition(".")
        if re.search(r"\b[A-Z]\w+$", owner):
            # One that came with its class is covered by the import that leads to that class.
            needed = Version("0") if names.get(owner) == release else release
            releases[member] = min(needed, releases.get(member, needed))
    return releases


def too_new(sources, floor):
    needs = releases_by_word()
    words = set().union(*map(words_of, sources))
    return sorted(word for word in words & needs.keys() if needs[word] > floor)


@pytest.mark.parametrize("plugin", sorted((ROOT / "plugins").iterdir()), ids=lambda path: path.name)
def test_plugin_uses_no_name_that_its_floor_of_core_lacks(plugin):
    project = tomllib.loads((plugin / "pyproject.toml").read_text())["project"]
    (core,) = (wanted for wanted in map(Requirement, project["dependencies"]) if wanted.name == "onnxhub-core")
    (floor,) = (Version(bound.version) for bound in core.specifier if bound.operator == ">=")
    assert core.specifier.contains(core_version())
    sources = [path.read_text(encoding="utf-8") for path in plugin.glob("src/**/*.py")]
    lacking = set(too_new(sources, floor)) - NAMESAKES.get(plugin.name, set())
    assert not lacking, f"raise the floor of onnxhub-core in {plugin.name}/pyproject.toml"


@pytest.mark.parametrize(
    ("source", "word"),
    [
        ("from onnxhub.plugins import Pickled as P\nP", "onnxhub.plugins.Pickled"),
        ("from onnxhub.ml import text\ntext.strip(x)", "onnxhub.ml.text.strip"),
        ("op.hint_thresholds(x, rows)", "hint_thresholds"),
        ("Target('tiny', lowest_opset=9)", "lowest_opset"),
    ],
)
def test_a_floor_that_is_too_low_is_found(source, word):
    assert too_new([source], Version("0.1.0")) == [word]
    assert not too_new([source], Version("0.1.1"))


def test_plugins_of_the_last_release_run_on_this_core(tmp_path):
    archive = subprocess.run(["git", "archive", LAST_RELEASE, "plugins"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this copy lacks the commit {LAST_RELEASE}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        for member in filter(tarfile.TarInfo.isfile, files):
            (tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / member.name).write_bytes(files.extractfile(member).read())
    folders = [*tmp_path.glob("plugins/*/src"), ROOT / "onnxhub-core/src"]
    command = [sys.executable, "-m", "tests.integration.released_plugins", tmp_path]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}, check=True)
