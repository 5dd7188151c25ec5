"""Following a workspace as it changes."""
