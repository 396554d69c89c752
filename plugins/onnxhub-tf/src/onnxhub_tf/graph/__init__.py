"""One plain graph form for every source: no functions, no frames, no variables."""
