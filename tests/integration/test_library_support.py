import importlib
import inspect
import pkgutil

import pytest

from tests.library_support import HEADING, PLUGINS, class_names, page, table


@pytest.mark.parametrize("plugin", PLUGINS)
def test_support_table_is_current(plugin):
    assert page(plugin).read_text("utf-8").partition(HEADING)[2] == table(plugin), "python -m tests.library_support"


def public_transformers(library):
    package = importlib.import_module(library)
    parts = [part.name for part in pkgutil.walk_packages(package.__path__, f"{library}.") if part.ispkg]
    modules = [package, *(importlib.import_module(part) for part in parts if library == "feature_engine")]
    public = [getattr(module, name) for module in modules for name in getattr(module, "__all__", ())]
    return {kind.__name__ for kind in public if inspect.isclass(kind) and "transform" in dir(kind)}


@pytest.mark.parametrize("plugin", ["category-encoders", "feature-engine", "skrub"])
def test_every_public_transformer_is_converted_or_refused(plugin):
    transformers = public_transformers(plugin.replace("-", "_"))
    assert len(transformers) > 15
    assert transformers <= set(class_names(plugin))
