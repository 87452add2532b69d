"""Polite, safe and cached image downloads."""
