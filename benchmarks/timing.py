"""Times rivals in turn, so that a machine whose speed drifts treats them alike."""

import os
import statistics
import subprocess
import sys
import time


def medians(functions, *, rounds=7, seconds=0.1, clock=time.perf_counter):
    """Each function's median seconds per call. Quick ones are called for `seconds` in each round."""
    samples = [[] for _ in functions]
    for _ in range(rounds):
        for function, found in zip(functions, samples, strict=True):
            start, calls = clock(), 0
            while not calls or clock() - start < seconds:
                function()
                calls += 1
            found.append((clock() - start) / calls)
    return list(map(statistics.median, samples))


# A child starts with its parent's peak memory, so a small process in between starts the one that is measured.
_LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(bool(status))
"""


def whole_process(*words):
    """The seconds and the peak bytes of `python WORDS`."""
    command = [sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3"})
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    return tuple(map(float, done.stdout.split()))
