"""Rules for Python's operators, its built-in functions and types, and its standard library."""

from onnxhub.trace.libraries.python import (  # noqa: F401 - these register their rules
    builtins,
    dicts,
    formatting,
    in_python,
    items,
    json_texts,
    list_methods,
    lists,
    maths,
    modules_in_python,
    operators,
    ordering,
    regexes,
    sets,
    standard,
    texts,
    times,
    urls,
    views,
)
