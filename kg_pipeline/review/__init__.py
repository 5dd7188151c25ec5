"""What people decide by hand, checked against the published graph and added to the log."""
