"""Reads grounding datasets into annotated samples, and mixes in negatives."""
