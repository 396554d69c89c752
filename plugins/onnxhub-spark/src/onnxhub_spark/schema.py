"""Rebuilds what Spark does not save: which columns come from outside, their types, and which stages matter."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onnxhub import OnnxHubError, UsageError
from onnxhub.ir import STRING, Array, TensorType
from onnxhub.plugins import InputSpec, Options
from onnxhub_spark.columns import ASK
from onnxhub_spark.stages import Stage, units
from onnxhub_spark.wiring import WIRINGS, Read, Step

_TRAINING = ("labelCol", "weightCol", "censorCol", "ratingCol", "validationIndicatorCol", "qid_col")


@dataclass(eq=False)
class Slot:
    """One column. Its width is `known` plus the widths of the `open` inputs, if it can be told at all."""

    name: str
    known: int | None = 0
    open: Sequence[Slot] = ()
    readers: list[Read] = field(default_factory=list)


@dataclass(eq=False)
class Link:
    """A step in its place. `unit` is the stage that Spark runs for it."""

    unit: Stage
    step: Step
    reads: list[Slot]
    writes: list[Slot]
    refusal: str | None = None
    aliases: Sequence[str] = ()
    """The names that it reads from earlier items of the same SELECT."""


@dataclass(frozen=True)
class Input:
    slot: Slot
    name: str
    type: TensorType
    form: str
    """`scalar`, `vector` or `tokens`."""
    nullable: bool = False
    whole: bool = False
    """Whether Spark holds it as an integer, and the graph as a float so that it can be null."""


@dataclass
class Plan:
    units: list[Stage] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    live: list[Link] = field(default_factory=list)
    outputs: dict[str, Slot] = field(default_factory=dict)
    inputs: list[Input] = field(default_factory=list)
    stated_columns: set[str] = field(default_factory=set)
    """The columns that the sample or `--inputs` shows to come from outside, in lower case."""

    @property
    def drops_rows(self) -> bool:
        return any(link.step.drops_rows for link in self.live)

    def independent_of(self, link: Link) -> list[Link]:
        """The other live links that read nothing which comes from this one."""
        derived = set(link.writes)
        found = []
        for other in self.live:
            if not derived.isdisjoint(other.reads):
                derived.update(other.writes)
            elif other is not link:
                found.append(other)
        return found


def make_plan(model: Stage, options: Options, sample: Any) -> Plan:
    plan, labels = Plan(), set[str]()
    current: dict[str, Slot] = {}
    wanted = [name for name in options.outputs if name != "valid"]
    written: dict[str, Slot] = {}
    plan.units = units(model)
    plan.stated_columns = {spec.name.lower() for spec in options.inputs}
    if sample is not None:
        plan.stated_columns |= {str(name).lower() for name in sample.arrays}
    for unit in plan.units:
        if wanted and set(wanted) <= written.keys():
            break
        labels |= {str(unit.get(name, "")).lower() for name in _TRAINING}
        for stage in units(unit.child("pipelineModel")) if unit.kind == "RFormulaModel" else [unit]:
            if stage.kind != "ColumnPruner":  # RFormula drops its scratch columns with this
                with stage.reading():
                    made = _link(plan, unit, stage, current)
                written |= made
                plan.outputs = made or plan.outputs
        if unit.kind == "RFormulaModel":
            with unit.reading():
                plan.outputs = {unit["featuresCol"]: written[unit["featuresCol"]]}
    refused = any(link.refusal for link in plan.links)
    if (lacking := [name for name in wanted if name not in written]) and not refused:
        raise UsageError(f"no stage writes the column {lacking[0]!r}: they write {', '.join(written)}")
    if wanted and not lacking:
        plan.outputs = {name: written[name] for name in wanted}
    plan.live = _live(plan, labels)
    plan.inputs = _inputs(plan, options, sample, strict=not refused)
    return plan


def _link(plan: Plan, unit: Stage, stage: Stage, current: dict[str, Slot]) -> dict[str, Slot]:
    """Adds a stage's steps, which see the columns as they were before it. Spark's names ignore case."""
    try:
        steps = WIRINGS[stage.kind](stage) if stage.kind in WIRINGS else None
        refusal = None if steps is not None else _why_unknown(stage)
    except OnnxHubError as error:
        steps, refusal = None, str(error)
    if steps is None:
        names = [stage.get("outputCol"), *stage.get("outputCols", ())]
        steps = [Step(stage, [], [(name, None) for name in names if name])]
    made: dict[str, Slot] = {}
    kept: dict[str, Slot] = {}
    for step in steps:
        aliases = _lateral_aliases(plan, step, current, made)
        reads = [
            aliases.get(read.name) or current.setdefault(read.name.lower(), _outside(read.name)) for read in step.reads
        ]
        writes = [reads[0] if step.copies else _written(name, width, reads) for name, width in step.writes]
        plan.links.append(Link(unit, step, reads, writes, refusal or _unknown_name(plan, reads), list(aliases)))
        for (name, _), slot in zip(step.writes, writes, strict=True):
            (kept if step.copies and name == step.reads[0].name else made)[name] = slot
    current.update({name.lower(): slot for name, slot in made.items()})
    return made or kept


def _lateral_aliases(plan: Plan, step: Step, current: dict[str, Slot], made: dict[str, Slot]) -> dict[str, Slot]:
    """Since Spark 3.4, a name that the table lacks may be that of an earlier item of the same SELECT."""
    if step.stage.kind != "SQLTransformer" or step.stage.version < (3, 4):
        return {}
    in_table = current.keys() | plan.stated_columns
    earlier = {name.lower(): slot for name, slot in made.items() if name.lower() not in in_table}
    return {read.name: earlier[read.name.lower()] for read in step.reads if read.name.lower() in earlier}


def _unknown_name(plan: Plan, reads: Sequence[Slot]) -> str | None:
    """An outside column with a name like `ln(a)` is far more likely an item that Spark names otherwise than we do."""
    for slot in reads:
        is_unstated = list(slot.open) == [slot] and slot.name.lower() not in plan.stated_columns
        if "(" in slot.name and is_unstated and any(link.step.unnamed for link in plan.links):
            return f"it reads {slot.name}, which may be an item of a SELECT without a name: give that one with AS"
    return None


def _why_unknown(stage: Stage) -> str:
    if not stage.metadata["class"].startswith("org.apache.spark.ml."):
        return f"{stage.metadata['class']} is not part of Spark ML, and its code is not in the folder"
    if f"{stage.kind}Model" in WIRINGS or not stage.kind.endswith("Model"):
        return f"{stage.kind} is not fitted, or is no transformer that onnxhub knows: save the model that fit() returns"
    return f"{stage.kind} has no converter"


def _outside(name: str) -> Slot:
    slot = Slot(name)
    slot.open = [slot]
    return slot


def _written(name: str, width: Any, reads: Sequence[Slot]) -> Slot:
    if width != "sum":
        return Slot(name, width)
    if any(slot.known is None for slot in reads):
        return Slot(name, None)
    return Slot(name, sum(slot.known or 0 for slot in reads), [source for slot in reads for source in slot.open])


def _live(plan: Plan, labels: set[str]) -> list[Link]:
    """The steps that lead to an output, and those that drop rows for another cause than the label."""
    needed, for_label, live = set(plan.outputs.values()), set[Slot](), []
    for link in reversed(plan.links):
        is_label = any(
            s in for_label or name.lower() in labels for s, (name, _) in zip(link.writes, link.step.writes, strict=True)
        )
        if link.refusal or needed.intersection(link.writes) or (link.step.drops_rows and not is_label):
            live.append(link)
            needed.update(link.reads)
            for slot, read in zip(link.reads, link.step.reads, strict=True):
                slot.readers.append(read)
        elif is_label:
            for_label.update(link.reads)
    return live[::-1]


def _inputs(plan: Plan, options: Options, sample: Any, *, strict: bool) -> list[Input]:
    read = dict.fromkeys(slot for link in plan.live for slot in link.reads)
    slots = [slot for slot in read if list(slot.open) == [slot]]
    specs = {spec.name.lower(): spec for spec in options.inputs}
    integers = {name.lower() for name in _listed(options.plugin.get("integer_columns", ()))}
    if strict and (odd := sorted({*specs, *integers} - {slot.name.lower() for slot in slots})):
        raise UsageError(f"the model reads no column {odd[0]!r}: it reads {', '.join(slot.name for slot in slots)}")
    arrays, typed = _sampled(sample, slots)
    widths: dict[Slot, int] = {}
    for slot in slots:
        spec, array = specs.get(slot.name.lower()), arrays.get(slot)
        if spec and spec.shape and len(spec.shape) > 2:
            raise UsageError(f"the input {spec.name} has {len(spec.shape)} dims: a column is [N,1] or [N,width]")
        if spec and spec.shape and isinstance(width := (*spec.shape, 1)[1], int):
            widths[slot] = width
        elif array is not None:
            widths[slot] = array.shape[-1] if array.ndim > 1 else 1
        elif {read.kind for read in slot.readers} & {"number", "string", "text"}:
            widths[slot] = 1
    _solve(list(read), widths)
    missing = options.missing_string or ""
    return [
        _input(slot, specs.get(key), widths.get(slot), arrays.get(slot), typed, key in integers, missing, strict)
        for slot, key in ((slot, slot.name.lower()) for slot in slots)
    ]


def _listed(names: str | Sequence[str]) -> Sequence[str]:
    return [name.strip() for name in names.split(",")] if isinstance(names, str) else names


def _sampled(sample: Any, slots: Sequence[Slot]) -> tuple[dict[Slot, Array], bool]:
    """Each input's array, and whether their dtypes are the columns' own: those of a text file are guesses."""
    if sample is None:
        return {}, False
    names = [slot.name for slot in slots]
    typed = sample.path is None or sample.path.suffix.lower() in (".npy", ".npz", ".parquet", ".pq")
    if not typed:
        sample.dtypes(names, len(names))
    if list(sample.arrays) == [0] and len(slots) == 1:
        return {slots[0]: sample.arrays[0]}, typed
    spelled = {str(name).lower(): name for name in sample.arrays}
    for slot in slots:
        slot.name = slot.name if slot.name in sample.arrays else spelled.get(slot.name.lower(), slot.name)
    return {slot: sample.arrays[slot.name] for slot in slots if slot.name in sample.arrays}, typed


def _solve(slots: Sequence[Slot], widths: dict[Slot, int]) -> None:
    """A stage that was fitted on some width tells that of the one input that is still open in its column."""
    sums = [
        (read.width - slot.known, slot.open)
        for slot in slots
        for read in slot.readers
        if read.width and slot.known is not None
    ]
    while True:
        before = len(widths)
        for total, sources in sums:
            rest = total - sum(widths.get(source, 0) for source in sources)
            unknown = [source for source in sources if source not in widths]
            if unknown and rest >= len(unknown) and (len(set(unknown)) == 1 or rest == len(unknown)):
                widths.update(dict.fromkeys(unknown, rest // len(unknown)))
        if len(widths) == before:
            return


def _input(
    slot: Slot,
    spec: InputSpec | None,
    width: int | None,
    array: Array | None,
    typed: bool,
    whole: bool,
    missing: str,
    strict: bool,
) -> Input:
    kinds, name = {read.kind for read in slot.readers}, slot.name
    if "tokens" in kinds:
        return Input(slot, name, TensorType(STRING, ("N", f"{name}_length")), "tokens")
    if "vector" in kinds or (width or 1) > 1:
        if width is None and strict:
            raise OnnxHubError(f"the folder does not tell the width of the vector {name}: {ASK}")
        return Input(slot, name, TensorType((spec and spec.dtype) or np.float64, ("N", width or 1)), "vector")
    fitted_as = {read.fitted_as for read in slot.readers}
    seen = None if array is None else array.dtype
    choices: list[Any] = [
        spec and spec.dtype,
        STRING if kinds & {"string", "text"} else None,
        np.float64 if whole or (seen is not None and seen.kind in "iu" and "float" in fitted_as) else None,
        seen if typed and not (seen == STRING and kinds & {"number", "numbers"}) else None,
        np.float64 if kinds & {"number", "numbers"} else None,
        STRING if seen == STRING else None,
        next((read.likely for read in slot.readers if read.likely), None),
        seen,
        None if strict else np.float64,
    ]
    if (dtype := next((choice for choice in choices if choice is not None), None)) is None:
        raise OnnxHubError(f"the folder does not tell whether {name} holds numbers or strings: {ASK}")
    given = TensorType(dtype, ("N", 1))
    if given.dtype.kind not in "bifO" or given.dtype == np.float16:
        if given.dtype.kind not in "uf":
            raise OnnxHubError(f"the column {name} is {given.dtype}, and only numbers, booleans and strings convert")
        raise OnnxHubError(f"the column {name} is {given.dtype}, which Spark lacks: use --inputs {name}=float64")
    if given.dtype == STRING:
        return Input(slot, name, given, "scalar", nullable=bool(missing) or "text" not in kinds)
    whole = given.dtype.kind == "f" and (whole or "integer" in fitted_as)
    nullable = whole or (given.dtype.kind == "f" and any(read.nullable for read in slot.readers))
    return Input(slot, name, given, "scalar", nullable, whole)
