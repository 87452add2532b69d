"""One file for each check of an image: its rule, and how readings become its score."""
