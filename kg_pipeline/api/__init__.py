"""The Python API, and the process that catches up after its writes."""
