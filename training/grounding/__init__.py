"""Grounders: models that find the boxes of a phrase, or say that there are none."""
