"""Install commands. Our packages are on no public index, so each names them by the path or URL that core came from."""

import importlib.metadata
import json
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from onnxhub.shell import shell_command

_PLUGINS = {"sklearn": "sklearn", "imblearn": "sklearn", "xgboost": "xgboost", "lightgbm": "lightgbm", "keras": "keras"}
_PLUGINS |= {"tf_keras": "keras", "tensorflow": "tf", "pyspark": "spark"}


def install_hint(*plugins: str) -> str:
    """The command that installs core and these plugins, as in `install_hint("keras[backend]")`.

    `"core[parquet]"` asks for one of core's own extras.
    """
    origin = json.loads(importlib.metadata.distribution("onnxhub-core").read_text("direct_url.json") or "{}")
    wanted = {"core": ""} | {
        name: f"[{extra}" if extra else ""
        for name, _, extra in (p.removeprefix("onnxhub-").partition("[") for p in plugins)
    }
    words = [_requirement(origin, name, extra) for name, extra in wanted.items()]
    return shell_command("pip", "install", *words) + (
        "   (in a clone of onnxhub)" if any(w[0] == "." for w in words) else ""
    )


def _requirement(origin: dict[str, str], name: str, extra: str) -> str:
    folder = "onnxhub-core" if name == "core" else f"plugins/onnxhub-{name}"
    url = origin.get("url", "")
    if "vcs_info" in origin:
        return f"onnxhub-{name}{extra} @ git+{url}#subdirectory={folder}"
    if url.startswith("file:"):
        beside = Path(url2pathname(urlparse(url).path)).parent
        for path in (*sorted(beside.glob(f"onnxhub_{name}-*.whl"), reverse=True), beside / folder):
            if path.exists():
                return f"{path}{extra}"
    return f"./{folder}{extra}"


def missing_plugin(module: str) -> str | None:
    """What to tell someone whose model comes from this module, if its plugin is ours and is not installed."""
    if name := _PLUGINS.get(module.partition(".")[0]):
        try:
            importlib.metadata.distribution(f"onnxhub-{name}")
        except importlib.metadata.PackageNotFoundError:
            return f"needs the plugin onnxhub-{name}: {install_hint(name)}"
    return None
