"""From agents' instruction files to atomic memories."""
