"""Where the graph and the vectors are kept: a port for each, and its adapters."""
