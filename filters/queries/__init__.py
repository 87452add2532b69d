"""Turns a post's text into phrases to ground."""
