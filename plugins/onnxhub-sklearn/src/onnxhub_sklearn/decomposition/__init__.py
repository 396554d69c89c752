"""Decompositions, projections and manifold learners."""
