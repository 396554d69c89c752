"""Reads the settings in a tokenizer's JSON files, and says where one is missing or of the wrong type."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

from onnxhub import limits
from onnxhub.errors import OnnxHubError, UnsupportedError

T = TypeVar("T")

MOST_IDS = 2**24
"""Ids and lengths lie below this."""
_KINDS = {bool: "true or false", int: "a whole number", str: "a string", list: "a list", dict: "an object"}


@dataclass(frozen=True)
class Settings:
    """A JSON object, and where it stands."""

    items: dict[str, Any]
    place: str

    @classmethod
    def parse(cls, content: str | bytes, name: str) -> Settings:
        try:
            document = limits.read_json(content, name)
        except ValueError as error:
            raise OnnxHubError(f"{name} is not valid JSON ({error}): save the tokenizer again") from None
        return cls.of(document, name)

    @classmethod
    def of(cls, items: object, place: str) -> Settings:
        if not isinstance(items, dict):
            raise OnnxHubError(f"{place} must be an object: save the tokenizer again")
        return cls(items, place)

    def malformed(self, fault: str) -> NoReturn:
        raise OnnxHubError(f"{self.place}: {fault}: save the tokenizer again")

    def refuse(self, setting: str) -> NoReturn:
        raise UnsupportedError(
            f"{self.place}: {setting} is not handled: convert the network alone, and tokenize outside the file"
        )

    def allow(self, names: str) -> None:
        """Refuses any setting but these and the type."""
        for name in self.items.keys() - {"type", *names.split()}:
            self.refuse(f"the setting {name!r}")

    def optional(self, name: str, kind: type[T]) -> T | None:
        value = self.items.get(name)
        if value is None:
            return None
        if type(value) is not kind:
            self.malformed(f"{name} must be {_KINDS[kind]}")
        if isinstance(value, str):
            self.check_texts([value], name)
        return value

    def get(self, name: str, kind: type[T], default: T | None = None) -> T:
        """A setting without a default must be there."""
        value = self.optional(name, kind)
        if value is not None:
            return value
        if default is None:
            self.malformed(f"{name} is missing")
        return default

    def number(self, name: str, default: int | None = None) -> int:
        """An id or a length."""
        value = self.get(name, int, default)
        self.check_numbers([value], name)
        return value

    def character(self, name: str) -> str:
        value = self.get(name, str)
        if len(value) != 1:
            self.malformed(f"{name} must be one character")
        return value

    def choice(self, name: str, known: Collection[str], default: str | None = None) -> str:
        value = self.get(name, str, default)
        if value not in known:
            self.refuse(f"the {name} {value!r}")
        return value

    def part(self, name: str) -> Settings:
        """An object within this one. It is empty if there is none."""
        return Settings(self.get(name, dict, {}), f"{self.place}, {name}")

    def parts(self, name: str) -> list[Settings]:
        """A list of objects."""
        return [Settings.of(item, f"{self.place}, {name}[{i}]") for i, item in enumerate(self.get(name, list, []))]

    def check_numbers(self, values: Collection[Any], name: str) -> None:
        if not all(type(value) is int and 0 <= value < MOST_IDS for value in values):
            self.malformed(f"{name} takes only whole numbers from 0 to {MOST_IDS - 1:,}")

    def check_texts(self, values: Collection[Any], name: str) -> None:
        try:
            "".join(values).encode()
        except (TypeError, UnicodeEncodeError):
            self.malformed(f"{name} takes only strings of valid Unicode")
