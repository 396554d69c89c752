"""The front end and the reference of any model that has `predict` or `transform`."""
