"""Samples and tables: reading them, and making a graph's feeds from them."""
