"""Readers of files and of models in memory. Each gives a `description.Layer`."""
