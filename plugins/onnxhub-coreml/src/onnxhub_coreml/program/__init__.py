"""ML Programs."""
