"""Formulas of patsy and formulaic. Each engine's file reads its own into a `Design`, which `design.py` converts."""
