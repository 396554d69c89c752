"""The command line. It imports the rest of onnxhub only when a command runs, so that `--help` answers at once."""

from onnxhub.cli.commands import main

__all__ = ["main"]
