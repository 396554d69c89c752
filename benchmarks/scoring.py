"""`onnxhub run` beside the pandas script that reads, predicts and writes: `python -m benchmarks.scoring`.

Each side is a whole process. Time is its processor time, with one thread for the model.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import onnxhub

BLOCK = 100_000
SCRIPT = """
import pickle, pandas as pd
model = pickle.load(open("model.pkl", "rb"))
rows = pd.read_csv("rows.csv")
shares = model.predict_proba(rows)
scores = pd.DataFrame({"id": rows["id"], "label": model.classes_[shares.argmax(axis=1)]})
scores[["probabilities_no", "probabilities_yes"]] = shares
scores.to_csv("theirs.csv", index=False)
"""


def prepare(folder):
    """Writes the model, and gives the header and one block of rows as CSV."""
    random = np.random.default_rng(0)
    rows = (
        pd.DataFrame(random.normal(50, 20, (BLOCK, 6)).round(2)).add_prefix("x").mask(random.random((BLOCK, 6)) < 0.02)
    )
    numbers = list(rows)
    rows["town"] = random.choice([f"town {number}" for number in range(50)], BLOCK)
    rows["plan"] = random.choice(["basic", "plus", "pro"], BLOCK)
    scaled = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((scaled, numbers), (OneHotEncoder(), ["town", "plan"]))
    model = make_pipeline(columns, LogisticRegression()).fit(rows[:2000], np.where(rows.x0[:2000] > 50, "yes", "no"))
    (folder / "model.pkl").write_bytes(pickle.dumps(model))
    onnxhub.convert(model).save(folder / "model.onnx")
    return rows.to_csv(index_label="id").split("\n", 1)


def cost(folder, *words):
    """Seconds and megabytes. A small process starts it, since a child's peak begins at its parent's size."""
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); "
        "print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1e3)"
    )
    command = [sys.executable, "-c", launcher, sys.executable, *words]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    return map(float, subprocess.check_output(command, cwd=folder, env=environment).split())


def main():
    print("| Rows | `onnxhub run` | The pandas script | Ratio of times |\n|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        header, block = prepare(folder)
        for blocks in (1, 10, 100):
            with (folder / "rows.csv").open("w") as file:
                file.writelines([f"{header}\n", *[block] * blocks])
            seconds, memory = cost(
                folder, "-m", "onnxhub", "run", "model.onnx", "rows.csv", "--keep", "id", "-o", "ours.csv"
            )
            theirs = ratio = ""
            if blocks <= 10:
                their_seconds, their_memory = cost(folder, "-c", SCRIPT)
                pd.testing.assert_frame_equal(pd.read_csv(folder / "ours.csv"), pd.read_csv(folder / "theirs.csv"))
                theirs, ratio = f"{their_seconds:.1f} s, {their_memory:.0f} MB", f"{their_seconds / seconds:.2f}"
            print(f"| {blocks * BLOCK:,} | {seconds:.1f} s, {memory:.0f} MB | {theirs} | {ratio} |", flush=True)


if __name__ == "__main__":
    main()
