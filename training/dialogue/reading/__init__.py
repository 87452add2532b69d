"""Readers of videos, transcripts and J-CRe3."""
