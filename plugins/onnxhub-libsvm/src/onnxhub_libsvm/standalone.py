"""Scores rows with libsvm itself. It also runs by itself, in the Python that `--source-python` names."""

from __future__ import annotations

import ctypes
from pathlib import Path
from typing import Any

import numpy as np


class Scorer:
    """Calls the C functions, since `svmutil.svm_predict` overruns a buffer for a nu-SVC of three classes."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.classes = model.get_nr_class()
        self.first_index = min([1, *(index for vector in model.get_SV() for index in vector)])

    def predict(self, rows: Any) -> Any:
        """With probabilities, the label is the most probable class, as from `svm-predict -b 1`."""
        if self.model.is_probability_model():
            return self._call("svm_predict_probability", rows, self.classes)[0]
        return self._call("svm_predict_values", rows, self.classes * (self.classes - 1) // 2)[0]

    def predict_proba(self, rows: Any) -> Any:
        return self._call("svm_predict_probability", rows, self.classes)[1]

    def decision_function(self, rows: Any) -> Any:
        return self._call("svm_predict_values", rows, self.classes * (self.classes - 1) // 2)[1]

    def _call(self, function: str, rows: Any, width: int) -> tuple[Any, Any]:
        """For each row: what the function returns, and the `width` numbers that it writes."""
        from libsvm import svm

        matrix = np.asarray(rows.toarray() if hasattr(rows, "toarray") else rows, np.float64)
        if not np.isfinite(matrix).all():
            raise ValueError("libsvm has no missing or infinite values")
        results, details = np.zeros(len(matrix)), np.zeros((len(matrix), width))
        for place, row in enumerate(matrix):
            nodes, _ = svm.gen_svm_nodearray(dict(enumerate(row.tolist(), self.first_index)))
            written = details[place].ctypes.data_as(ctypes.POINTER(ctypes.c_double))
            results[place] = getattr(svm.libsvm, function)(self.model, nodes, written)
        return results, details


def open_model(path: Path) -> Scorer:
    """The scorer of a file that our own reader has accepted."""
    from libsvm import svmutil

    return Scorer(svmutil.svm_load_model(str(path)))
