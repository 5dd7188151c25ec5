"""Relations between names, by the patterns: from a verb, or from how the names stand to each other."""
