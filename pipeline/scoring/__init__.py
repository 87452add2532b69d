"""The stage that runs the models."""
