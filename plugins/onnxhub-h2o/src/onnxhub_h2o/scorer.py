"""H2O's own scorer, `PredictCsv`, as the reference. It is a plain Java program: no cluster is started."""

from __future__ import annotations

import importlib.util
import math
import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from onnxhub import UnsupportedError, UsageError
from onnxhub.ir import Array
from onnxhub.plugins import Options, install_hint
from onnxhub_h2o.mojo import Mojo
from onnxhub_h2o.rows import spelled

READ_AS_MISSING = ("NA", "N/A", "-")
"""PredictCsv takes these for missing values, even where they are levels."""
_JAVA_FLAGS = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dfile.encoding=UTF-8")
_XGBOOST_IN_JAVA = "-Dsys.ai.h2o.xgboost.scoring.java.enable=true"
_REJECTION = "Prediction failed on line"


def find_java() -> str | None:
    home = os.environ.get("JAVA_HOME")
    return shutil.which("java", path=Path(home, "bin") if home else None)


def find_jar(options: Options) -> Path | None:
    """The one that the user names, or else that of the h2o package, which is not imported."""
    if given := options.plugin.get("h2o_jar"):
        if not Path(given).is_file():
            raise UsageError(f"--h2o-jar {given} does not exist")
        return Path(given)
    package = importlib.util.find_spec("h2o")
    folders = (package and package.submodule_search_locations) or ()
    return next((jar for folder in folders if (jar := Path(folder, "backend/bin/h2o.jar")).is_file()), None)


def what_is_lacking(jar: Path | None) -> str:
    if jar is None:
        return f"H2O's scorer is not here: give --h2o-jar h2o-genmodel.jar, or {install_hint('h2o[h2o]')}"
    return "" if find_java() else "H2O's scorer needs Java: install a JRE"


@dataclass(frozen=True)
class Scorer:
    mojo: Mojo
    jar: Path | None

    def score(self, columns: Mapping[str, Sequence[object]]) -> dict[str, Array]:
        """Raises `ValueError` where H2O rejects a row. None and NaN are missing values."""
        with tempfile.TemporaryDirectory() as folder:
            rows, scores = Path(folder, "rows.csv"), Path(folder, "scores.csv")
            lines = [",".join(map(_cell, row)) + "\n" for row in [columns, *zip(*columns.values(), strict=True)]]
            rows.write_text("".join(lines), "utf-8")
            self._run("--mojo", self.mojo.path.resolve(), "--input", rows, "--output", scores, "--decimal")
            _, *scored = scores.read_text("utf-8").removesuffix("\n").split("\n")
        if len(scored) != len(lines) - 1:
            raise UnsupportedError("H2O's scorer gave another number of rows than it got")
        return self._outputs(scored)

    @property
    def _is_calibrated(self) -> bool:
        return self.mojo.category == "Binomial" and self.mojo.get("calib_method") == "platt"

    def _run(self, *arguments: str | Path) -> None:
        command = [
            str(find_java()),
            *_JAVA_FLAGS,
            _XGBOOST_IN_JAVA,
            "-cp",
            str(self.jar),
            "hex.genmodel.tools.PredictCsv",
        ]
        command += map(str, arguments)
        if self._is_calibrated:
            command.append("--predictCalibrated")
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL)
        if done.returncode:
            log = done.stdout + done.stderr
            causes = [
                line.removeprefix("Caused by: ") for line in log.splitlines() if "Exception" in line or "Error" in line
            ]
            cause = causes[-1][:300] if causes else f"its exit status is {done.returncode}"
            if _REJECTION in log:
                raise ValueError(cause)
            raise UnsupportedError(f"H2O's scorer cannot run this MOJO: {cause}")

    def _outputs(self, lines: Sequence[str]) -> dict[str, Array]:
        count = len(self.mojo.classes)
        if count:
            # The label is not quoted, and may hold commas.
            cells = [line.rsplit(",", count * (1 + self._is_calibrated)) for line in lines]
            numbers = _numbers([row[1:] for row in cells])
            label = np.array([row[0] for row in cells], object)
            return {"label": label, "probabilities": numbers[:, :count], "calibrated_probabilities": numbers[:, count:]}
        numbers = _numbers([line.split(",") for line in lines])
        if self.mojo.category == "AnomalyDetection":
            return {"label": numbers[:, 0], "scores": numbers[:, -2], "mean_length": numbers[:, -1]}
        return {"prediction": numbers[:, 0]}


def _cell(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "NA"
    if isinstance(value, float) and math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return '"' + spelled(value).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _numbers(cells: Sequence[Sequence[str]]) -> Array:
    return np.array([[math.nan if cell == "NA" else float(cell) for cell in row] for row in cells])
