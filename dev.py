"""Sets up what it needs in this folder, with nothing but Python, and then runs.

python3 dev.py demo     installs onnxhub into .venv, trains a small pipeline and converts a function that calls it
python3 dev.py test     runs every check; more arguments go to nox, as in `python3 dev.py test -s lint`
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent


def run(*command: object) -> None:
    if status := subprocess.run([str(word) for word in command], cwd=ROOT).returncode:
        sys.exit(status)


def environment(folder: Path, *requirements: str) -> Path:
    """A virtual environment with these installed. Gives its Python."""
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(folder, with_pip=True)
    run(python, "-m", "pip", "install", "--quiet", "--constraint", "constraints.txt", *requirements)
    return python


def main(command: str = "", *arguments: str) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("onnxhub needs Python 3.11 or later")
    if command == "demo":
        print("installing onnxhub into .venv", flush=True)
        python = environment(ROOT / ".venv", "./onnxhub-core", "./plugins/onnxhub-sklearn", "pandas")
        run(python, "examples/train.py", "demo")
        handler = ["examples/app.py:predict", "--calls", "examples/calls.jsonl"]
        run(python, "-m", "onnxhub", "convert", *handler, "-o", "demo/app.onnx")
    elif command == "test":
        run(environment(ROOT / ".cache" / "nox", "nox", "uv"), "-m", "nox", *arguments)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
