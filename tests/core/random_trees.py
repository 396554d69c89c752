"""Random trees with awkward splits, and a plain walk through them."""

import numpy as np

from onnxhub.ml import Tree

ODD = np.array([0, -0.0, 0.1, 0.5, 1, -1, 2.5, 1e-45, -1e-45, 3e38, np.inf, -np.inf])
NUMBERS, CATEGORIES = 4, 40
"""So many columns hold numbers. The one after them holds a code."""


def grow(random, *, depth=6, leaves=40, sets=False, width=1, target=0, cuts=ODD):
    """A tree of any shape. A leaf holds whole numbers, so that sums are exact."""
    left, levels, open_nodes = [-1], [0], [0]
    while open_nodes and len(left) < 2 * leaves - 1:
        node = open_nodes.pop(random.choice([-1, random.integers(len(open_nodes))]))
        left[node] = len(left)
        open_nodes += [len(left), len(left) + 1] * (levels[node] + 1 < depth)
        left += [-1, -1]
        levels += [levels[node] + 1] * 2
    left, count = np.array(left), len(left)
    feature = random.integers(0, NUMBERS + 1, count)
    by_set = np.flatnonzero((feature == NUMBERS) & (left >= 0) & sets).tolist()
    members = {node: np.flatnonzero(random.random(CATEGORIES) < random.choice([0, 0.1, 0.6])) for node in by_set}
    visits = random.integers(1, 50, count).astype(float)
    for node in np.flatnonzero(left >= 0)[::-1]:
        visits[node] = visits[left[node]] + visits[left[node] + 1]
    values = random.integers(-200, 200, (count, width)).astype(float)
    missing_left = random.random(count) < 0.5
    return Tree(left, left + 1, feature, random.choice(cuts, count), values, missing_left, members, target, visits)


def grow_symmetric(random, depth, width=1):
    nodes = np.arange(2 ** (depth + 1) - 1)
    level = np.log2(nodes + 1).astype(int)
    left = np.where(level < depth, 2 * nodes + 1, -1)
    asked = (random.choice(given, depth + 1)[level] for given in (NUMBERS, ODD[:-2], [False, True]))
    feature, threshold, missing_left = asked
    values = random.integers(-200, 200, (len(nodes), width)).astype(float)
    return Tree(left, left + 1, feature, threshold, values, missing_left)


def draw_rows(random, count, dtype, cuts=ODD):
    """The thresholds, their neighbours and NaN, and codes that lie within the sets and beyond."""
    cuts = cuts.astype(dtype)
    with np.errstate(over="ignore"):
        beside = [np.nextafter(cuts, dtype(side)) for side in (np.inf, -np.inf)]
    numbers = random.choice(np.concatenate([cuts, *beside, np.full(len(cuts) // 4, np.nan)]), (count, NUMBERS))
    codes = random.choice([*range(-2, CATEGORIES + 2), np.nan, np.nan, np.inf], count)
    return np.c_[numbers, codes].astype(dtype)


def goes_left(tree, node, x, strict):
    if node in tree.sets:
        passes = np.isin(x, tree.sets[node])
    else:
        passes = x < tree.threshold[node] if strict else x <= tree.threshold[node]
    return np.where(np.isnan(x), tree.missing_left[node], passes)


def walk(trees, rows, strict=False):
    total = np.zeros((len(rows), max(tree.target + tree.values.shape[1] for tree in trees)))
    for tree in trees:
        at = np.zeros(len(rows), int)
        for node in np.flatnonzero(tree.left >= 0):  # a parent comes before its children
            left = goes_left(tree, node, rows[:, tree.feature[node]].astype(float), strict)
            at = np.where(at == node, np.where(left, tree.left[node], tree.right[node]), at)
        total[:, tree.target : tree.target + tree.values.shape[1]] += tree.values[at]
    return total
