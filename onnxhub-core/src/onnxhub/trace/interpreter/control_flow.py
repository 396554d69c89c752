"""The loops of a function, and an order of its instructions in which each comes after all that lead to it.

Offsets give no such order: from Python 3.12 on, an exception's handler stands at the end of the code, and jumps back.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, replace
from types import CodeType

from onnxhub.trace.interpreter.decode import Instruction, decode

_ENDS = ("jump", "return", "raise", "raise_again", "unsupported")


@dataclass(frozen=True)
class Code:
    instructions: list[Instruction]
    ranks: dict[int, int]
    """For each position that can be reached, its place in the order."""
    joins: Container[int]
    """The positions that can be reached in more than one way."""
    loops: dict[int, frozenset[int]]
    """For the head of each loop, the other positions that a turn may run."""


@functools.lru_cache(maxsize=1024)
def analysed(code: CodeType, filename: str) -> Code:
    """Code objects of different files may be equal, and the cache must tell them apart."""
    first = _analysed(decode(code))
    return _analysed(_with_one_test(first))


def _successors(instructions: list[Instruction], position: int) -> list[int]:
    """The positions that may run next, its handler included."""
    instruction = instructions[position]
    found = [] if instruction.handler is None else [instruction.handler.position]
    if instruction.target is not None:
        found.append(instruction.target)
    if instruction.name in _ENDS:
        return found
    return [*found, position + 1]


def _analysed(instructions: list[Instruction]) -> Code:
    """One depth-first walk finds the order, the joins, and the jumps back that make loops."""
    sources: dict[int, list[int]] = defaultdict(list)
    back_edges: dict[int, list[int]] = defaultdict(list)
    finished: list[int] = []
    open_positions = {0: iter(_successors(instructions, 0))}
    while open_positions:
        position = next(reversed(open_positions))
        following = next(open_positions[position], None)
        if following is None:
            finished.append(open_positions.popitem()[0])
            continue
        is_new = following not in sources
        sources[following].append(position)
        if following in open_positions:
            back_edges[following].append(position)
        elif is_new:
            open_positions[following] = iter(_successors(instructions, following))

    loops = {head: _natural_loop(head, tails, sources) for head, tails in back_edges.items()}
    for head in finished:
        # What leads to `break` or `return` belongs to a turn too, and must see that turn's constants.
        if instructions[head].name == "for":
            loops[head] = loops.get(head, frozenset()) | frozenset(range(head + 1, instructions[head].target or 0))
    ranks = {position: rank for rank, position in enumerate(reversed(finished))}
    return Code(instructions, ranks, {position for position, ways in sources.items() if len(ways) > 1}, loops)


def _natural_loop(head: int, tails: list[int], sources: dict[int, list[int]]) -> frozenset[int]:
    """The positions that reach a jump back without passing the head."""
    body, pending = {head}, list(tails)
    while pending:
        position = pending.pop()
        if position not in body:
            body.add(position)
            pending += sources[position]
    return frozenset(body - {head})


def _with_one_test(code: Code) -> list[Instruction]:
    """Python repeats the test of a `while` at its end, but `continue` goes to the first. That would make two loops."""
    instructions = list(code.instructions)
    for head, body in code.loops.items():
        first = instructions[head]
        copies = [position for position in sorted(body) if instructions[position].source == first.source]
        for position in copies:
            is_copy = first.name != "for" and instructions[position].argument == first.argument
            if is_copy and any(inner in body and position in turn for inner, turn in code.loops.items()):
                instructions[position] = replace(instructions[position], name="jump", target=head)
    return instructions
