"""Measures a grounder on annotated data."""
