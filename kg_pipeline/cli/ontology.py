"""`kg ontology`: commands that look into the ontology."""
