"""`kg rules`: commands that look into the rules."""
