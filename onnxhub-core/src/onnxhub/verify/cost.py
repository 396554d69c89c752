"""Measures what less precision has cost and gained, and holds that to `--max-loss`."""

from __future__ import annotations

import dataclasses
import functools
import timeit
from collections.abc import Collection, Sequence

import numpy as np

from onnxhub.ir.types import FLOAT64, Array
from onnxhub.program.program import Program
from onnxhub.report import OutputCheck, Saving, Verification
from onnxhub.verify.batches import Batch, Feeds, Side, count_rows
from onnxhub.verify.calibration import Rows, joined
from onnxhub.verify.differential import DifferentialTest
from onnxhub.verify.loss import loss_of, spoiled_outputs


def with_cost(
    verification: Verification,
    program: Program,
    lifelike: Sequence[Feeds],
    sides: tuple[Side, Side],
    sizes: tuple[int, int],
) -> Verification:
    """`sides` and `sizes` are those of the graph at full precision, and of the file.

    Probes on thresholds are made to be moved by rounding, so only `lifelike` rows count.
    """
    options, reference = program.options, program.source.reference
    has_others = program.calibrated and count_rows(lifelike[0]) > 1
    batches = Rows(program).held_out() if has_others else lifelike
    names = [name for name in program.source.outputs if name not in reference.uncompared]
    before, after = (_answers(side, batches, names) for side in sides)
    figure = loss_of(after, before, reference.scores)
    verification = dataclasses.replace(verification, loss=_checks(before, after, program), loss_figure=figure)

    if spoiled := spoiled_outputs(after, before):
        reason = f"with less precision, {spoiled[0]} is not finite where the source's is"
        advice = "use --precision mixed_float16" if options.precision == "float16" else "give it more precision"
        return dataclasses.replace(verification, status="different", reason=f"{reason}: {advice}")
    if options.max_loss is not None and figure.value > options.max_loss:
        reason = f"with less precision, {figure}, which is over --max-loss {options.max_loss:g}"
        return dataclasses.replace(verification, status="different", reason=reason)
    if options.quantize or options.precision:
        seconds = [min(timeit.repeat(functools.partial(side, batches[0]), number=1, repeat=2)) for side in sides]
        verification.saving = Saving(*sizes, seconds[0], seconds[1], count_rows(batches[0]))
    return verification


def _answers(side: Side, batches: Sequence[Feeds], names: Collection[str]) -> dict[str, Array]:
    results = list(map(side, batches))
    return {name: joined([np.asarray(result[name]) for result in results]) for name in names}


def _checks(before: dict[str, Array], after: dict[str, Array], program: Program) -> list[OutputCheck]:
    """Output by output, as the summary and the page show them."""
    scores = program.source.reference.scores
    test = DifferentialTest(lambda feeds: before, lambda feeds: after, dict.fromkeys(before, FLOAT64), scores)
    test.run(Batch("the rows that measure the loss", before))
    return list(test.tally.checks.values())
