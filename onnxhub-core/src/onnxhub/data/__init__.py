"""Samples and tables: readers that yield typed batches, writers, feeds and missing values."""
