"""Pickles a lambda under this Python, which needs cloudpickle and dill."""

import sys
from pathlib import Path

import cloudpickle
import dill

for pickler in (cloudpickle, dill):
    name = f"{pickler.__name__}-{sys.version_info.major}.{sys.version_info.minor}.pkl"
    Path(__file__).with_name(name).write_bytes(pickler.dumps(lambda x: abs(x).clip(0, 2)))
