"""What a file takes and gives, beyond the types of its tensors, and how its metadata states that."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

EMPTY_STRING = "<onnxhub:empty>"
MISSING_STRING = "<onnxhub:missing>"
"""The reserved spellings. An input declares the one for which it does not take `""`."""
STORED_ZERO = 1e-30
"""Stands for a zero that a sparse matrix stores, where 0 means an absent entry. A tree takes it as it would 0."""
CLOCKS = ("now", "now_utc")
"""The names of the inputs that take the local time and UTC."""


@dataclass(frozen=True)
class Spelling:
    """What a string input takes for a missing value, and for the empty text."""

    missing: str | None = ""
    """None if the model takes no missing value there."""
    empty: str = ""

    def unreserved(self) -> Spelling:
        """For a file that does not know the reserved spellings."""
        return Spelling(None if self.missing == MISSING_STRING else self.missing, "")


@dataclass(frozen=True)
class Medium:
    """How the code decodes an image or a sound, which the file takes decoded."""

    decoder: str
    """`pillow`, `opencv` or `librosa`."""
    mode: str = ""
    """An image's channels in their order: `RGB`, `BGR`, or `L` for grey."""
    rate: int | None = None
    """A sound's samples a second."""
    seconds: float | None = None
    """How much of a sound is read, if not all."""
    start: float = 0.0
    """From which second on it is read."""
    resampler: str = "soxr_hq"
    converts: bool = False
    """Whether a file of another mode or rate is brought to this one."""
    upright: bool = False
    """Whether Pillow turns a photo as its EXIF data says. OpenCV always does."""
    thumbnail: Sequence[float | None] | None = None
    """If the code calls that before all else: its width, height, filter and reducing gap. A JPEG is decoded to suit."""


@dataclass
class Interface:
    """The front end fills it in, and `run` and the clients read it back from the file."""

    feature_names: list[str] | None = None
    """The columns that the model was fitted on."""
    contribution_features: list[str] = field(default_factory=list)
    """What each of the output `contributions` is about, but for the last, which is the bias."""
    classes: list[Any] | None = None
    class_scores: str = ""
    """The output with a score for each class, where it has a name of the model's own."""
    class_names: dict[str, list[str]] = field(default_factory=dict)
    """For each output that gives an index in place of a name: the names."""
    datetimes: list[str] = field(default_factory=list)
    """The inputs that hold microseconds since 1970, as the clocks show them."""
    zones: dict[str, str] = field(default_factory=dict)
    """Whose clocks those are, where the model has a zone: a name such as `Europe/Oslo`, or `+02:00`."""
    clocks: list[str] = field(default_factory=list)
    missing_string: str = ""
    spellings: dict[str, Spelling] = field(default_factory=dict)
    """For a string input that is not listed, `missing_string` is a missing value."""
    absent_entries: Literal["zero", "missing", "unknown"] = "zero"
    """What an entry that a sparse matrix leaves out means to the model."""
    stored_zeros: Literal["zero", "reserved", "unknown"] = "zero"
    """How a zero that a sparse matrix stores is fed: as 0, as `STORED_ZERO`, or not at all."""
    absent_keys: Literal["missing", "zero"] = "missing"
    """How a number that a record leaves out is fed: as NaN, or as 0."""
    source_file: str = ""
    """The base name and key of what was converted, as in `app.py:price`."""
    packed: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """For each packed input: the inputs whose columns it holds. The other fields speak of those."""
    media: dict[str, Medium] = field(default_factory=dict)
    request: dict[str, Any] = field(default_factory=dict)
    answer: dict[str, Any] = field(default_factory=dict)
    """For a function of one request: where the inputs lie in its arguments, and the outputs in its result."""

    def spelling(self, name: str) -> Spelling:
        return self.spellings.get(name) or Spelling(self.missing_string)

    @property
    def packed_names(self) -> list[str]:
        """The inputs that the packed ones stand for."""
        return [str(item.get("name")) for items in self.packed.values() for item in items if isinstance(item, dict)]

    def renamed(self, names: Mapping[str, str], output_names: Mapping[str, str]) -> Interface:
        """For the same inputs and outputs under new names. A clock that loses its name is a datetime like any other."""
        names = {name: name for name in self.packed_names} | dict(names)
        former_clocks = [clock for clock in self.clocks if names[clock] != clock]
        return replace(
            self,
            feature_names=[names[name] for name in self.feature_names or ()] if self.request else self.feature_names,
            request=_renamed_template(self.request, names),
            answer=_renamed_template(self.answer, output_names),
            class_scores=output_names.get(self.class_scores, ""),
            datetimes=[names.get(name, name) for name in (*self.datetimes, *former_clocks)],
            zones={names[name]: zone for name, zone in self.zones.items()},
            clocks=[clock for clock in self.clocks if clock not in former_clocks],
            media={names[name]: medium for name, medium in self.media.items()},
            spellings={names[name]: spelling for name, spelling in self.spellings.items()},
        )

    def metadata(self, others: Mapping[str, str] | None = None) -> dict[str, str]:
        """The entries for a file, with those of `others` that are not the interface's. A default is left out."""
        usual = Spelling(self.missing_string)
        documents = {
            "feature_names": self.feature_names,
            "contribution_features": self.contribution_features,
            "classes": self.classes,
            "class_names": self.class_names,
            "datetime_columns": self.datetimes,
            "time_zones": self.zones,
            "clock_inputs": self.clocks,
            "media_inputs": {name: vars(medium) for name, medium in self.media.items()},
            "packed_inputs": self.packed,
            "request": self.request,
            "answer": self.answer,
            "string_inputs": {name: vars(item) for name, item in self.spellings.items() if item != usual},
        }
        texts = {
            "class_scores": self.class_scores,
            "missing_string": self.missing_string,
            "absent_entries": "" if self.absent_entries == "zero" else self.absent_entries,
            "stored_zeros": "" if self.stored_zeros == "zero" else self.stored_zeros,
            "absent_keys": "" if self.absent_keys == "missing" else self.absent_keys,
            "source_file": self.source_file,
        }
        entries = {key: text for key, text in (others or {}).items() if key not in documents and key not in texts}
        entries |= {key: json.dumps(value, ensure_ascii=False) for key, value in documents.items() if value}
        return entries | {key: text for key, text in texts.items() if text}

    @classmethod
    def read(cls, metadata: Mapping[str, str]) -> Interface:
        """From the entries of any release. Another writer may use one of these keys for something else."""
        interface = cls()
        interface.update(metadata)
        return interface

    def update(self, metadata: Mapping[str, str]) -> None:
        """Takes over what these entries state."""
        self.feature_names = _texts(metadata, "feature_names") or self.feature_names
        self.contribution_features = _texts(metadata, "contribution_features") or self.contribution_features
        self.classes = _document(metadata, "classes", list) or self.classes
        self.class_scores = metadata.get("class_scores", self.class_scores)
        self.datetimes = _texts(metadata, "datetime_columns") or self.datetimes
        self.clocks = [name for name in CLOCKS if name in (*_texts(metadata, "clock_inputs"), *self.clocks)]
        self.class_names |= _by_name(metadata, "class_names", list)
        self.packed |= _by_name(metadata, "packed_inputs", list)
        self.zones |= _by_name(metadata, "time_zones", str)
        self.request = _document(metadata, "request", dict) or self.request
        self.answer = _document(metadata, "answer", dict) or self.answer
        self.missing_string = metadata.get("missing_string", self.missing_string)
        self.source_file = metadata.get("source_file", self.source_file)
        for name, stated in _by_name(metadata, "string_inputs", dict).items():
            missing, empty = stated.get("missing", ""), stated.get("empty", "")
            if isinstance(missing, str | None) and isinstance(empty, str):
                self.spellings[name] = Spelling(missing, empty)
        for name, stated in _by_name(metadata, "media_inputs", dict).items():
            with contextlib.suppress(TypeError):
                if stated.get("decoder") in ("pillow", "opencv", "librosa"):
                    self.media[name] = Medium(**stated)
        match metadata.get("absent_entries"):
            case "missing" | "unknown" as meaning:
                self.absent_entries = meaning
        if metadata.get("absent_keys") == "zero":
            self.absent_keys = "zero"
        match metadata.get("stored_zeros"):
            case "reserved" | "unknown" as spelling:
                self.stored_zeros = spelling


def _renamed_template(template: dict[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    """A leaf that nothing reads gives up its name if a tensor takes it."""
    match template:
        case {"tensor": name} if name in names:
            return {**template, "tensor": names[name]}
        case {"tensor": name} if name in names.values():
            return {"unread": True}
        case {"record": fields}:
            return {**template, "record": {key: _renamed_template(part, names) for key, part in fields.items()}}
    renamed = dict(template)
    for key in template.keys() & {"each", "json"}:
        renamed[key] = _renamed_template(template[key], names)
    for key in template.keys() & {"items", "either"}:
        renamed[key] = [_renamed_template(part, names) for part in template[key]]
    return renamed


def _document(metadata: Mapping[str, str], key: str, kind: type) -> Any:
    """An entry's JSON, or an empty one if it is not of this kind."""
    try:
        found = json.loads(metadata.get(key, "null"))
    except (ValueError, RecursionError):
        return kind()
    return found if isinstance(found, kind) else kind()


def _texts(metadata: Mapping[str, str], key: str) -> list[str]:
    items: list[Any] = _document(metadata, key, list)
    return items if all(isinstance(item, str) for item in items) else []


def _by_name(metadata: Mapping[str, str], key: str, kind: type) -> dict[str, Any]:
    return {name: value for name, value in _document(metadata, key, dict).items() if isinstance(value, kind)}
