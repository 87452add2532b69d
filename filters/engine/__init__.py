"""Runs networks with OpenVINO or torch."""
