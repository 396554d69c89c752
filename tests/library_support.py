"""Writes the support tables of the smaller plugins' pages: `python -m tests.library_support`."""

import collections
import importlib
from pathlib import Path

PLUGINS = ("catboost", "category-encoders", "feature-engine", "skrub")
HEADING = "## Support table\n"


def page(plugin):
    return Path(__file__).parents[1] / "docs" / f"{plugin}.md"


def class_names(plugin):
    """The library's classes that the plugin converts or refuses."""
    library = plugin.replace("-", "_")
    kinds = importlib.import_module(f"onnxhub_{library}.plugin").registry.kinds()
    dotted = [kind if isinstance(kind, str) else f"{kind.__module__}.{kind.__name__}" for kind in kinds]
    return sorted(name.rpartition(".")[2] for name in dotted if name.startswith(library))


def table(plugin):
    converters = importlib.import_module(f"onnxhub_{plugin.replace('-', '_')}.converters")
    limits = dict(converters.LIMITS)
    limits |= {kind.__name__: f"refused: {reason}" for kind, reason in getattr(converters, "REFUSED", {}).items()}
    by_limit = collections.defaultdict(list)
    for name in class_names(plugin):
        by_limit[limits.get(name, "")].append(name)
    rows = sorted(by_limit.items(), key=lambda row: (row[0].startswith("refused"), row[0]))
    return "\n| Classes | Limit |\n|---|---|\n" + "".join(
        f"| {', '.join(names)} | {limit} |\n" for limit, names in rows
    )


if __name__ == "__main__":
    for plugin in PLUGINS:
        text = page(plugin).read_text("utf-8")
        page(plugin).write_text(text.partition(HEADING)[0] + HEADING + table(plugin), "utf-8")
