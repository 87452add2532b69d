"""Fits the default preset's probe, and cross-validates it together with its thresholds."""
