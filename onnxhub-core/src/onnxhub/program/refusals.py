"""Words the refusal of a conversion, with all its causes at once."""

from collections import defaultdict
from collections.abc import Sequence

from onnxhub.errors import listing

_MOST_PLACES = 3
_MOST_LINES = 200


def refusal_text(title: str, causes: Sequence[tuple[str, str]], verdict: str) -> str:
    """`causes` holds the path of each step in the way, with the reason. A reason that stops many is listed once."""
    paths_by_cause = defaultdict(list)
    for path, cause in causes:
        paths_by_cause[cause].append(path)
    lines = []
    for cause, paths in paths_by_cause.items():
        if len(paths) > _MOST_PLACES:
            lines.append((f"{paths[0]} and {len(paths) - 1} more", cause))
        else:
            lines += [(path, cause) for path in paths]
    count = len({path for path, _ in causes})
    steps = "1 step" if count == 1 else f"{count} steps"
    return listing(f"{steps} of {title} {verdict}", lines, most=_MOST_LINES)
