"""Reads a model's folder as transformers' `AutoTokenizer` does, and writes the `tokenizer.json` that comes of it."""

from __future__ import annotations

import base64
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onnxhub import limits
from onnxhub.errors import OnnxHubError
from onnxhub.ml.text.subwords import classes, unicode
from onnxhub.ml.text.subwords.classes import CLASSES, PLAIN, Given, Json, TokenizerClass
from onnxhub.ml.text.subwords.packing import Slot, Template
from onnxhub.ml.text.subwords.sentencepiece import CONTROL, ModelFile
from onnxhub.ml.text.subwords.settings import MOST_IDS, Settings

_ROLES = ("bos", "eos", "unk", "sep", "pad", "cls", "mask")
_REFUSED = ("auto_map", "split_special_tokens", "fix_mistral_regex", "init_inputs", "fast_tokenizer_files")
_FLAGS = ("single_word", "lstrip", "rstrip", "normalized")


@dataclass(frozen=True)
class Folder:
    path: Path
    kind: TokenizerClass | None
    """None takes `tokenizer.json` as it is."""
    config: Settings
    """`tokenizer_config.json`, with `special_tokens_map.json` if that counts."""
    saved: Settings
    """`tokenizer.json`, which may be empty."""
    model_file: ModelFile | None
    """The SentencePiece model, if that is read in its place."""

    @classmethod
    def read(cls, path: Path) -> Folder:
        if not path.is_dir():
            raise OnnxHubError(f"{path} is no folder: name the one that has the tokenizer's files")
        config, saved = _json(path / "tokenizer_config.json"), _json(path / "tokenizer.json")
        for name in _REFUSED:
            if config.items.get(name):
                config.refuse(name)
        if "added_tokens_decoder" not in config.items:
            named = _json(path / "special_tokens_map.json").items
            special = {key: x | {"special": True} if isinstance(x, dict) else x for key, x in named.items()}
            config = Settings(config.items | special, config.place)
        kind = CLASSES.get(_class_name(config, _json(path / "config.json")))
        if saved.items:
            return cls(path, kind, config, saved, None)
        files = kind.files if kind else ()
        if not files or not all((path / name).is_file() for name in files):
            others = f", and no {' with '.join(files)}" if files else ""
            raise OnnxHubError(f"{path} has no tokenizer.json{others}: save the tokenizer there with save_pretrained")
        model_file = ModelFile.read(_content(path / files[0])) if files[0].endswith(".model") else None
        return cls(path, kind, config, saved, model_file)

    def document(self) -> Settings:
        """The `tokenizer.json` of the loaded tokenizer, but for what `overrides` gives."""
        steps = self.saved.items
        if self.kind is not None:
            kept = {name: steps.get(name) for name in ("post_processor", "truncation", "padding")}
            steps = kept | self.kind.steps(Given(self.config, self._vocabulary(), self._roles(), self._precompiled()))
        return Settings(steps | {"added_tokens": self._added_tokens()}, f"the tokenizer in {self.path}")

    def overrides(self, token_id: Callable[[str], int | None]) -> dict[str, Any]:
        """The fields of a `Tokenizer` that transformers sets apart from the `tokenizer.json`."""
        config = self.config
        ids = {role: number for role, token in self._roles().items() if (number := token_id(token)) is not None}
        length = config.items.get("model_max_length", config.items.get("max_len"))
        if length is not None and not (isinstance(length, int | float) and length >= 0):
            config.malformed("model_max_length must be a number")
        fields: dict[str, Any] = {
            "max_length": int(length) if length is not None and length < MOST_IDS else None,
            "truncation": "longest_first",
            "pad_id": ids.get("pad"),
            "pad_type_id": 0,
        }
        for name in config.items.keys() & {"padding_side", "truncation_side"}:
            fields[name] = config.choice(name, ("left", "right"))
        if layouts := self._layouts(ids):
            fields["templates"] = tuple(self._template(layout, ids) for layout in layouts)
        return fields

    def _layouts(self, ids: dict[str, int]) -> tuple[str, str] | None:
        kind, has_saved = self.kind, bool(self.saved.items.get("post_processor"))
        if kind is not None and kind.templates and not (kind.prefers_saved_templates and has_saved):
            return kind.templates
        if self.saved.items:
            return None
        asked = [role for role in ids if self.config.items.get(f"add_{role}_token")]
        row = [item for item in ("bos", "A", "eos") if item in ("A", *asked)]
        return " ".join(row), " ".join([*row, *(f"{item.replace('A', 'B')}:1" for item in row)])

    def _template(self, layout: str, ids: dict[str, int]) -> Template:
        slots = []
        for item in layout.split():
            role, _, type_id = item.partition(":")
            if role in ("A", "B"):
                slots.append(Slot(int(type_id or 0), text="AB".index(role)))
            elif role in ids:
                slots.append(Slot(int(type_id or 0), ids=(ids[role],)))
            else:
                self.config.malformed(f"{role}_token is missing")
        return tuple(slots)

    def _vocabulary(self) -> Json:
        assert self.kind is not None
        files = self.kind.files
        if self.saved.items:
            model = self.saved.part("model").items
            return {name: model.get(name) for name in ("vocab", "merges")[: 1 + ("merges.txt" in files)]}
        if self.model_file is not None:
            entries = [[piece.text, piece.score] for piece in self.model_file.pieces]
            return {"vocab": self.kind.renumbered(entries, self._roles(), self.config)}
        if "vocab.txt" in files:
            lines, spaces = _lines(self.path / "vocab.txt"), unicode.characters("space")
            return {"vocab": {line.rstrip(spaces): number for number, line in enumerate(lines)}}
        merges = [line for line in _lines(self.path / "merges.txt") if not line.startswith("#version")]
        return {"vocab": _json(self.path / "vocab.json").items, "merges": merges}

    def _precompiled(self) -> list[Json]:
        if self.model_file is not None and self.model_file.charsmap:
            return [
                {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(self.model_file.charsmap).decode()}
            ]
        normalizer = self.saved.part("normalizer")
        steps = [normalizer, *normalizer.parts("normalizers")]
        return [step.items for step in steps if step.items.get("type") == "Precompiled"][:1]

    def _special_tokens(self) -> dict[str, Json]:
        """The token for each role, and the further special tokens under their numbers."""
        config, kind = self.config, self.kind
        given: dict[str, Any] = dict.fromkeys(_ROLES) | (kind.tokens if kind else {})
        given["pad"] = given["pad"] or self.saved.part("padding").items.get("pad_token")
        for key, token in config.items.items():
            role = key.removesuffix("_token")
            if role != key and (role in _ROLES or isinstance(token, str)):
                given[role] = token
        extra = config.items.get("extra_special_tokens") or config.get("additional_special_tokens", list, [])
        if not isinstance(extra, list):
            extra = list(config.get("extra_special_tokens", dict).values())
        if not extra and kind is not None:
            controls = list(self.model_file.ids(CONTROL)) if self.model_file else []
            extra = controls + kind.extra_tokens(config)
        given |= {str(number): token for number, token in enumerate(extra)}

        tokens = {}
        for role, token in given.items():
            if isinstance(token, str):
                token = {"content": token, "special": True, **(kind.plain_tokens.get(role, {}) if kind else {})}
            if token is not None:
                tokens[role] = _added_token(Settings.of(token, f"{config.place}, the special token {role}"))
        return tokens

    def _roles(self) -> dict[str, str]:
        return {role: token["content"] for role, token in self._special_tokens().items()}

    def _added_tokens(self) -> list[Json]:
        """In the order in which transformers adds them, which gives the new ones their ids."""
        special = self._special_tokens()
        by_id: dict[int, Json] = {}
        if "added_tokens_decoder" in self.config.items:
            listed = self.config.part("added_tokens_decoder")
            if not all(key.isdecimal() and len(key) < 10 for key in listed.items):
                listed.malformed("its keys must be ids")
            by_id = {int(key): _added_token(listed.part(key)) for key in listed.items}
        else:
            listed = _json(self.path / "added_tokens.json")
            contents = {token["content"] for token in special.values()}
            for text in listed.items:
                by_id[listed.number(text)] = _added_token(Settings({"content": text, "special": text in contents}, ""))
            by_id |= {token.number("id"): _added_token(token) for token in self.saved.parts("added_tokens")}
        tokens = [_added_token(token) for token in self.saved.parts("added_tokens") if self.kind is None]
        tokens += [by_id[number] for number in sorted(by_id)]
        known = {token["content"] for token in tokens}
        for token in special.values():
            if token["content"] not in known:
                known.add(token["content"])
                tokens.append(token)
        return tokens


def _added_token(given: Settings) -> Json:
    defaults = {"normalized": not given.get("special", bool, False)}
    flags = {name: given.get(name, bool, defaults.get(name, False)) for name in _FLAGS}
    return {"content": given.get("content", str), **flags}


def _class_name(config: Settings, model: Settings) -> str:
    model_type = model.optional("model_type", str)
    usual = classes.CLASS_BY_MODEL_TYPE.get(model_type or "")
    declared = config.optional("tokenizer_class", str) or model.optional("tokenizer_class", str)
    if usual == PLAIN or not (declared or model_type):
        return PLAIN
    name = (declared or usual or "").removesuffix("Fast")
    name = classes.OTHER_NAMES.get(name, name)
    if name != PLAIN and name not in CLASSES:
        config.refuse(f"the tokenizer_class {declared!r}" if declared else f"the tokenizer of a {model_type!r} model")
    return name


def _content(path: Path) -> bytes:
    try:
        return limits.read_description(path)
    except OSError as error:
        raise OnnxHubError(f"{path} cannot be read: {error.strerror}") from None


def _json(path: Path) -> Settings:
    """It is empty if there is no such file."""
    return Settings.parse(_content(path), str(path)) if path.is_file() else Settings({}, str(path))


def _lines(path: Path) -> list[str]:
    try:
        text = _content(path).decode()
    except UnicodeDecodeError:
        raise OnnxHubError(f"{path} is not UTF-8: save the tokenizer again") from None
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
