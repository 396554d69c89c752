"""Finds rows that pass a function's own checks, of which random rows rarely pass all."""

from __future__ import annotations

import numpy as np

from onnxhub.runtime.session import RunError
from onnxhub.verify.batches import Feeds, Side, count_rows

_ROWS = 16
_TRIES = 400
"""For one row."""


def accepted_rows(file: Side, candidates: Feeds, random: np.random.Generator) -> Feeds | None:
    """Each is made of the candidates' cells."""
    found = [row for _ in range(_ROWS) if (row := _accepted_row(file, candidates, random)) is not None]
    return {name: np.concatenate([row[name] for row in found]) for name in candidates} if found else None


def _accepted_row(file: Side, candidates: Feeds, random: np.random.Generator) -> Feeds | None:
    """The checks come one after the other, so a change that leads to another failure has likely passed one."""

    def cell(name: str) -> Feeds:
        return {name: candidates[name][[random.integers(count_rows(candidates))]]}

    row = {name: cell(name)[name] for name in candidates}
    failures: list[str] = []
    for _ in range(_TRIES):
        changed = row | cell(str(random.choice(list(row))))
        try:
            file(changed)
        except RunError as error:
            if str(error) not in failures[:-1]:
                row = changed
            if str(error) not in failures:
                failures.append(str(error))
        else:
            return changed
    return None
