"""Pickles a frame of many types. Run it in this folder with each release of pandas, on Python 3.8."""

import pickle
from pathlib import Path

import pandas as pd


def frame():
    days = pd.date_range("2020-01-01", periods=2)
    columns = {
        "float": [1.5, 2.0],
        "int": [1, 2],
        "object": ["a", 2],
        "category": pd.Categorical(["x", "y"]),
        "bins": pd.cut([1, 5], [0, 3, 6]),
        "nullable": pd.array([1, None], "UInt8"),
        "string": pd.array(["a", None], "string"),
        "zoned": days.tz_localize("Europe/Oslo"),
        "utc": days.tz_localize("UTC"),
        "span": pd.to_timedelta([1, 2], "D"),
        "stamps": [pd.Timestamp("2020-03-01"), "none"],
    }
    return pd.DataFrame(columns, index=days)


if __name__ == "__main__":
    Path(f"{pd.__version__}.pkl").write_bytes(pickle.dumps(frame(), 4))
