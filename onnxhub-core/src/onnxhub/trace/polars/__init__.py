"""The common expressions of Polars."""
