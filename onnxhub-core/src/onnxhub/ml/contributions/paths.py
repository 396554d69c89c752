"""The path to each leaf, as one edge for each feature that it tests, in chunks of leaves.

Edge `2 * s` leads from split s to its `yes` child, and edge `2 * s + 1` to its `no` child. The edge after the last
stands for no test at all: every row passes it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from onnxhub.ir import Array
from onnxhub.ir.ensembles import Ensemble

CHUNK_LEAVES = 64


@dataclass(frozen=True)
class Paths:
    """Neighbouring leaves stand together, so a chunk needs few edges."""

    leaves: Array
    """Each as its index in the ensemble."""
    slots: Array
    """`[leaves, most features]`: for each feature, the last edge that tests it. Filled up with the edge of no test."""
    previous: Array
    """For each edge, the one before it that tests the same feature."""
    shares: Array
    """For each edge, the share of the data that passed it and those before it of the same feature."""


def find_paths(trees: Ensemble, features: Array, fractions: Array, order: Array) -> Paths:
    """`features` is by split, `fractions` by edge, and `order` gives each tree's rank."""
    no_test = 2 * len(trees.mode)
    children = np.stack([trees.yes, trees.no], axis=1).ravel()
    feature_of_edge = np.append(np.repeat(features, 2), -1)
    previous, shares = np.full(no_test + 1, no_test), np.append(fractions, 1.0)

    found: list[tuple[Array, Array, Array]] = []
    splits, positions, stride = trees.roots, order.astype(float), 1.0
    slots = np.zeros((len(splits), 0), np.int32)
    while splits.size:
        stride /= 2
        edges = (2 * splits[:, None] + [0, 1]).ravel()
        positions = (positions[:, None] + [0, stride]).ravel()
        slots = np.repeat(np.pad(slots, [(0, 0), (0, 1)], constant_values=no_test), 2, axis=0)
        # The feature's own slot, or else the first free one.
        place = ((feature_of_edge[slots] == feature_of_edge[edges, None]) | (slots == no_test)).argmax(axis=1)
        previous[edges] = slots[np.arange(len(edges)), place]
        shares[edges] *= shares[previous[edges]]
        slots[np.arange(len(edges)), place] = edges
        slots = slots[:, : (slots != no_test).sum(axis=1).max()]
        is_leaf = children[edges] < 0
        found.append((~children[edges[is_leaf]], slots[is_leaf], positions[is_leaf]))
        splits, slots, positions = children[edges[~is_leaf]], slots[~is_leaf], positions[~is_leaf]

    leaves, by_level, places = zip(*found, strict=True)
    most = max(part.shape[1] for part in by_level)
    filled = [np.pad(part, [(0, 0), (0, most - part.shape[1])], constant_values=no_test) for part in by_level]
    left_to_right = np.argsort(np.concatenate(places), kind="stable")
    return Paths(np.concatenate(leaves)[left_to_right], np.concatenate(filled)[left_to_right], previous, shares)


@dataclass(frozen=True)
class Chunks:
    """Each chunk lists the edges that it needs, and refers to them by their place in that list."""

    edges: Array
    """`[chunks, most edges]`."""
    previous: Array
    """The same shape."""
    slots: Array
    """`[chunks, CHUNK_LEAVES, most features]`."""
    longest_chain: int
    """How often one path tests one feature, at most."""


def in_chunks(by_leaf: Array, filling: float) -> Array:
    """`[chunks, CHUNK_LEAVES, k]` from `[leaves, k]`."""
    filled = np.pad(by_leaf, [(0, -len(by_leaf) % CHUNK_LEAVES), (0, 0)], constant_values=filling)
    return filled.reshape(-1, CHUNK_LEAVES, by_leaf.shape[1])


def chunked(paths: Paths) -> Chunks:
    """Divides the leaves, which keep their order."""
    no_test = len(paths.previous) - 1
    slots = in_chunks(paths.slots, no_test)
    starts = np.arange(len(slots)) * (no_test + 1)
    # A pair of a chunk and an edge is one number.
    needed = [np.union1d(slots + starts[:, None, None], starts + no_test)]
    while True:
        chunks, edges = np.divmod(needed[-1], no_test + 1)
        earlier = paths.previous[edges]
        if (earlier == no_test).all():
            break
        needed.append(np.unique(starts[chunks] + earlier))
    pairs = np.unique(np.concatenate(needed))
    firsts = np.searchsorted(pairs, starts)

    chunks, edges = np.divmod(pairs, no_test + 1)
    places = np.arange(len(pairs)) - firsts[chunks]
    listed = np.full((len(slots), places.max() + 1), no_test)
    listed[chunks, places] = edges

    def places_of(wanted: Array) -> Array:
        by_chunk = wanted.reshape(len(slots), -1) + starts[:, None]
        return (np.searchsorted(pairs, by_chunk) - firsts[:, None]).reshape(wanted.shape)

    return Chunks(listed, places_of(paths.previous[listed]), places_of(slots), len(needed))
