import gc

import pytest


@pytest.fixture(scope="session", autouse=True)
def _frameworks_are_no_garbage():
    """Each full collection would search the million objects that importing them made."""
    gc.freeze()
