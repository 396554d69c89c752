"""A conversion from end to end: load, frontend, compile and verify. `stages.py` lists what compiling does."""
