"""Symbolic pandas frames and series."""
