"""Settles which plugin's functions handle a kind of operator."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from onnxhub.errors import OnnxHubError
from onnxhub.ir import ESTIMATOR_METHODS
from onnxhub.plugins.discovery import plugins
from onnxhub.plugins.hints import missing_plugin
from onnxhub.plugins.hookspecs import Claim, Kind
from onnxhub.plugins.registry import qualified

_WRITTEN_OPSET = 21
_WRITE_ONE = "start one with `onnxhub new-plugin NAME`"
_INFERENCE = (*ESTIMATOR_METHODS, "call")
_HARMLESS = frozenset(
    "fit partial_fit fit_transform fit_predict _fit score get_params set_params get_config from_config "  # noqa: SIM905
    "get_feature_names_out get_metadata_routing _more_tags _parameter_constraints _abc_impl _estimator_type "
    "_sklearn_auto_wrap_output_keys".split()
)
_INTERCEPTING = ("__call__", "__getattr__", "__getattribute__")


@dataclass(frozen=True)
class Handlers:
    """The functions for one kind, or why there are none."""

    parse: Claim | None = None
    shapes: Claim | None = None
    convert: Claim | None = None
    refusal: str | None = None


class _Offer(NamedTuple):
    package: str
    claim: Claim


def front_end(kind: type) -> Claim | None:
    """The front end for a whole model of this class, or of its nearest base that has one."""
    offers = [offer for base in kind.__mro__ if (offer := _best_offer("onnxhub_front_end", base, opset=0))]

    def first_willing(scope: object, model: object) -> object:
        for offer in offers:
            if (reference := offer.claim.function(scope, model)) is not NotImplemented:
                return reference
        raise OnnxHubError(f"no installed plugin converts a {kind.__name__} with these options{plugins().faults()}")

    return Claim(first_willing) if offers else None


def converted_base(kind: type) -> type | None:
    """The class, or its nearest base, that a plugin has a parser or converter for. A fallback does not count."""
    return next((base for base in kind.__mro__[:-1] if _own_handlers(base, _WRITTEN_OPSET)), None)


def handlers(kind: Kind, opset: int) -> Handlers:
    """Tries the kind's own functions, then those of a base class that it leaves as it is, and then a fallback."""
    if found := _own_handlers(kind, opset):
        return found
    refusal = f"{qualified(kind)} has no converter: {_WRITE_ONE}{plugins().faults()}"
    if isinstance(kind, str):
        return Handlers(refusal=refusal)
    for base in kind.__mro__[1:-1]:
        if found := _own_handlers(base, opset):
            changed = _redefined(kind, base)
            if not changed:
                return found
            refusal = (
                f"{qualified(kind)} redefines {', '.join(changed)} of {base.__name__}, "
                f"so it needs a converter of its own: {_WRITE_ONE}"
            )
            break
    if missing := missing_plugin(kind.__module__):
        return Handlers(refusal=f"{qualified(kind)} {missing}")
    if fallback := _best_offer("onnxhub_convert", kind, opset, fallback=True):
        return Handlers(convert=fallback.claim)
    return Handlers(refusal=refusal)


def _own_handlers(kind: Kind, opset: int) -> Handlers | None:
    parser = _best_offer("onnxhub_parse", kind, opset)
    calculator = _best_offer("onnxhub_calculate_shapes", kind, opset)
    converter = _best_offer("onnxhub_convert", kind, opset)
    if parser is None and converter is None:
        return None

    def usable(offer: _Offer | None) -> Claim | None:
        if offer is None:
            return None
        # A converter that overrides takes the whole kind, so another package's parser cannot go round it.
        if converter and converter.claim.override and offer.package != converter.package:
            return None
        return offer.claim

    return Handlers(usable(parser), usable(calculator), usable(converter))


def _best_offer(hook: str, kind: Kind, opset: int, *, fallback: bool = False) -> _Offer | None:
    """A claim that overrides wins, and after that one for this very opset."""
    offers = []
    for plugin, claims in plugins().ask(hook, kind=kind):
        for claim in claims:
            if claim.fallback == fallback and (claim.opsets is None or opset in claim.opsets):
                offers.append(_Offer(plugin.package, claim))
    offers = [offer for offer in offers if offer.claim.override] or offers
    offers = [offer for offer in offers if offer.claim.opsets is not None] or offers
    if len(offers) > 1:
        packages = " and ".join(offer.package for offer in offers)
        raise OnnxHubError(f"{packages} both claim {qualified(kind)}: uninstall one, or have one declare override=True")
    return offers[0] if offers else None


def _redefined(kind: type, base: type) -> list[str]:
    """What a subclass and its mixins define that could change the answers of its base."""
    names = {name for own in kind.__mro__ if own not in base.__mro__ for name in vars(own)}
    changed = [name for name in names if _definition(kind, name) is not _definition(base, name)]
    return sorted(name for name in changed if _may_change_answers(name, base))


def _may_change_answers(name: str, base: type) -> bool:
    if name in _INTERCEPTING:
        return True
    is_routing = name.startswith("set_") and name.endswith("_request")
    if name in _HARMLESS or name.startswith("__") or is_routing:
        return False
    return name.startswith(_INFERENCE) or any(name in vars(ancestor) for ancestor in base.__mro__)


def _definition(kind: type, name: str) -> object:
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)
