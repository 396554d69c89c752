"""Saves models under each earlier release: `python -m tests.sklearn.releases.make [--all FOLDER] [RELEASE ...]`.

By default it writes the small archives beside this file. With `--all` it fits every case and every estimator.
It needs uv, which must find Python 3.7 and 3.11.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.sklearn.releases import cases

HERE = Path(__file__).parent
_OLD_STACK = ("numpy<2", "scipy<1.12", "pandas<2.2")
RELEASES = {
    **dict.fromkeys(["0.20.4", "0.21.3", "0.22.2.post1", "0.23.2", "0.24.2", "1.0.2"], ("3.7", "pandas")),
    **dict.fromkeys(["1.1.3", "1.2.2", "1.3.2", "1.4.2"], ("3.11", *_OLD_STACK)),
    **dict.fromkeys(["1.5.2", "1.6.1", "1.7.2", "1.8.0", "1.9.1"], ("3.11", "pandas<3")),
}
"""For each release, its Python and what it needs beside it."""


def save(release, jobs, archive):
    python, *beside = RELEASES[release]
    uv = [sys.executable, "-m", "uv", "-q"]
    with tempfile.TemporaryDirectory() as folder:
        environment, request = Path(folder, "env"), Path(folder, "jobs.json")
        request.write_text(json.dumps(jobs))
        subprocess.run([*uv, "venv", "-p", python, environment], check=True)
        wanted = [f"scikit-learn=={release}", *beside]
        subprocess.run([*uv, "pip", "install", "--no-build", "-p", environment, *wanted], check=True)
        program = environment / ("Scripts" if sys.platform == "win32" else "bin") / "python"
        subprocess.run([program, "-I", HERE / "save_models.py", request, archive], check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", type=Path, metavar="FOLDER")
    parser.add_argument("releases", nargs="*", default=RELEASES)
    given = parser.parse_args()
    if given.all:
        given.all.mkdir(parents=True, exist_ok=True)
        wanted_jobs = cases.jobs(cases.every_case(), defaults=True, asked=50)
    else:
        wanted_jobs = cases.jobs(cases.parsed(cases.KEPT), defaults=False, asked=12)
    for name in given.releases:
        save(name, wanted_jobs, (given.all or HERE) / f"{name}.zip")
