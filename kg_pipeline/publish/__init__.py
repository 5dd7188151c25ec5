"""What is built from the published tables: the graph, the vectors and exports."""
