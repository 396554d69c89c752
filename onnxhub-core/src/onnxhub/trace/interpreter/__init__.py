"""Runs Python's bytecode on symbolic values. Operators and built-in functions are calls, which rules answer."""
