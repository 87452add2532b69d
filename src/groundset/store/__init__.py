"""Finds, downloads and verifies model weights."""
