"""Code of the user's own: subclassed layers and models, and Lambda."""
