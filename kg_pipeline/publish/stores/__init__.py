"""Where the graph is kept for walking: one port, and an adapter for each store."""
