"""Tries something in another process first, where a framework's native code might crash on it."""

import subprocess
import sys

_SECONDS = 600


def survives(script: str, content: bytes) -> bool:
    """Whether the Python script ends well, given `content` as its standard input."""
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-c", script], input=content, capture_output=True, timeout=_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return not done.returncode
