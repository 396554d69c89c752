"""Writes the support table of docs/sklearn.md: `python -m tests.sklearn.support_table`."""

import itertools
from pathlib import Path

from onnxhub_sklearn import registry
from onnxhub_sklearn.estimators import LIMITS
from onnxhub_sklearn.refusals import REFUSED

PAGE = Path(__file__).parents[2] / "docs" / "sklearn.md"
HEADING = "## Support table\n"


def table():
    listed = []
    for kind in registry.kinds():
        *module, name = (kind if isinstance(kind, str) else f"{kind.__module__}.{kind.__name__}").split(".")
        if module[0] == "onnxhub_sklearn":
            continue  # stands in for a class of an earlier release
        limit = f"refused: {REFUSED[kind]}" if kind in REFUSED else LIMITS[kind]
        if not name.startswith("_"):
            listed.append((".".join(module[:2]).removeprefix("sklearn."), limit, name))
    lines = ["", "| Module | Classes | Limit |", "|---|---|---|"]
    for (module, limit), group in itertools.groupby(sorted(listed), lambda row: row[:2]):
        lines.append(f"| {module} | {', '.join(name for *_, name in group)} | {limit} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text("utf-8").partition(HEADING)[0] + HEADING + table(), "utf-8")
