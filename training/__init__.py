"""Training data, models and the one training loop."""
