"""The onnxruntime builds of the runtime matrix. noxfile.py installs them."""

import os

IN_CI = ("1.15.1", "1.16.3", "1.21.0", "1.23.0", "1.29.0")
EVERY_MINOR = (
    *("1.15.1", "1.16.3", "1.17.3", "1.18.1", "1.19.2", "1.20.1", "1.21.0", "1.22.1", "1.23.0"),
    *("1.24.1", "1.25.0", "1.26.0", "1.27.0", "1.28.0", "1.29.0", "1.30.0", "1.31.0"),
)
ON_OLD_HOSTS = ("1.8.1", "1.12.0")
"""These need Python 3.7. CI runs only the vectorisers on them."""
WEB = "1.31.1"
"""The release of onnxruntime-web."""

_CHOSEN = (*ON_OLD_HOSTS, *EVERY_MINOR) if os.environ.get("ONNXHUB_EVERY_RELEASE") else IN_CI
RUNTIMES = {**{release: release for release in _CHOSEN}, "web": WEB}
"""The release in each folder that this run tests."""
