"""A reader for each form in which grounding datasets are published."""
