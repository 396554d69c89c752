"""Lowering rules by family. Importing a module fills the table."""
