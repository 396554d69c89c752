import gc


def pytest_collection_finish():
    """The frameworks' modules are a million objects, which each full collection would otherwise walk."""
    gc.freeze()
    gc.set_threshold(20_000)
