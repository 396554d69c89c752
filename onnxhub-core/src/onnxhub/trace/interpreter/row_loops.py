"""A loop over the rows of a batch. Its body is built once, and may only add one item for each row to a list."""

from __future__ import annotations

from collections.abc import Callable

from onnxhub.trace.flow.conditions import NEVER
from onnxhub.trace.flow.heap import set_state, state_of
from onnxhub.trace.flow.state import DeadEnd, refuse, running
from onnxhub.trace.interpreter.carried import TAIL, Location, write
from onnxhub.trace.interpreter.turns import Body, Turn
from onnxhub.trace.values.choices import Case, one_of
from onnxhub.trace.values.entries import EachRow, Entry, Gap, Maybe, present
from onnxhub.trace.values.symbolic import across_rows
from onnxhub.trace.values.unknown import unknown


def loop_over_rows(run: Callable[[], None]) -> None:
    """Builds a loop over the rows. `run` is its body, which is tried until it is known what it changes."""
    trace = running()
    if trace.is_in_row:
        refuse(across_rows("a loop over the rows, within the work on one row,"))
    body = Body(run, trace.rows)
    marks: dict[Location, object] = {}
    trace.is_in_row = True
    try:
        while True:
            trace.stored_by_row.clear()
            turn = body.turn(marks, merges_exits=False)
            if not _note_changes(turn, marks):
                break
    finally:
        trace.is_in_row = False
    if not all(path.is_raising or activation.only_tests for activation, _, path in turn.exits):
        refuse(across_rows("leaving a loop over the rows early"))
    turn.commit()
    trace.reach = turn.going_on
    if turn.going_on is NEVER:
        raise DeadEnd

    for at, mark in marks.items():
        if at.key is TAIL and isinstance(at.holder, list):
            added = turn.changed.get(at, [])
            kept = state_of(at.holder)[: -len(added) - 1]
            set_state(trace.heap.touch(at.holder), [*kept, *_for_each_row(added)])
        elif at.key is not TAIL:
            write({at: mark})


def _note_changes(turn: Turn, marks: dict[Location, object]) -> bool:
    """What one row leaves for the next is not known. Gives whether the turn has changed anything new."""
    heap = running().heap
    new = [at for at in turn.changed if at not in marks]
    for at in new:
        mark = unknown(across_rows(f"carrying {at.title} from row to row"))
        marks[at] = [Gap(mark)] if at.key is TAIL else mark
    spoiled = [x for x in turn.spoiled if id(x) not in running().stored_by_row and heap.current(x) is x]
    for holder in spoiled:
        heap.replace(holder, unknown(across_rows("changing a whole table or container for each row")))
    return bool(new or spoiled)


def _for_each_row(added: list[object]) -> list[object]:
    """The entry for what all turns have added, if each row adds one item."""
    cases, covered = [], NEVER
    for entry in present(added):
        case = Case(entry.condition, entry.entry) if isinstance(entry, Maybe) else Case(running().reach, entry)
        if isinstance(case.value, Entry) or (covered & running().reach).meets(case.condition):
            return [Gap(unknown(across_rows("a list with several items for one row")))]
        cases.append(case)
        covered |= case.condition
    if not cases:
        return []
    if running().reach.meets(~covered):
        return [Gap(unknown("it drops rows, but a file gives one answer for each row: fill or flag them instead"))]
    return [EachRow(one_of(cases))]
