"""Plain Python code on one value at a time, as `apply` and comprehensions run it."""
