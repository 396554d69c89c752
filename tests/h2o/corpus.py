"""MOJOs for the runtime matrix. They need no Java."""

import tempfile
from functools import cache, partial
from pathlib import Path

from tests.h2o import mojos
from tests.h2o.test_h2o import MOJOS
from tests.matrix.corpus import Entry, split

_folder = cache(tempfile.TemporaryDirectory)


def entry(name):
    return Entry(mojos.zipped(MOJOS[name](), Path(_folder().name, f"{name}.zip")), mojos.rows(), verify=False)


MODELS, MORE = split({name: partial(entry, name) for name in MOJOS}, every=12)
