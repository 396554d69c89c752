"""Steps that turn columns into other columns."""
