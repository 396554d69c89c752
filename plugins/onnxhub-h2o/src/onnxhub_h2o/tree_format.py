"""H2O's two binary forms of a tree: that of GBM, DRF and the isolation forest, and that of the extended one.

The readers raise `ValueError` or `struct.error` where the bytes form no tree.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from onnxhub.ir import Array
from onnxhub.ml import Tree

_HEAD = struct.Struct("<BHB")
"""A split's flags, its column, and where missing values go."""
_FLOAT = struct.Struct("<f")
_ONLY_LEAF = b"\xff\xff"
"""In the place of the root's column."""
_SIZE_BYTES, _KIND, _LEFT_IS_LEAF, _RIGHT_IS_LEAF = 0x03, 0x0C, 0x30, 0xC0
_THRESHOLD, _SMALL_BITSET, _LARGE_BITSET = 0, 8, 12
_MISSING_APART, _MISSING_LEFT = 1, (2, 4)


class _Bitset(NamedTuple):
    """For the codes from `first` on: which go right."""

    first: int
    bits: Array


@dataclass
class _Nodes:
    """A tree that is being built. A row goes to the first child if its value is below the threshold."""

    children: list[list[int]] = field(default_factory=list)
    tests: list[tuple[int, float, bool]] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    sets: dict[int, Array] = field(default_factory=dict)

    def add(self, parent: int, side: int, value: float = 0.0, test: tuple[int, float, bool] = (0, 0.0, False)) -> int:
        """`test` is a split's feature, its threshold, and whether NaN goes to the first child."""
        node = len(self.values)
        self.children.append([-1, -1])
        self.tests.append(test)
        self.values.append(value)
        if node:
            self.children[parent][side] = node
        return node

    def tree(self, target: int) -> Tree:
        left, right = np.array(self.children).T
        feature, threshold, missing_left = map(np.array, zip(*self.tests, strict=True))
        return Tree(left, right, feature, threshold, np.array(self.values), missing_left, self.sets, target)


def read_tree(content: bytes, level_counts: Sequence[int | None], version: float, target: int) -> Tree:
    """The nodes are in preorder. The tree is for `strict=True`. `level_counts` has None for a numeric feature."""
    nodes = _Nodes()
    if content[1:3] == _ONLY_LEAF:
        nodes.add(0, 0, _leaf(content, 3))
        return nodes.tree(target)

    at = 0
    # A child's parent and side, whether it is a leaf, where it must start, and the last bitset on its path.
    pending: list[tuple[int, int, int, int, _Bitset | None]] = [(0, 0, False, 0, None)]
    while pending:
        parent, side, is_leaf, start, bitset = pending.pop()
        if at != start:
            raise ValueError("a subtree does not have the size that its parent states")
        if is_leaf:
            nodes.add(parent, side, _leaf(content, at))
            at += _FLOAT.size
            continue

        flags, column, missing_rule = _HEAD.unpack_from(content, at)
        at += _HEAD.size
        if column >= len(level_counts):
            raise ValueError("a split's column is out of range")
        kind, threshold, members = flags & _KIND, math.nan, None
        missing_left, is_apart = missing_rule in _MISSING_LEFT, missing_rule == _MISSING_APART
        if not is_apart and kind == _THRESHOLD:
            (threshold,) = _FLOAT.unpack_from(content, at)
            at += _FLOAT.size
        elif not is_apart:
            bitset, at = _read_bitset(content, at, kind, version)
        # A split of missing values from the rest has no bitset, and H2O then goes by the range of the last one.
        if kind != _THRESHOLD and bitset is not None:
            members = _goes_left(bitset, level_counts[column], missing_left and version >= 1.1, is_apart, version)

        # The left child comes first, unless the test is simpler with the children swapped.
        left_side = 0
        if members is not None:
            left_side = int(members.mean() > 0.5)
            members, threshold = np.flatnonzero(members ^ bool(left_side)), -math.inf
        elif math.isnan(threshold):
            left_side, threshold = 1, -math.inf
        node = nodes.add(parent, side, test=(column, threshold, missing_left ^ bool(left_side)))
        if members is not None and len(members):
            nodes.sets[node] = members

        left_size, at = _read_left_size(content, at, flags)
        pending.append((node, 1 - left_side, flags & _RIGHT_IS_LEAF, at + left_size, bitset))
        pending.append((node, left_side, flags & _LEFT_IS_LEAF, at, bitset))
    return nodes.tree(target)


def _leaf(content: bytes, at: int) -> float:
    value: float = _FLOAT.unpack_from(content, at)[0]
    if not math.isfinite(value):
        raise ValueError("a leaf's value is not finite")
    return value


def _read_left_size(content: bytes, at: int, flags: int) -> tuple[int, int]:
    if flags & _RIGHT_IS_LEAF not in (0, _RIGHT_IS_LEAF):
        raise ValueError("a split's flags are unknown")
    if flags & (_LEFT_IS_LEAF | _SIZE_BYTES) == _LEFT_IS_LEAF:
        return _FLOAT.size, at
    if flags & _LEFT_IS_LEAF:
        raise ValueError("a split's flags are unknown")
    end = at + (flags & _SIZE_BYTES) + 1
    return int.from_bytes(content[at:end], "little"), end


def _read_bitset(content: bytes, at: int, kind: int, version: float) -> tuple[_Bitset, int]:
    if kind == _SMALL_BITSET:
        first, count = 0, 32
    elif kind != _LARGE_BITSET:
        raise ValueError("a split's flags are unknown")
    elif version < 1.2:
        first, size = struct.unpack_from("<HH", content, at)
        count, at = size * 8, at + 4
    else:
        first, count = struct.unpack_from("<HI", content, at)
        at += 6
    packed = np.frombuffer(content, np.uint8, (count + 7) // 8, at)
    return _Bitset(first, np.unpackbits(packed, count=count, bitorder="little").astype(bool)), at + len(packed)


def _goes_left(bitset: _Bitset, levels: int | None, missing_left: bool, is_apart: bool, version: float) -> Array:
    """For each level. From version 1.1, one outside the bitset's range goes with the missing values."""
    if not levels:
        raise ValueError("it splits a numeric column by levels")
    goes_left = np.full(levels, missing_left or version < 1.1)
    inside = goes_left[bitset.first : bitset.first + len(bitset.bits)]
    inside[:] = is_apart or ~bitset.bits[: len(inside)]
    return goes_left


def expected_depth(rows: int) -> float:
    """The mean depth of a failed search in a random tree of so many rows, with H2O's digits of Euler's constant."""
    if rows <= 2:
        return float(rows == 2)
    return 2 * (math.log(rows - 1) + 0.5772156649) - 2 * (rows - 1) / rows


def read_oblique_tree(content: bytes, width: int, normals: list[Array]) -> Tree:
    """Appends each split's normal to `normals`. The split's feature is the row's product with the one at that place."""
    if struct.unpack_from("<i", content)[0] != width:
        raise ValueError("its planes do not have the model's width")
    nodes, at = _Nodes(), 4
    # The children of node i are 2i + 1 and 2i + 2. For each that is still to come: its parent, side and depth.
    pending = {0: (0, 0, 0)}
    while pending:
        number, kind = struct.unpack_from("<ic", content, at)
        at += 5
        if number not in pending or kind not in (b"N", b"L"):
            raise ValueError("its nodes are out of order")
        parent, side, depth = pending.pop(number)
        if kind == b"L":
            nodes.add(parent, side, depth + expected_depth(struct.unpack_from("<i", content, at)[0]))
            at += 4
            continue
        normal, point = np.frombuffer(content, "<f8", 2 * width, at).reshape(2, width)
        at += 2 * normal.nbytes
        with np.errstate(all="ignore"):
            threshold = float(normal @ point)
        if not math.isfinite(threshold):
            raise ValueError("a plane is not finite")
        node = nodes.add(parent, side, test=(len(normals), threshold, False))
        normals.append(normal)
        pending |= {2 * number + 1 + child: (node, child, depth + 1) for child in (0, 1)}
    return nodes.tree(0)
