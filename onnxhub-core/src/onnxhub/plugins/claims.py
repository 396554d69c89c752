"""Settles which plugin's functions handle a kind of operator."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from onnxhub.errors import OnnxHubError
from onnxhub.plugins.discovery import plugins
from onnxhub.plugins.hints import missing_plugin
from onnxhub.plugins.hookspecs import Claim, Kind
from onnxhub.plugins.registry import qualified

_INFERENCE = ("predict", "transform", "inverse_transform", "decision_function", "score_samples", "call")
_HARMLESS = frozenset(
    "fit partial_fit fit_transform fit_predict _fit score get_params set_params get_config from_config "  # noqa: SIM905
    "get_feature_names_out get_metadata_routing _more_tags _parameter_constraints _abc_impl _estimator_type "
    "_sklearn_auto_wrap_output_keys".split()
)
_MEDDLING = ("__call__", "__getattr__", "__getattribute__")


@dataclass(frozen=True)
class Handlers:
    parse: Claim | None = None
    shapes: Claim | None = None
    convert: Claim | None = None
    refusal: str | None = None


def _claims(hook: str, kind: Kind) -> list[tuple[str, Claim]]:
    return [(plugin.package, claim) for plugin, claims in plugins().ask(hook, kind=kind) for claim in claims]


def _winner(kind: Kind, claims: list[tuple[str, Claim]], opset: int) -> tuple[str, Claim] | None:
    claims = [(package, c) for package, c in claims if c.opsets is None or opset in c.opsets]
    preferences: list[Callable[[Claim], bool]] = [lambda c: c.override, lambda c: c.opsets is not None]
    for preferred in preferences:
        claims = [(package, c) for package, c in claims if preferred(c)] or claims
    if len(claims) > 1:
        raise OnnxHubError(
            f"{' and '.join(package for package, _ in claims)} both claim {qualified(kind)}: "
            "uninstall one, or have one declare override=True"
        )
    return claims[0] if claims else None


def _own(kind: Kind, opset: int) -> Handlers | None:
    hooks = ("onnxhub_parse", "onnxhub_calculate_shapes", "onnxhub_convert")
    won = [_winner(kind, [pair for pair in _claims(hook, kind) if not pair[1].fallback], opset) for hook in hooks]
    # A converter that overrides takes the whole kind, so another package's parser cannot go round it.
    owner = won[2][0] if won[2] and won[2][1].override else None
    parse, shapes, convert = (pair[1] if pair and owner in (None, pair[0]) else None for pair in won)
    return Handlers(parse, shapes, convert) if parse or convert else None


def _changes(kind: type, parent: type) -> list[str]:
    """What a subclass and its mixins redefine that could change the parent's answers."""
    names = {name for base in kind.__mro__ if base not in parent.__mro__ for name in vars(base)}
    return sorted(
        name
        for name in names - _HARMLESS
        if (not name.startswith("__") or name in _MEDDLING)
        and not (name.startswith("set_") and name.endswith("_request"))
        and (name.startswith(_INFERENCE) or name in _MEDDLING or any(name in vars(base) for base in parent.__mro__))
        and _definition(kind, name) is not _definition(parent, name)
    )


def _definition(kind: type, name: str) -> Any:
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)


def handlers(kind: Kind, opset: int) -> Handlers:
    if found := _own(kind, opset):
        return found
    refusal = f"{qualified(kind)} has no converter: see docs/plugins.md{plugins().faults()}"
    if isinstance(kind, str):
        return Handlers(refusal=refusal)
    for parent in kind.__mro__[1:-1]:
        if found := _own(parent, opset):
            if not (changed := _changes(kind, parent)):
                return found
            refusal = (
                f"{qualified(kind)} redefines {', '.join(changed)} of {parent.__name__}, "
                "so it needs a converter of its own: see docs/plugins.md"
            )
            break
    if missing := missing_plugin(kind.__module__):
        return Handlers(refusal=f"{qualified(kind)} {missing}")
    fallback = _winner(kind, [pair for pair in _claims("onnxhub_convert", kind) if pair[1].fallback], opset)
    return Handlers(convert=fallback[1]) if fallback else Handlers(refusal=refusal)


def front_end(kind: type) -> Claim | None:
    for base in kind.__mro__:
        if won := _winner(base, _claims("onnxhub_front_end", base), 0):
            return won[1]
    return None
