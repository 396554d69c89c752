"""Writes a new plugin package from the template beside this module."""

import re
from importlib import resources
from pathlib import Path
from string import Template

from onnxhub.errors import OnnxHubError, UsageError
from onnxhub.files import staged_folder
from onnxhub.shell import shell_command

_FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "init.py": "src/$module/__init__.py",
    "plugin.py": "src/$module/plugin.py",
    "estimator.py": "src/$module/estimator.py",
    "converters.py": "src/$module/converters.py",
    "test_converters.py": "tests/test_converters.py",
}


def write_plugin(name: str, folder: Path | None) -> tuple[Path, list[str]]:
    """Gives the new folder, and the commands that install and test it."""
    short = re.sub(r"^onnxhub[-_]", "", name.lower()).replace("_", "-")
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", short) or short == "core":
        raise UsageError(f"{name!r} cannot name a plugin: use letters, digits and dashes, as in acme-geo")
    words = {"name": short, "module": f"onnxhub_{short.replace('-', '_')}"}
    folder = folder or Path(f"onnxhub-{short}")
    if folder.exists():
        raise OnnxHubError(f"{folder} exists already: choose another name, or another folder with -o")
    templates = resources.files(__package__).joinpath("templates", "plugin")
    with staged_folder(folder) as new:
        for source, name_in_package in _FILES.items():
            path = new / Template(name_in_package).substitute(words)
            path.parent.mkdir(parents=True, exist_ok=True)
            text = templates.joinpath(f"{source}.in").read_text(encoding="utf-8")
            path.write_text(Template(text).substitute(words), encoding="utf-8")
    place = str(folder if folder.is_absolute() else f"./{folder}")
    return folder, [shell_command("pip", "install", "-e", f"{place}[test]"), shell_command("pytest", place)]
