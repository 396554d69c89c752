"""Writes the reference of the public API from its docstrings: `python -m tools.api_reference > docs/api.md`."""

import ast
import dataclasses
import importlib
import inspect
import itertools
import textwrap
from collections.abc import Iterator

MODULES = ["", ".plugins", ".ir", ".ml", ".ml.text", ".maths", ".nn", ".columns", ".trace", ".opsets"]
MODULES += [".targets", ".verify", ".testing"]

HEAD = """# API reference

The public modules, from their docstrings. Import from these only. [Writing a plugin](plugins.md) shows them at work.
"""


def signature(name: str, function: object) -> str:
    """Without the types, which the source has."""
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name not in ("self", "cls"):
            parameters.append(parameter.replace(annotation=parameter.empty, default=_shown(parameter.default)))
    return f"{name}{inspect.Signature(parameters)}"


class _Named(str):
    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def _shown(default: object) -> object:
    if default is inspect.Parameter.empty or not callable(default):
        return default
    return _Named(default.__name__)


def entry(title: str, text: str | None) -> str:
    one_line = " ".join((text or "").split())
    return f"- `{title}`: {one_line}" if one_line else f"- `{title}`"


def field_docstrings(kind: type) -> dict[str, str]:
    """The strings that stand below the fields in the source."""
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(kind))).body
    found = {}
    for statement, following in itertools.pairwise(definition.body):
        if isinstance(statement, ast.AnnAssign) and isinstance(following, ast.Expr):
            found[statement.target.id] = following.value.value
    return found


def own_docstring(kind: type) -> str:
    """Not the signature that a dataclass gets in place of one."""
    text = kind.__doc__ or ""
    return "" if text.startswith(f"{kind.__name__}(") else text


def members(kind: type) -> Iterator[str]:
    if dataclasses.is_dataclass(kind):
        texts = field_docstrings(kind)
        fields = (field.name for field in dataclasses.fields(kind) if not field.name.startswith("_"))
        yield from (entry(name, texts.get(name)) for name in fields)
    for name, member in vars(kind).items():
        function = getattr(member, "__func__", member)
        if name.startswith(("_", "onnxhub_")):
            continue
        if inspect.isfunction(function):
            yield entry(signature(name, function), function.__doc__)
        elif hasattr(member, "fget") or hasattr(member, "attrname"):
            yield entry(name, member.__doc__)


def lines() -> Iterator[str]:
    yield HEAD
    for module in (importlib.import_module(f"onnxhub{suffix}") for suffix in MODULES):
        yield f"## {module.__name__}\n\n{module.__doc__.splitlines()[0]}\n"
        for name in module.__all__:
            thing = getattr(module, name)
            if inspect.isfunction(thing):
                yield entry(signature(name, thing), thing.__doc__)
            elif inspect.isclass(thing) and thing.__module__.startswith("onnxhub"):
                yield entry(name, own_docstring(thing))
                yield from (f"  {member}" for member in members(thing))
            else:
                yield entry(name, None)
        yield ""


def page() -> str:
    return "\n".join(lines())


if __name__ == "__main__":
    print(page(), end="")
