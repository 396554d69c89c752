"""Opens a booster in the Python that `--source-python` names. It runs there by itself, on any LightGBM from 2.3."""

from __future__ import annotations

from pathlib import Path
from typing import Any


def contributions(model: Any, data: Any) -> Any:
    """What `pred_contrib` gives, as for dense rows. For sparse ones it is a sparse matrix for each class."""
    import numpy as np

    found = model.predict(data, pred_contrib=True)
    return np.hstack([part.toarray() for part in found]) if isinstance(found, list) else found


def open_booster(saved: Any) -> Any:
    """`saved` is the path of a model, or the Booster from a pickle."""
    import lightgbm

    return lightgbm.Booster(model_file=str(saved)) if isinstance(saved, Path) else saved
