"""Rules for pandas. None imports it, unless the user's code has."""

from onnxhub.trace.libraries.pandas import (  # noqa: F401 - these register their rules
    applying,
    constructors,
    evaluation,
    fitted,
    indexers,
    joins,
    strings,
    times,
)
