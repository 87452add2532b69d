"""Recall of annotated dialogues, with each addition predicted and from an oracle."""
