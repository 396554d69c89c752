"""Arithmetic that several families of estimators share."""
