"""The nesting of an answer, as the file's interface states it. The manual's page on requests has the format."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from onnxhub.frontends.requests.names import EACH, Path


def answer_template(
    leaves: Mapping[Path, dict[str, Any]], json_paths: Collection[Path], at: Path = ()
) -> dict[str, Any]:
    steps = list(dict.fromkeys(path[len(at)] for path in leaves if path[: len(at)] == at and len(path) > len(at)))
    parts = {step: answer_template(leaves, json_paths, (*at, step)) for step in steps}
    keys = {step: part for step, part in parts.items() if isinstance(step, str)}
    places = [step for step in steps if isinstance(step, int)]
    alternatives: list[dict[str, Any]] = [leaves[at]] if at in leaves else []
    if keys:
        alternatives.append({"record": keys})
    if places:
        alternatives.append({"items": [parts.get(place, {"constant": None}) for place in range(max(places) + 1)]})
    if EACH in parts:
        alternatives.append({"each": parts[EACH]})
    template = alternatives[0] if len(alternatives) == 1 else {"either": alternatives}
    return {"json": template} if at in json_paths else template
