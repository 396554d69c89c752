"""Symbolic NumPy arrays, and the functions that take them."""
