"""Reads a table in typed batches, whatever its format. `files.py` picks the reader."""
