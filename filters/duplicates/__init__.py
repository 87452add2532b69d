"""Finds resized, recompressed and lightly cropped copies of an image, from the pixels alone."""
