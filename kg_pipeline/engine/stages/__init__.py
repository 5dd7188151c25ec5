"""One module for each stage, named as its asset is."""
