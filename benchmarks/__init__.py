"""Us beside the peers and the frameworks. `python -m benchmarks --help` lists the parts."""
