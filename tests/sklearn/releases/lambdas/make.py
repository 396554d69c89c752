"""Pickles a lambda under this Python, which needs cloudpickle and dill."""

import sys
from pathlib import Path

import cloudpickle
import dill

# A pickled function holds the path of its file, so this one is given a plain name.
function = eval(compile("lambda x: abs(x).clip(0, 2)", "features.py", "eval"))
folder = Path(globals().pop("__file__")).parent

for pickler in (cloudpickle, dill):
    name = f"{pickler.__name__}-{sys.version_info.major}.{sys.version_info.minor}.pkl"
    (folder / name).write_bytes(pickler.dumps(function))
