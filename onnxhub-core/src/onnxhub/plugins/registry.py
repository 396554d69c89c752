"""Implements the hooks with decorators."""

from __future__ import annotations

import importlib
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from onnxhub.plugins.hookspecs import Claim, Description, Kind, Lowering, Option, hookimpl

if TYPE_CHECKING:
    from onnxhub.ir.topology import Takes
    from onnxhub.loading.pickles.records import Pickled
    from onnxhub.options import Options

F = TypeVar("F", bound=Callable[..., Any])


def qualified(kind: Kind) -> str:
    return kind if isinstance(kind, str) else f"{kind.__module__}.{kind.__qualname__}"


class Registry:
    """A plugin's functions. A kind is a class, a class's dotted name, or any name, such as `tf.Conv2D`.

    `lazy` maps the start of a kind's dotted name to the module that registers its functions, as in
    `{"sklearn": "onnxhub_sklearn.converters"}`. That module is imported when such a kind first turns up.
    `lazy_rules` maps a package to the module that registers its rules, which is imported once traced code may use it.
    """

    def __init__(
        self,
        name: str,
        *,
        api: int,
        lazy: Mapping[str, str] | None = None,
        lazy_rules: Mapping[str, str] | None = None,
        options: Sequence[Option] = (),
    ) -> None:
        self._description = Description(name, api, options, lambda: len(self.kinds()))
        self._lazy = dict(lazy or {})
        self._lazy_rules = dict(lazy_rules or {})
        self._rules: dict[str, Callable[..., Any]] = {}
        self._claims: dict[str, dict[Kind, list[Claim]]] = defaultdict(dict)
        self._fallbacks: list[tuple[Callable[[type], bool], Claim]] = []
        self._functions: dict[str, list[Any]] = defaultdict(list)

    def front_end(self, *kinds: Kind, override: bool = False) -> Callable[[F], F]:
        """`function(scope, model) -> Reference`, for a whole model of these classes or their subclasses.

        An estimator with `predict` or `transform` needs none. Before it has declared anything, the function may return
        `NotImplemented`, which leaves the model to the front end of a base class.
        """
        return self._claimer("front_end", kinds, override=override)

    def parser(self, *kinds: Kind, override: bool = False) -> Callable[[F], F]:
        """`function(scope, source, *inputs)`, for a model made of other models. Others need none."""
        return self._claimer("parse", kinds, override=override)

    def shape_calculator(self, *kinds: Kind, override: bool = False) -> Callable[[F], F]:
        """`function(source, *input_types)`. Optional: core then holds the converter to the types that it returns."""
        return self._claimer("shapes", kinds, override=override)

    def converter(
        self, *kinds: Kind, takes: Takes = "values", override: bool = False, opsets: range | None = None
    ) -> Callable[[F], F]:
        """`function(op, source, *inputs)`. It returns a Value, a Table, Answers, or a list with one for each output.

        With `takes="values"`, a table comes as one float matrix. With "tables", a matrix comes as a Table. Either way
        an earlier estimator's Answers come as its `transform`. With "anything", inputs come as they were returned.
        """
        return self._claimer("convert", kinds, takes=takes, override=override, opsets=opsets)

    def fallback(self, applies: Callable[[type], bool], *, takes: Takes = "values") -> Callable[[F], F]:
        """A converter for any class that `applies` admits and that nothing else converts."""

        def add(function: F) -> F:
            self._fallbacks.append((applies, Claim(function, takes, fallback=True)))
            return function

        return add

    def rule(self, *names: str) -> Callable[[F], F]:
        """A function that is traced in place of those with these dotted names, when they are called with data.

        It takes the same arguments. For a method, the first is the object.
        """

        def add(function: F) -> F:
            self._rules.update(dict.fromkeys(names, function))
            return function

        return add

    def handler(self, function: F) -> F:
        """`function(view, names)` returns a plain function of a web framework's request, or None for any other code."""
        return self._add("handler", function)

    def lowering(self, name: str, *, below: int) -> Callable[[F], F]:
        """`function(op, *inputs, **attributes)` builds the ONNX op `name` from others, for opsets below `below`."""

        def add(function: F) -> F:
            self._functions["lowerings"].append(Lowering(name, below, function))
            return function

        return add

    def add_target(self, target: Any) -> None:
        """Adds a `Target`, which `--target` can then name."""
        self._functions["targets"].append(target)

    def loader(self, function: F) -> F:
        """`function(path, options)` returns the model, or None at once if the content is not this plugin's."""
        return self._add("load", function)

    def instantiator(self, function: F) -> F:
        """`function(given, options)` returns the model for a class or a factory that the user has named, or None."""
        return self._add("instantiate", function)

    def vouches(self, function: F) -> F:
        """`function(module, name) -> bool` admits a name to pickles. Classes with a converter are admitted anyway."""
        return self._add("vouch", function)

    def admit(self, names: Mapping[str, str]) -> None:
        """Admits names to pickles from a table, as in `{"acme.trees": "Leaf Split"}`."""
        self.vouches(lambda module, name: name in names.get(module, "").split())

    def upgrade(self, function: F) -> F:
        """`function(pickled)` rewrites a pickle's records from the release that saved them to the installed one."""
        return self._add("upgrade", function)

    def variants(self, function: F) -> F:
        """`function(model, options)` returns `{file suffix: plugin options}` to write several files, or None."""
        return self._add("variants", function)

    def kinds(self) -> list[Kind]:
        """All that this plugin parses or converts. Imports its lazy modules, less those whose framework is absent."""
        for start, module in self._lazy.items():
            try:
                importlib.import_module(module)
            except ModuleNotFoundError as error:
                if error.name != start.partition(".")[0]:
                    raise
        return sorted({*self._claims["parse"], *self._claims["convert"]}, key=qualified)

    def _add(self, hook: str, function: F) -> F:
        self._functions[hook].append(function)
        return function

    def _claimer(self, hook: str, kinds: Sequence[Kind], **details: Any) -> Callable[[F], F]:
        def add(function: F) -> F:
            for kind in kinds:
                self._claims[hook].setdefault(kind, []).append(Claim(function, **details))
            return function

        return add

    def _wake(self, name: str) -> None:
        for start, module in self._lazy.items():
            if name == start or name.startswith(f"{start}."):
                importlib.import_module(module)

    def _claims_on(self, hook: str, kind: Kind) -> list[Claim]:
        self._wake(qualified(kind))
        return [claim for key in {kind, qualified(kind)} for claim in self._claims[hook].get(key, ())]

    def _first(self, hook: str, *arguments: Any) -> Any:
        return next((found for call in self._functions[hook] if (found := call(*arguments)) is not None), None)

    @hookimpl
    def onnxhub_describe(self) -> Description:
        return self._description

    @hookimpl
    def onnxhub_load(self, path: Path, options: Options) -> object | None:
        return self._first("load", path, options)  # type: ignore[no-any-return]

    @hookimpl
    def onnxhub_instantiate(self, given: object, options: Options) -> object | None:
        return self._first("instantiate", given, options)  # type: ignore[no-any-return]

    @hookimpl
    def onnxhub_vouch(self, module: str, name: str) -> bool:
        if any(vouches(module, name) for vouches in self._functions["vouch"]):
            return True
        self._wake(module)
        classes = (kind for hook in ("parse", "convert") for kind in self._claims[hook] if isinstance(kind, type))
        return any((kind.__module__, kind.__qualname__) == (module, name) for kind in classes)

    @hookimpl
    def onnxhub_upgrade(self, pickled: Pickled) -> None:
        for upgrade in self._functions["upgrade"]:
            upgrade(pickled)

    @hookimpl
    def onnxhub_variants(self, model: object, options: Options) -> Mapping[str, Mapping[str, Any]] | None:
        return self._first("variants", model, options)  # type: ignore[no-any-return]

    @hookimpl
    def onnxhub_front_end(self, kind: type) -> list[Claim]:
        return self._claims_on("front_end", kind)

    @hookimpl
    def onnxhub_parse(self, kind: Kind) -> list[Claim]:
        return self._claims_on("parse", kind)

    @hookimpl
    def onnxhub_calculate_shapes(self, kind: Kind) -> list[Claim]:
        return self._claims_on("shapes", kind)

    @hookimpl
    def onnxhub_convert(self, kind: Kind) -> list[Claim]:
        claims = self._claims_on("convert", kind)
        return claims + [claim for applies, claim in self._fallbacks if isinstance(kind, type) and applies(kind)]

    @hookimpl
    def onnxhub_rules(self, imported: Container[str]) -> Mapping[str, Callable[..., Any]]:
        for package, module in self._lazy_rules.items():
            if package in imported:
                importlib.import_module(module)
        return self._rules

    @hookimpl
    def onnxhub_handler(self, function: Callable[..., Any], names: Collection[str]) -> Callable[..., Any] | None:
        return self._first("handler", function, names)  # type: ignore[no-any-return]

    @hookimpl
    def onnxhub_lowerings(self) -> list[Lowering]:
        return self._functions["lowerings"]

    @hookimpl
    def onnxhub_targets(self) -> list[Any]:
        return self._functions["targets"]
