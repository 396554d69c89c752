"""`urllib.parse.urlsplit` and `urlparse`, written in Python. The interpreter runs these."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import ParseResult, SplitResult, urlparse, urlsplit, urlunparse, urlunsplit, uses_params

from onnxhub.trace.rules import registry

IS_INTERPRETED = True

rule = registry.rule


def _is_accepted(url: str) -> bool:
    try:
        urlsplit(url)
    except ValueError:
        return False
    return True


# Patch releases of Python have tightened the parser, and a file follows the one that is running.
_STRIPS_START = urlsplit(" a").path == "a"
_CHECKS_BRACKETED_HOST = not _is_accepted("//[a]")
_CHECKS_PLACE_OF_BRACKETS = not _is_accepted("//a[::1]")
_SCHEME = "[A-Za-z0-9+.-]+" if urlsplit("1:a").scheme else "[A-Za-z][A-Za-z0-9+.-]*"
_VERSION_MARK = "[vV]" if _is_accepted("//[V1.a]") else "v"

_START = f"(?s)(?:(?P<scheme>{_SCHEME}):)?(?://(?P<netloc>[^/?#]*))?"
_WITH_FRAGMENT = re.compile(_START + r"(?P<path>[^?#]*)\??(?P<query>[^#]*)#?(?P<fragment>.*)")
_WITHOUT_FRAGMENT = re.compile(_START + r"(?P<path>[^?]*)\??(?P<query>.*)(?P<fragment>)")
_PATH_AND_PARAMETERS = re.compile("(?s)((?:.*/)?[^;]*);?(.*)")
_CONTROLS_AND_SPACE = "".join(map(chr, range(33)))
_DISGUISED_DELIMITER = re.compile(
    "[\u2047-\u2049\u2100\u2101\u2105\u2106\u2a74\ufe13\ufe16\ufe55\ufe56\ufe5f\ufe6b\uff03\uff0f\uff1a\uff1f\uff20]"
)
"""The characters whose normal form NFKC holds one of `/?#@:`."""


def _ipv6_pattern() -> str:
    """Eight groups, of which `::` stands for one or more, and an IPv4 address for the last two."""
    group, byte = "[0-9A-Fa-f]{1,4}", "(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
    last_two = rf"(?:{group}:{group}|{byte}(?:\.{byte}){{3}})"
    endings = ["", group, *(f"(?:{group}:){{{more}}}{last_two}" for more in range(6))]
    forms = [f"(?:{group}:){{6}}{last_two}", f"::{endings[7]}"]
    forms += [f"(?:(?:{group}:){{0,{6 - after}}}{group})?::{endings[after]}" for after in range(7)]
    return f"(?:{'|'.join(forms)})(?:%[^%]+)?"


_BRACKETED_HOST = re.compile(rf"{_ipv6_pattern()}|{_VERSION_MARK}[0-9A-Fa-f]+\..+")
_FIRST_BRACKETS = re.compile(r"[^\[]*\[([^\]]*).*")
_BRACKETS_IN_PLACE = re.compile(r"(?:.*@)?(?:\[([^\]@]*)(?:\](?::[^@]*)?)?|([^\[:@]*)(?::[^\[@]*)?)")


def _has_valid_brackets(netloc: str) -> bool:
    """Whether brackets in the host hold an IPv6 address, as far as the running Python checks that."""
    if ("[" in netloc) != ("]" in netloc):
        return False
    if "[" not in netloc or not _CHECKS_BRACKETED_HOST:
        return True
    pattern = _BRACKETS_IN_PLACE if _CHECKS_PLACE_OF_BRACKETS else _FIRST_BRACKETS
    found = pattern.fullmatch(netloc)
    return found is not None and _BRACKETED_HOST.fullmatch("".join(found.groups(""))) is not None


@rule("urllib.parse.urlsplit")
def _split(url: str | None, scheme: Any = "", allow_fragments: bool = True) -> Any:
    if url is None:
        return urlsplit(None, scheme, allow_fragments)
    if _STRIPS_START:
        url, scheme = url.lstrip(_CONTROLS_AND_SPACE), scheme.strip(_CONTROLS_AND_SPACE)
    url, scheme = re.sub("[\t\r\n]", "", url), re.sub("[\t\r\n]", "", scheme)
    found: Any = (_WITH_FRAGMENT if allow_fragments else _WITHOUT_FRAGMENT).match(url)
    own_scheme, netloc, path, query, fragment = found.groups("")
    if not _has_valid_brackets(netloc):
        raise ValueError("Invalid IPv6 URL")
    if _DISGUISED_DELIMITER.search(netloc):
        raise ValueError("netloc contains invalid characters under NFKC normalization")
    return SplitResult(own_scheme.lower() or scheme, netloc, path, query, fragment)


@rule("urllib.parse.urlparse")
def _parse(url: str | None, scheme: Any = "", allow_fragments: bool = True) -> Any:
    if url is None:
        return urlparse(None, scheme, allow_fragments)
    scheme, netloc, path, query, fragment = _split(url, scheme, allow_fragments)
    parameters = ""
    if scheme in uses_params:
        found: Any = _PATH_AND_PARAMETERS.match(path)
        path, parameters = found.groups("")
    return ParseResult(scheme, netloc, path, parameters, query, fragment)


def _as_python_has_it(name: str) -> Callable[[object], object]:
    """Python's own property, as a rule."""
    getter = getattr(SplitResult, name).fget
    return lambda result: getter(result)


# Python's own code for these can be traced. Both kinds of result inherit them from one class.
for _name in ("hostname", "port", "username", "password", "_hostinfo", "_userinfo"):
    rule(f"urllib.parse.SplitResult.{_name}")(_as_python_has_it(_name))
rule("urllib.parse.SplitResult.geturl")(urlunsplit)
rule("urllib.parse.ParseResult.geturl")(urlunparse)
