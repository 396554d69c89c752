"""The four things that a user asks for: convert, verify, inspect and run."""
