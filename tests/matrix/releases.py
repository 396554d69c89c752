"""The onnxruntime builds of the runtime matrix. noxfile.py installs them."""

import os

IN_CI = ("1.15.1", "1.16.3", "1.21.0", "1.23.0", "1.29.0")
EVERY_MINOR = (
    *("1.15.1", "1.16.3", "1.17.3", "1.18.1", "1.19.2", "1.20.1", "1.21.0", "1.22.1", "1.23.0"),
    *("1.24.1", "1.25.0", "1.26.0", "1.27.0", "1.28.0", "1.29.0", "1.30.0", "1.31.0"),
)
WEB = "1.31.1"
"""The release of onnxruntime-web."""

_CHOSEN = EVERY_MINOR if os.environ.get("ONNXHUB_EVERY_RELEASE") else IN_CI
RUNTIMES = {**{release: release for release in _CHOSEN}, "web": WEB}
"""The release in each folder that this run tests."""
