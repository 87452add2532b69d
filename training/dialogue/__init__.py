"""Grounds the phrases of a dialogue in the frames of a video, as both arrive."""
