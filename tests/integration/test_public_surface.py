"""The public names, hooks and flags are a promise. `python -m tests.integration.test_public_surface` pins them."""

import dataclasses
import importlib
import inspect
import re
import tomllib
from pathlib import Path

import click

from onnxhub import Conversion, MismatchError, report
from onnxhub.cli import main
from onnxhub.ir import Builder
from onnxhub.plugins import hookspecs
from onnxhub.verify import Sample

ROOT = Path(__file__).parents[2]
PINNED = ROOT / "tests/public_surface.txt"
MODULES = [
    "",
    ".ir",
    ".columns",
    ".maths",
    ".ml",
    ".ml.text",
    ".nn",
    ".opsets",
    ".plugins",
    ".targets",
    ".testing",
    ".trace",
    ".verify",
]
REPORT_PARTS = [
    *("Latency", "LeafCoverage", "LossFigure", "OperatorSummary", "OutputCheck"),
    *("Port", "Saving", "TiedRows", "Verification", "WorstRow"),
]
# What instances hold, and their classes do not show.
ATTRIBUTES = [
    (Builder(), "metadata must_verify notices operator options"),
    (Sample([1]), "categories path sparse"),
    (Conversion(None, None, None), "report"),
    (MismatchError(""), "report"),
]


def called(name, function):
    """With the parameters' names and kinds, but not their types or the values of their defaults."""
    signature = inspect.signature(function)
    bare = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else ...)
        for p in signature.parameters.values()
    ]
    return f"{name}{inspect.Signature([p for p in bare if p.name != 'self'])}".replace("=Ellipsis", "=...")


def described(name, thing):
    if inspect.isfunction(thing):
        yield called(name, thing)
        return
    yield name
    if inspect.isclass(thing) and thing.__module__.startswith("onnxhub"):
        fields = (
            dict.fromkeys(field.name for field in dataclasses.fields(thing)) if dataclasses.is_dataclass(thing) else {}
        )
        for member, value in {**vars(thing), **fields}.items():
            if not member.startswith(("_", "onnxhub_")):  # the hooks are listed once, below
                yield from described(f"{name}.{member}", getattr(value, "__func__", value))


def surface():
    for module in (importlib.import_module(f"onnxhub{suffix}") for suffix in MODULES):
        for name in module.__all__:
            yield from described(f"{module.__name__}.{name}", getattr(module, name))
    for name in REPORT_PARTS:
        fields = dataclasses.fields(getattr(report, name))
        yield from (f"report {name}.{field.name}" for field in fields if field.repr)
    for thing, names in ATTRIBUTES:
        yield from (f"attribute {type(thing).__name__}.{name}" for name in names.split() if hasattr(thing, name))
    yield from (called(f"hook {name}", hook) for name, hook in vars(hookspecs).items() if name.startswith("onnxhub_"))
    for name, command in main.commands.items():
        options = (p for p in command.get_params(click.Context(command)) if isinstance(p, click.Option))
        yield f"onnxhub {name}"
        yield from (
            f"onnxhub {name} {flag}"
            for p in options
            for flag in (*p.opts, *p.secondary_opts)
            if flag not in ("-h", "--help")
        )


def first_releases():
    """Each pinned line, and the release of core that brought it."""
    return dict(line.rsplit("  ", 1) for line in PINNED.read_text().splitlines())


def core_version():
    return tomllib.loads((ROOT / "onnxhub-core/pyproject.toml").read_text())["project"]["version"]


def test_public_surface_is_the_pinned_one():
    pinned, now = set(first_releases()), set(surface())
    assert not pinned - now, "these were promised"
    assert not now - pinned, "to promise these, run: python -m tests.integration.test_public_surface"


def test_plugins_touch_nothing_private_of_the_builder_or_the_scope():
    sources = list(ROOT.glob("plugins/*/src/**/*.py"))
    assert sources
    private = re.compile(r"\b((op|scope|registry)\._[a-z]|op\.(context|writer)\b)")
    assert not [path for path in sources if private.search(path.read_text(encoding="utf-8"))]


if __name__ == "__main__":
    known = first_releases()
    PINNED.write_text("".join(sorted(f"{line}  {known.get(line, core_version())}\n" for line in set(surface()))))
