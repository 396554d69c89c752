"""Exact SHAP values of trees, as tensor ops whose size grows with leaves times depth.

These are the values that the tree libraries give: a feature that is left out follows both sides of a split, in the
shares that the training data did. For one leaf of value v, and each feature j that its path tests, let z be the share
of the data that passed those tests, and o be 1 if the row passes them, else 0. Shapley's weights are beta integrals, so

    the leaf's share for feature i = v * (o_i - z_i) * integral from 0 to 1 of product over j != i of f_j(t) dt,
    where f_j(t) = z_j * (1 - t) + o_j * t.

For d features that is a polynomial of degree d - 1, which Gauss's rule integrates exactly from d / 2 points.
`paths.py` finds each z, `edges.py` each o, and `shares.py` the integrals.
"""

from onnxhub.ml.contributions.building import explained_by, tree_contributions

__all__ = ["explained_by", "tree_contributions"]
